"""Agents speak one at a time until something ends it."""

import itertools
import re
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from townhall.agents.conditions import Condition
from townhall.analysis.variety import phrases_of, words_of
from townhall.core.agent import Agent
from townhall.core.errors import Unanswered
from townhall.core.events.common import Missed
from townhall.core.events.talk import Said
from townhall.core.events.teams import Ended, Reason
from townhall.core.scope import Scope
from townhall.core.text import count
from townhall.worlds.speakers import Selector
from townhall.worlds.world import World

_REMEMBERED, _MOST_REPEATED = 20, 0.9


@dataclass(frozen=True, kw_only=True)
class Chat:
    select: Selector | None
    """None where agents hand over to each other."""
    transitions: Mapping[str, Sequence[str]] | None = None
    until: Sequence[tuple[Reason, str, Condition]] = ()
    max_turns: int
    max_repeats: int = 0
    once: bool = False
    """Whether each agent has one turn only."""
    answer_from: str = ""
    signal: str = ""
    """A word like TERMINATE, which ends a message and is no part of its answer."""

    async def __call__(self, scope: Scope, room: World, heard: Sequence[Said]) -> Ended:
        play = _Play(self, scope, room, list(heard))
        while True:
            ended = await play.turns()
            if not await play.revived(ended):
                return await play.answered(ended)


