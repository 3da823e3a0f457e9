"""Make agents and worlds of a team's settings. Every task gets fresh ones."""

import copy
import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from townhall.agents import Actor, assistant
from townhall.agents.actor import owner_of
from townhall.agents.function import FunctionAgent, TakenOver
from townhall.agents.proxy import Proxy
from townhall.agents.reader import Reader
from townhall.analysis.answers import same_number, same_text
from townhall.core.agent import Agent
from townhall.core.errors import CallFailed, InputError
from townhall.core.model import Request
from townhall.core.references import Reference
from townhall.core.scope import Scope
from townhall.core.text import one_line
from townhall.core.tool import Tool
from townhall.engine.conditions import Condition
from townhall.memory.library import Library
from townhall.records.shapes import form_of
from townhall.teams.folders import read_library
from townhall.teams.group import Group
from townhall.teams.helpers import Helpers
from townhall.teams.member import Member
from townhall.teams.members import Assistant, Function, Own, Played, UserProxy
from townhall.teams.memories import Keep
from townhall.tools.calling import ORDERED
from townhall.tools.catalogue import FIND, MOST_SHOWN
from townhall.tools.coding import Running
from townhall.tools.sandbox import Sandbox
from townhall.tools.searching import search_tool
from townhall.worlds import delegating, speakers
from townhall.worlds.chat import Chat
from townhall.worlds.consulting import consultation
from townhall.worlds.team import Pattern, TeamAgent
from townhall.worlds.together import FanOut, Vote

_STEPS, _READINGS = 8, 3
_ABOUT = 160
"""Characters of a role that stand for `about`."""


@dataclass(frozen=True)
class Builder:
    sandbox: Sandbox = field(default_factory=Sandbox)
    room: str = ""
    """The path of teams that the one being built is inside."""
    libraries: dict[tuple[Path, ...], Library] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    keep: Keep = field(default_factory=Keep)

    def identity(self) -> list[str]:
        """Name the documents and memories that what was built has read."""
        return [*(it.key.hex() for it in self.libraries.values()), *self.keep.identity()]

    def build(self, member: Member, among: Sequence[Member] = ()) -> Agent:
        """Raise `InputError` if it cannot work on this machine."""
        agent = self._bare(member, among)
        rules = [
            (
                it.when.built() if it.when else None,
                FunctionAgent(member.name, it.function.target, it.function.version),
            )
            for it in member.takeover
        ]
        return TakenOver(agent, rules) if rules else agent

    def team(self, group: Group) -> TeamAgent:
        inner = replace(self, sandbox=group.sandbox or self.sandbox)
        agents = [
            inner.build(it, group.agents * (group.pattern == "chat"))
            for it in group.inner_members()
        ]
        return TeamAgent(
            group.name,
            agents,
            _pattern(group),
            role=group.role,
            room=self.room,
            owes_result=_owes_result(group),
        )

    def library(self, member: Assistant) -> Library:
        if member.documents not in self.libraries:
            self.libraries[member.documents] = read_library(member.documents, self.notes)
        return self.libraries[member.documents]

    def _inside(self, name: str) -> "Builder":
        return replace(self, room=f"{self.room} / {name}" if self.room else name)

    def _bare(self, member: Member, among: Sequence[Member]) -> Agent:
        match member:
            case Group():
                return self._inside(member.name).team(member)
            case UserProxy():
                return self._proxy(member)
            case Function(function=code):
                tools = self._toolset(member, "") if member.tools or member.consults else None
                return FunctionAgent(member.name, code.target, code.version, tools)
            case Played():
                person = member.person.model_copy(update={"name": member.name})
                mind = self.keep.mind(member, owner_of(person), member.name)
                return Actor(person).equip(member.strategy, mind)
            case Own():
                own: Agent = copy.deepcopy(member.instance)
                return own
        assert isinstance(member, Assistant)
        request = Request(messages=(), max_tokens=member.max_tokens, temperature=member.temperature)
        if member.documents and not (member.strategy or member.memory or member.skills):
            reading = member.passages, member.max_steps or _READINGS
            return Reader(
                member.name, member.role, self.library(member), request, member.model, *reading
            )
        system = member.role or assistant.PROMPTS["role"]
        others = [
            it.name
            for it in among
            if it is not member and isinstance(it, Assistant | Played | Group)
        ]
        if others and member.reads == "all":
            system += "\n" + assistant.PROMPTS["among"].format(
                name=member.name, others=", ".join(others)
            )
        for way in (it for it in member.strategy if it.runs_code):
            self.sandbox.tool(way.language)
        is_shape = isinstance(member.result, dict)
        part = assistant.Part(
            name=member.name,
            system=system,
            tools=self._toolset(member, "ask_"),
            request=request,
            model=member.model,
            max_steps=member.max_steps or _STEPS,
            handoffs={it.name: _about(it) for it in among if it.name in member.handoffs},
            options=member.options,
            result=form_of(member.result) if is_shape else member.result,  # type: ignore[arg-type]
            writes=member.writes or "",
            reads_all=member.reads == "all",
            relays=member.relays,
            strategies=member.strategy,
            sandbox=self.sandbox,
            mind=self.keep.mind(member, self._inside(member.name).room, member.name),
            skills=self.keep.skills(member.skills),
        )
        return assistant.Assistant(part)

    def _proxy(self, member: UserProxy) -> Proxy:
        asks: Any = member.asks or ("never" if member.runs or member.reply else "always")
        specs = (
            Running(use=it, approve=member.approve, default=member.default) for it in member.runs
        )
        runners = {tool.name: tool for spec in specs for tool in spec.at_hand(self.sandbox)}
        asks = asks.built() if isinstance(asks, Condition) else asks
        return Proxy(member.name, asks, runners, default=member.default, reply=member.reply)

    def _helper(self, lead: Assistant | Function, name: str) -> Agent:
        """It has its lead's tools, with the same approvals, but cannot start helpers itself."""
        tools = [it for it in lead.tools if not isinstance(it, Helpers)]
        role = delegating.SAYS["role"].format(name=name)
        return self.build(Assistant(name=name, role=role, tools=tools))

    def _toolset(self, member: Assistant | Function, prefix: str) -> assistant.Toolset:
        at_hand = [tool for spec in member.tools for tool in spec.at_hand(self.sandbox)]
        self.notes.extend(it for spec in member.tools for it in spec._notes if it not in self.notes)
        if isinstance(member, Assistant) and member.documents:
            at_hand.append(search_tool(member.name, self.library(member), member.passages))
        inner = self._inside(member.name)
        for it in member.consults:
            agent = inner.build(it)
            at_hand.append(consultation(member.name, agent, prefix, _about(it), inner.room))
        for spec in (it for it in member.tools if isinstance(it, Helpers)):
            hire = functools.partial(inner._helper, member)
            limits, model = (
                (spec.max_helpers, spec.share, spec.max_calls),
                getattr(member, "model", None),
            )
            crew = delegating.Crew(member.name, inner.room, hire, *limits, model)
            at_hand += map(spec.apply_settings, crew.tools())
        reserved = [assistant.handoff_name(it) for it in getattr(member, "handoffs", ())]
        reserved += [FIND] * (len(at_hand) > MOST_SHOWN)
        reserved += [assistant.FINISH] * bool(getattr(member, "result", None))

        def distinct(tools: list[Tool], error: type[Exception]) -> list[Tool]:
            for one, other in itertools.pairwise(sorted([it.name for it in tools] + reserved)):
                if one == other:
                    raise error(f"{member.name} has two tools named {one}. Rename or drop one.")
            return tools

        async def toolset(scope: Scope) -> list[Tool]:
            served = [tool for spec in member.tools for tool in await spec.served(scope)]
            tools = distinct(at_hand + served, CallFailed)
            for guard in dict.fromkeys(spec.guard for spec in member.tools if spec.guard):
                tools = list(map(guard, tools))
            return tools

        distinct(at_hand, InputError)
        return toolset


