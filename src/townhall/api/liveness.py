"""Tell whether a study is live: whether it touches anything whose result can change unseen."""

from townhall.core.inputs import parts_of
from townhall.core.references import Reference
from townhall.engine.study import Study
from townhall.teams.group import Group
from townhall.teams.helpers import Helpers
from townhall.teams.members import CustomAgent, UserProxy
from townhall.tools.chemistry.compounds import Chemistry
from townhall.tools.chemistry.protocols import Protocols
from townhall.tools.coding import CodeRunner, Coding, FileTools
from townhall.tools.experts.calculator import Calculator, Units
from townhall.tools.spec import ToolSpec

_SELF_CONTAINED = (CodeRunner, FileTools, Coding, Helpers, Calculator, Units, Chemistry, Protocols)
"""The tools whose results depend only on their arguments and the workspace."""


def is_live(study: Study) -> bool:
    """A study is live if it calls the user's code, asks a person or reaches the outside world.

    What it got from those is replayed only to continue a run.
    """
    return study.expires or any(map(_is_live_part, parts_of(study)))


def _is_live_part(part: object) -> bool:
    if isinstance(part, ToolSpec):
        return bool(part.approve) or type(part) not in _SELF_CONTAINED
    if isinstance(part, UserProxy):
        return part.may_ask
    if isinstance(part, Group):
        return part.speaker == "user"
    return isinstance(part, Reference | CustomAgent)
