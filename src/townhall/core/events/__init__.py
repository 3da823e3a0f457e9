"""The typed facts that a run records. Reports and exports read these and nothing else.

An event is stored under its class's name with its fields as JSON, so both are part of the
journal's format: add fields with defaults, and rename nothing without a migration.
"""

from townhall.core.events.common import Called, Invented, Joined, Missed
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
Event = Joined | Invented | Missed | Called | _Talk | _Polling | _Testing | _Writing

__all__ = [
    "Answered",
    "Approach",
    "Asked",
    "Backcast",
    "Briefed",
    "Called",
    "Checked",
    "Coded",
    "Design",
    "Discarded",
    "Event",
    "Explained",
    "Extracted",
    "Forecast",
    "Form",
    "Invented",
    "Joined",
    "Judged",
    "Listed",
    "Missed",
    "Observed",
    "Offered",
    "Planned",
    "Primed",
    "Probed",
    "Quoted",
    "Replayed",
    "Reviewed",
    "Role",
    "Said",
    "Skipped",
    "Stance",
    "Theme",
    "Thought",
    "Variant",
    "Verdict",
    "Voted",
    "Way",
    "WayName",
    "Weighed",
    "Written",
]