def effects_in(member: Member) -> set[str]:
    """Give the kinds of all the tools in a team."""
    everyone = list(member.all_members())
    kinds = {kind for it in everyone for spec in getattr(it, "tools", ()) for kind in spec.effects}
    kinds |= {
        "workspace" for it in everyone for way in getattr(it, "strategy", ()) if way.runs_code
    }
    return kinds | {"workspace" for it in everyone if getattr(it, "runs", ())}


def _owes_result(member: Member) -> bool:
    if isinstance(member, Group):
        return any(map(_owes_result, member.inner_members()))
    return bool(getattr(member, "result", None))


def _about(member: Member) -> str:
    if isinstance(member, UserProxy) and not member.about:
        return "Runs the code in the last message." if member.runs else "A person."
    return member.about or one_line(getattr(member, "role", ""))[:_ABOUT]


def _pattern(group: Group) -> Pattern:
    size, in_turn = len(group.agents), not effects_in(group).isdisjoint(ORDERED)
    if group.pattern == "parallel":
        return FanOut(merges=bool(group.merge), in_turn=in_turn)
    if group.pattern in ("vote", "debate"):
        debates = group.pattern == "debate"
        return Vote(
            agree=group.agree or (size if debates else size // 2 + 1),
            rounds=group.rounds if debates else 1,
            same=same_number if group.compare == "numeric" else same_text,
            in_turn=in_turn,
        )
    once = group.pattern == "sequence"
    return Chat(
        select=_selector(group),
        transitions=group.transitions,
        until=[it.as_ending() for it in group.until],
        max_turns=size if once else group.max_turns,
        max_repeats=group.max_repeats,
        once=once,
        answer_from=group.answer_from,
        signal=_signal(group),
    )


def _signal(group: Group) -> str:
    """One of several words that end a chat, or one of an agent's options, is a verdict."""
    words = [it.says for it in group.until if it.says.isupper()]
    options = {option for it in group.agents for option in getattr(it, "options", ())}
    return words[0] if len(words) == 1 and words[0] not in options else ""


def _selector(group: Group) -> speakers.Selector | None:
    if isinstance(group.speaker, Reference):
        return speakers.by_function(group.speaker.target, [it.name for it in group.agents])
    hands_over = any(getattr(it, "handoffs", ()) for it in group.agents)
    selectors: dict[str, speakers.Selector] = {
        "turn": speakers.in_turn,
        "random": speakers.at_random,
        "user": speakers.by_person,
        "model": speakers.by_model({it.name: _about(it) for it in group.agents}),
    }
    return selectors.get(group.speaker or ("handoff" if hands_over else "turn"))
