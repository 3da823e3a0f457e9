"""The typed facts that a run records. Reports and exports read these and nothing else.

An event is stored under its class's name with its fields as JSON, so both are part of the
journal's format: add fields with defaults, and rename nothing without a migration.
"""

from townhall.core.events.common import Called, Invented, Joined, Missed
from townhall.core.events.forks import Intervened
from townhall.core.events.learning import Contender, Sat, Taught, Trained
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
    Leak,
    Observed,
    PilotDesign,
    Primed,
    Probed,
    Skipped,
    Variant,
    Verdict,
    Way,
    WayName,
)
from townhall.core.events.society import (
    Act,
    Appointed,
    Browsed,
    Changed,
    Intended,
    Mapped,
    Met,
    Moved,
    Narrated,
    Noticed,
    Post,
    Quizzed,
    Regarded,
    Resolved,
    Seeded,
    Society,
    Stay,
    Struck,
    Tied,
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
from townhall.core.events.usability import Ending, Fault, Finished, Move, Stepped, Tried
from townhall.core.events.writing import Discarded, Listed, Written

_Talk = Said | Thought | Theme | Voted | Reviewed | Briefed | Quoted | Extracted | Judged
_Polling = Asked | Approach | Primed | Answered | Skipped | Coded | Observed | Probed | Checked
_Calibrating = PilotDesign | Leak
_Testing = Offered | Planned | Weighed | Explained | Backcast | Replayed | Forecast
_Writing = Written | Discarded | Listed
_Teams = Posed | Began | Used | Waiting | Responded | Retrieved | Cited | Ended | Scored
_Trying = Tried | Stepped | Finished
_Learning = Sat | Taught | Trained
_Common = Joined | Invented | Missed | Called | Intervened
Event = (
    _Common
    | _Talk
    | _Polling
    | _Calibrating
    | _Testing
    | _Writing
    | _Teams
    | _Trying
    | _Learning
    | Minding
    | Reasoned
    | Society
)

__all__ = [
    "Act",
    "Answered",
    "Appointed",
    "Approach",
    "Asked",
    "Backcast",
    "Began",
    "Briefed",
    "Browsed",
    "Called",
    "Changed",
    "Checked",
    "Cited",
    "Coded",
    "Contender",
    "Design",
    "Discarded",
    "Ended",
    "Ending",
    "Event",
    "Explained",
    "Extracted",
    "Faded",
    "Fault",
    "Finished",
    "Forecast",
    "Form",
    "Intended",
    "Intervened",
    "Invented",
    "Joined",
    "Judged",
    "Leak",
    "Listed",
    "Mapped",
    "Met",
    "Minding",
    "Missed",
    "Move",
    "Moved",
    "Narrated",
    "Noticed",
    "Observed",
    "Offered",
    "Outcome",
    "PilotDesign",
    "Planned",
    "Pondered",
    "Posed",
    "Post",
    "Primed",
    "Probed",
    "Quizzed",
    "Quoted",
    "Reason",
    "Reasoned",
    "Recalled",
    "Regarded",
    "Remembered",
    "Replayed",
    "Resolved",
    "Responded",
    "Retrieved",
    "Reviewed",
    "Role",
    "Said",
    "Sat",
    "Scored",
    "Seeded",
    "Skipped",
    "Society",
    "Sort",
    "Stance",
    "State",
    "Stay",
    "Step",
    "Stepped",
    "Struck",
    "Taught",
    "Theme",
    "Thought",
    "Tied",
    "Trained",
    "Tried",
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
