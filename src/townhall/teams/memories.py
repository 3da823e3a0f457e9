"""What a team's agents keep from one task to the next: memories, lessons and skills."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from townhall.agents.assistant import FINISH, handoff_name
from townhall.agents.config import AgentConfig
from townhall.core.events.base import Event
from townhall.core.events.memory import Minding, Reasoned
from townhall.core.events.teams import Used
from townhall.core.model import Model
from townhall.core.scope import Scope
from townhall.core.text import clipped
from townhall.core.tool import spell
from townhall.memory.long_term import LongTermMemory
from townhall.memory.saved import MemorySeed
from townhall.memory.settings import MemorySettings
from townhall.memory.store import Store
from townhall.people import SettingError
from townhall.teams.member import Member
from townhall.tools.sandbox import code_in

SKILLS = "Skills"
"""The owner of the library that a team's agents share."""
_LONGEST_SKILL = 2000


@dataclass(frozen=True)
class Keep:
    """Each design has stores of its own, whose owners' names begin with its `prefix`."""

    prefix: str = ""
    pasts: dict[tuple[MemorySettings | None, bool], MemorySeed | None] = field(default_factory=dict)
    stores: dict[str, Store] = field(default_factory=dict)
    minds: list[tuple[LongTermMemory, str | Model | None]] = field(default_factory=list)
    """Those that were made for the task at hand, each with its agent's model."""

    def mind(self, member: AgentConfig, owner: str, name: str) -> LongTermMemory | None:
        if not member.needs_memory:
            return None
        if (key := (member.memory, True)) not in self.pasts:
            self.pasts[key] = member.read_memory_seed()
        return self._over(self.pasts[key], owner, name, getattr(member, "model", None))

    def skills(self, settings: MemorySettings | None) -> LongTermMemory | None:
        if settings and (settings, False) not in self.pasts:
            self.pasts[settings, False] = MemorySeed.of(settings, episodic=False)
        return self._over(self.pasts.get((settings, False)), SKILLS, SKILLS, None)

    def _over(
        self, past: MemorySeed | None, owner: str, name: str, model: str | Model | None
    ) -> LongTermMemory | None:
        if not past:
            return None
        owner = self.prefix + owner
        store = self.stores.setdefault(owner, Store(owner, past.settings.index))
        self.minds.append((LongTermMemory(past, owner, name, store), model))
        return self.minds[-1][0]

    def check(self) -> None:
        """Raise `SettingError` if a run that is to be carried on from has nothing for this team."""
        for past in self.pasts.values():
            if (
                past
                and past.settings.carry
                and not any(past.inherited(it, "") for it in self.stores)
            ):
                owners = ", ".join(list(past.carried)[:20]) or "nobody"
                raise SettingError(
                    f"{past.settings.carry} has no memories or skills of these agents. It has "
                    f"those of: {owners}. Use the same names."
                )

    async def settle(self, scope: Scope) -> None:
        """Even an agent that never spoke keeps what it carried and what it heard."""
        for mind, model in self.minds:
            await mind.settle(scope.on(model) / mind.store.owner)

    def replay(self, events: Sequence[Event]) -> None:
        for event in events:
            if isinstance(event, Minding):
                self.stores[event.owner].apply(event)

    def identity(self) -> list[str]:
        return [it.identity() for it in self.pasts.values() if it]


def faculties_in(member: Member) -> list[str]:
    """Name the strategies and kinds of memory that anyone in a team has."""
    names = []
    for it in member.all_members():
        names += [
            way.use.replace("_", " ") for way in getattr(it, "strategy", ()) if way.use != "direct"
        ]
        names += [name for name in ("memory", "skills") if getattr(it, name, None)]
    return list(dict.fromkeys(names))


def remembers(member: Member) -> bool:
    everyone = member.all_members()
    return any(getattr(it, "needs_memory", False) or getattr(it, "skills", None) for it in everyone)


def stripped(member: Member) -> Member:
    """Give the same team with none of them."""
    changes: dict[str, object] = {"memory": None, "skills": None, "strategy": ()}
    for name in ("agents", "consults"):
        changes[name] = tuple(map(stripped, getattr(member, name, ())))
    changes["merge"] = (merge := getattr(member, "merge", None)) and stripped(merge)
    return member.model_copy(update={k: v for k, v in changes.items() if getattr(member, k, None)})


def skill_in(events: Sequence[Event], answer: str, score: float | None) -> str:
    """Give the code or the procedure that did a task. Unscored, its last call must have run."""
    calls = [
        it
        for it in events
        if isinstance(it, Used) and it.tool != FINISH and not it.tool.startswith(handoff_name(""))
    ]
    if not (score == 1 or (score is None and calls and calls[-1].outcome == "ok")):
        return ""
    worked = [it for it in calls if it.outcome == "ok"]
    ran = [(it.tool, *it.arguments.values()) for it in worked if it.tool in ("python", "shell")]
    plans = (it for it in events if isinstance(it, Reasoned) and it.strategy == "plan")
    steps = [it.text for plan in plans for it in plan.steps if it.state == "plain"]
    code = (code_in(answer) if score else []) or ran
    if code and len(text := f"```{code[-1][0]}\n{str(code[-1][1]).strip()}\n```") <= _LONGEST_SKILL:
        return text
    procedure = steps or [spell(it.tool, it.arguments) for it in worked if not code]
    return clipped("\n".join(f"{at}. {it}" for at, it in enumerate(procedure, 1)), _LONGEST_SKILL)
