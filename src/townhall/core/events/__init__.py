"""The typed facts that a run records. Reports and exports read these and nothing else.

An event is stored under its class's name with its fields as JSON, so both are part of the
journal's format: add fields with defaults, and rename nothing without a migration.
"""

from townhall.core.events.common import Called, Invented, Joined, Missed
from townhall.core.events.minds import (
    Faded,
    Minding,
    Pondered,
    Reasoned,
    Recalled,
    Remembered,
    Sort,
    State,
    Step,
)
from townhall.core.events.polling import (
    Answered,
    Approach,
    Asked,
    Checked,
    Coded,
    Form,
    Observed,
    Primed,
    Probed,
    Skipped,
    Variant,
    Verdict,
    Way,
    WayName,
)
from townhall.core.events.talk import (
    Briefed,
    Extracted,
    Judged,
    Quoted,
    Reviewed,
    Role,
    Said,
    Theme,
    Thought,
    Voted,
)
from townhall.core.events.teams import (
    Began,
    Cited,
    Ended,
    Outcome,
    Posed,
    Reason,
    Responded,
    Retrieved,
    Scored,
    Used,
    Waiting,
)
from townhall.core.events.trials import (
    Backcast,
    Design,
    Explained,
    Forecast,
    Offered,
    Planned,
    Replayed,
    Stance,
    Weighed,
)
from townhall.core.events.writing import Discarded, Listed, Written

_Talk = Said | Thought | Theme | Voted | Reviewed | Briefed | Quoted | Extracted | Judged
_Polling = Asked | Approach | Primed | Answered | Skipped | Coded | Observed | Probed | Checked
_Testing = Offered | Planned | Weighed | Explained | Backcast | Replayed | Forecast
_Writing = Written | Discarded | Listed
_Teams = Posed | Began | Used | Waiting | Responded | Retrieved | Cited | Ended | Scored
_Common = Joined | Invented | Missed | Called
Event = _Common | _Talk | _Polling | _Testing | _Writing | _Teams | Minding | Reasoned

__all__ = [
    "Answered",
    "Approach",
    "Asked",
    "Backcast",
    "Began",
    "Briefed",
    "Called",
    "Checked",
    "Cited",
    "Coded",
    "Design",
    "Discarded",
    "Ended",
    "Event",
    "Explained",
    "Extracted",
    "Faded",
    "Forecast",
    "Form",
    "Invented",
    "Joined",
    "Judged",
    "Listed",
    "Minding",
    "Missed",
    "Observed",
    "Offered",
    "Outcome",
    "Planned",
    "Pondered",
    "Posed",
    "Primed",
    "Probed",
    "Quoted",
    "Reason",
    "Reasoned",
    "Recalled",
    "Remembered",
    "Replayed",
    "Responded",
    "Retrieved",
    "Reviewed",
    "Role",
    "Said",
    "Scored",
    "Skipped",
    "Sort",
    "Stance",
    "State",
    "Step",
    "Theme",
    "Thought",
    "Used",
    "Variant",
    "Verdict",
    "Voted",
    "Waiting",
    "Way",
    "WayName",
    "Weighed",
    "Written",
]
