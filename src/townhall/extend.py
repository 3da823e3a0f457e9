"""What a plug-in needs besides the names in `townhall` itself.

With these you can add a kind of study, an event, a report, a kit of tools or a strategy.
`docs/architecture.md` has an example of each.
"""

from townhall.agents.strategies.turn import Strategy, Turn
from townhall.core.clock import Clock, TickClock, TimeOfDay
from townhall.core.errors import Unanswered
from townhall.core.events.base import event
from townhall.core.events.common import Missed, Tick
from townhall.core.events.lines import Folded, Heading, Legend, LineSpeaker, Note, Speech
from townhall.engine.interventions import Directed
from townhall.engine.kinds import Kind, register
from townhall.engine.restoring import restore_speaker
from townhall.engine.study import Prepared, roster
from townhall.journal import Revision, Unit, record
from townhall.people import Panel, SettingError, gather
from townhall.reporting.report import Report, ResultTable
from townhall.reporting.transcript import TranscriptReport
from townhall.reporting.view import ViewSettings
from townhall.tools.functions import from_function
from townhall.tools.spec import Kit
from townhall.worlds.directing import apply_interventions

__all__ = [
    "Clock",
    "Directed",
    "Folded",
    "Heading",
    "Kind",
    "Kit",
    "Legend",
    "LineSpeaker",
    "Missed",
    "Note",
    "Panel",
    "Prepared",
    "Report",
    "ResultTable",
    "Revision",
    "SettingError",
    "Speech",
    "Strategy",
    "Tick",
    "TickClock",
    "TimeOfDay",
    "TranscriptReport",
    "Turn",
    "Unanswered",
    "Unit",
    "ViewSettings",
    "apply_interventions",
    "event",
    "from_function",
    "gather",
    "record",
    "register",
    "restore_speaker",
    "roster",
]
