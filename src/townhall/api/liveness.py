"""Tell whether a study is live: whether it touches anything whose result can change unseen."""

from townhall.core.inputs import parts_of
from townhall.core.references import Reference
from townhall.engine.study import Study
from townhall.teams.group import Group
from townhall.teams.members import CustomAgent, UserProxy
from townhall.tools.spec import ToolSpec


def is_live(study: Study) -> bool:
    """Return whether a study calls the user's code, asks a person or reaches the outside world.

    What it got from those is replayed only to continue a run.
    """
    return study.expires or any(map(_is_live_part, parts_of(study)))


def _is_live_part(part: object) -> bool:
    if isinstance(part, ToolSpec):
        return bool(part.approve) or not part.is_self_contained
    if isinstance(part, UserProxy):
        return part.may_ask
    if isinstance(part, Group):
        return part.speaker == "user"
    return isinstance(part, Reference | CustomAgent)