class _Play:
    def __init__(self, chat: Chat, scope: Scope, room: World, messages: list[Said]) -> None:
        self._chat = chat
        self._scope = scope
        self._room = room
        self._messages = messages
        self._agents = {agent.name: agent for agent in room.agents}
        self._order = [it.name for it in room.agents if getattr(it, "takes_turns", True)]
        self._last: Said | None = None
        """The latest message from someone who takes turns."""
        self._passed: set[str] = set()
        self._spoken: set[str] = set()
        self._active = ""
        """In a chat of hand-offs, who has the conversation."""

    @property
    def _at(self) -> Scope:
        return self._scope / f"round {self._room.time}"

    async def turns(self) -> Ended:
        chat, circling, turns = self._chat, _Circling(), 0
        unanswered: set[str] = set()  # The people who have spoken since an agent last did.
        while name := await self._next(turns):
            said = await self._room.turn(self._agents[name], role="agent")
            self._spoken.add(name)
            self._passed.add(name)
            if said:
                self._messages.append(said)
                self._last, self._passed = said, set()
                # A person's turn is free, so that it is answered, unless people only talk together.
                in_person = getattr(self._agents[name], "spoke_in_person", False)
                is_free = in_person and name not in unanswered
                unanswered = unanswered | {name} if in_person else set()
                turns += not is_free
                ended = await self._ending(said, circling)
                if ended and not (is_free and ended.reason == "circles"):
                    return ended
            self._room.time += 1
        if turns == chat.max_turns and self._allowed():
            return Ended(reason="limit", detail=f"It reached its limit of {count(turns, 'turn')}.")
        return Ended(reason="done", detail="Nobody had more to say.")

    async def _ending(self, said: Said, circling: "_Circling") -> Ended | None:
        if said.final and said.result is not None:
            return Ended(reason="result", detail=f"{said.speaker} gave the result.")
        if said.final:
            return Ended(reason="final", detail=f"{said.speaker} ended it.")
        for number, (reason, detail, holds) in enumerate(self._chat.until, 1):
            if await holds(self._at / f"until {number}", self._messages):
                return Ended(reason=reason, detail=detail)
        if circling.repeats(said) >= self._chat.max_repeats > 0:
            return Ended(reason="circles", detail="It was going in circles.")
        return None

    async def _next(self, turns: int) -> str | None:
        if turns >= self._chat.max_turns or not (names := self._allowed()):
            return None
        if (self._last and self._last.to in names) or not self._chat.select:
            name: str | None = self._last.to if self._last and self._last.to in names else names[0]
        else:
            name = await self._chat.select(self._at / "speaker", self._messages, names)
        if name and not _is_person(self._agents[name]):
            self._active = name
        return None if name in self._passed else name

    def _allowed(self) -> list[str]:
        """List who may speak, starting with whoever is due."""
        chat, last = self._chat, self._last
        at = self._order.index(last.speaker) + 1 if last and last.speaker in self._order else 0
        names = [*self._order[at:], *self._order[:at]]
        if chat.once:
            return [name for name in self._order if name not in self._spoken][:1]
        if last and chat.transitions is not None:
            names = [it for it in names if it in chat.transitions.get(last.speaker, ())]
        elif last and self._messages[-1] is last and last.to != last.speaker:
            names = [it for it in names if it != last.speaker]
        elif last:  # Someone stepped in, and it is for the last speaker to answer them first.
            names = [*names[-1:], *names[:-1]]
        if last and not chat.select and not (last.to and self._messages[-1] is last):
            # A reply goes to the person, if there is one, and theirs to whoever is active.
            answers = self._messages[-1] is last and not _is_person(self._agents[last.speaker])
            names = [
                it
                for it in names
                if (_is_person(self._agents[it]) if answers else it == self._active)
            ]
        return [name for name in names if name not in self._passed]

    async def revived(self, ended: Ended) -> bool:
        """Give people their last word. If one takes it, the talk goes on with its limit renewed."""
        self._room.time += 1
        for agent in self._room.agents:
            if hasattr(agent, "last_word") and (
                text := await agent.last_word(self._at / agent.name, ended)
            ):
                self._messages.append(self._room.broadcast(text, speaker=agent.name, role="agent"))
                self._room.time += 1
                self._passed, self._spoken = set(), set()
                self._last = self._answer()
                return True
        return False

    def _answer(self, *, bare: bool = False) -> Said | None:
        """Find the last message that is an answer, not a person's remark or a code's output."""
        spoken = [it for it in reversed(self._room.transcript) if it.text]
        named = (it for it in spoken if it.speaker == self._chat.answer_from)
        own = [it for it in spoken if not hasattr(self._agents[it.speaker], "last_word")]
        worded = filter(self._bare, own if bare else ())
        return next(itertools.chain(named, worded, own, spoken), None)

    def _bare(self, said: Said) -> str:
        """Leave off the signal, where it stands apart from the sentence and from any code."""
        signal, end = self._chat.signal, said.text.rstrip("*`.! \n")
        if not (signal and end.endswith(signal)) or end.count("```") % 2:
            return said.text
        rest = end.removesuffix(signal).rstrip("*`").rstrip(" ")
        return rest.rstrip() if rest.rstrip("*\"')")[-1:] in "\n.!?" else said.text

    async def answered(self, ended: Ended) -> Ended:
        said = self._last if ended.reason == "result" else self._answer(bare=True)
        spoke = {name for it in self._room.transcript for name in (it.speaker, it.to)}
        for agent in self._room.agents:
            if (said and said.result is not None) or not hasattr(agent, "conclude"):
                continue
            if not (self._chat.select or agent.name in spoke):
                continue  # It was never handed the work, so it could only invent a result.
            try:
                if say := await agent.conclude(self._scope / "result" / agent.name):
                    said = self._room.broadcast(say, speaker=agent.name, role="agent")
                    asked = f"{agent.name} was then asked for the result."
                    ended = replace(ended, detail=f"{ended.detail} {asked}")
            except Unanswered as silence:
                self._scope.emit(Missed(who=agent.name, what="result", reason=str(silence)))
        if not said:
            return ended
        return replace(ended, answer=self._bare(said) or said.text, result=said.result)


def _is_person(agent: Agent) -> bool:
    return bool(getattr(agent, "is_person", False))


class _Circling:
    """Counts the messages in a row that say what their speaker has said lately."""

    def __init__(self) -> None:
        self._lately: deque[tuple[object, set[tuple[str, ...]]]] = deque(maxlen=_REMEMBERED)
        self._in_a_row = 0

    def repeats(self, said: Said) -> int:
        # The same words with other numbers, or with other options, are progress.
        frame = said.speaker, re.findall(r"\d+", said.text), said.options, said.figure
        phrases = set(phrases_of(said.text, 4)) or {(*words_of(said.text), said.text[-1:])}
        is_repeat = any(
            frame == earlier and len(phrases & theirs) >= _MOST_REPEATED * len(phrases)
            for earlier, theirs in self._lately
        )
        self._lately.append((frame, phrases))
        self._in_a_row = (self._in_a_row + 1) * is_repeat
        return self._in_a_row
