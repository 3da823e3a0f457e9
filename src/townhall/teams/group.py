"""Agents and the way that they work together, as a user writes them."""

from collections.abc import Iterator
from typing import Annotated, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    model_validator,
)

from townhall.core.data import Line, Name, Names, mistake, several, word
from townhall.core.text import nearest
from townhall.engine.conditions import Condition
from townhall.teams.member import AnyMember, Member, Members
from townhall.teams.settings import Files, Speaker, Text
from townhall.tools.sandbox import Sandbox


class Group(Member):
    """A team, without what it is asked to do."""

    name: Name = "Team"
    agents: Members = ()
    role: Text = ""
    pattern: Annotated[Literal["chat", "sequence", "parallel", "vote", "debate"], word] = "chat"
    speaker: Speaker | None = None
    transitions: dict[Line, Names] | None = None
    until: Annotated[tuple[Condition, ...], BeforeValidator(several)] = ()
    max_turns: Annotated[int, Field(ge=1, le=1_000_000)] = 10
    max_repeats: Annotated[int, Field(ge=0)] = 3
    answer_from: Line = ""
    merge: AnyMember | None = None
    agree: Annotated[int, Field(ge=1)] | None = None
    rounds: Annotated[int, Field(ge=1, le=100)] = 2
    compare: Annotated[Literal["text", "numeric"], word] = "text"
    sandbox: Sandbox | None = None
    files: Files = ()
    """What the workspace starts with."""

    def inner_members(self) -> tuple[Member, ...]:
        return (*self.agents, *filter(None, [self.merge]))

    @property
    def _may_be_empty(self) -> bool:
        return False

    @model_validator(mode="after")
    def _check_pattern(self) -> Self:
        if not (self.agents or self._may_be_empty):
            raise mistake("a team needs `agents`, like [{name: Writer, role: You write.}].")
        for setting, patterns in _ONLY_FOR.items():
            if setting in self.model_fields_set and self.pattern not in patterns:
                wanted = " or ".join(patterns)
                raise mistake(f"`{setting}` is for `pattern: {wanted}`. Change one.", setting)
        if (self.agree or 0) > len(self.agents):
            raise mistake(f"there are only {len(self.agents)} agents to agree.", "agree")
        names = [it.name for it in self.agents]
        for name, place in self._named():
            if name not in names:
                raise mistake(f"the team has no agent {name!r}. {nearest(name, names)}", *place)
        return self

    def _named(self) -> Iterator[tuple[str, tuple[str | int, ...]]]:
        if self.answer_from:
            yield self.answer_from, ("answer_from",)
        for speaker, others in (self.transitions or {}).items():
            yield from ((name, ("transitions", speaker)) for name in (speaker, *others))
        for at, agent in enumerate(self.agents):
            for name in getattr(agent, "handoffs", ()):
                if self.pattern != "chat":
                    raise mistake("hand-offs are for `pattern: chat`.", "agents", at, "handoffs")
                yield name, ("agents", at, "handoffs")


_ONLY_FOR: dict[str, tuple[str, ...]]
_ONLY_FOR = dict.fromkeys(("speaker", "transitions", "max_turns", "max_repeats"), ("chat",))
_ONLY_FOR |= dict.fromkeys(("until", "answer_from"), ("chat", "sequence"))
_ONLY_FOR |= dict.fromkeys(("agree", "compare"), ("vote", "debate"))
_ONLY_FOR |= {"merge": ("parallel",), "rounds": ("debate",)}
