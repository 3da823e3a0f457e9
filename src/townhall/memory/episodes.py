"""An agent's episodes, and the part of them that fits in a prompt.

The prompt only ever grows at its end, so a server can reuse all that it has read before. When
it would overflow, the older part is condensed in one go, well below the limit, so that the
prefix breaks seldom.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from townhall.core.errors import Overflow, Unanswered
from townhall.core.model import Call, Message, Request, altered, estimate_tokens
from townhall.core.prompts import load_prompts
from townhall.core.scope import Scope
from townhall.core.text import one_line
from townhall.models.asking import ask_text

_PROMPTS = load_prompts(__package__, "condense")
_SHORTEST_SUMMARY, _LONGEST_SUMMARY = 40, 300
"""In tokens."""


@dataclass(frozen=True, slots=True)
class Episode:
    kind: Literal["heard", "thought", "goal", "cue", "said", "used", "summary"]
    text: str
    """As it is put to the model."""
    calls: tuple[Call, ...] = ()
    results: tuple[str, ...] = ()
    """Calls and their results are one episode, so nothing can keep one and drop the other."""

    @property
    def own(self) -> bool:
        return self.kind in ("said", "thought", "used")


class Memory:
    def __init__(self) -> None:
        self.episodes: list[Episode] = []
        """All that ever happened to the agent."""
        self._goals: list[Episode] = []
        """Those from the condensed past. They are kept word for word."""
        self._context: list[Episode] = []
        self._laid: tuple[list[Episode], list[Message]] = [], []
        """The start of the last prompt and what it was made of, which the next usually shares."""

    def add(self, episode: Episode) -> None:
        self.episodes.append(episode)
        self._context.append(episode)

    def amend(self, was: str, text: str) -> bool:
        if not (self._context and was in (last := self._context[-1]).text and not last.calls):
            return False
        before, _, after = last.text.rpartition(was or last.text)
        self._context[-1] = self.episodes[-1] = replace(last, text=f"{before}{text}{after}")
        return True

    def reword(self, was: str, text: str) -> None:
        """Change what it was told, in the context alone."""
        for episodes in (self._goals, self._context):
            episodes[:] = (
                it if it.own else replace(it, text=it.text.replace(was, text)) for it in episodes
            )

    def pin(self, text: str) -> None:
        """Keep this at the head of the context, whatever is condensed or forgotten."""
        self._goals.append(Episode("goal", text))

    def forget(self) -> None:
        self._context = []

    def fork(self) -> "Memory":
        fork = Memory()
        fork._goals, fork._context = list(self._goals), list(self._context)
        return fork

    def shed(self, room: int) -> None:
        """Past `room` tokens, drop the older part, down to half. Goals and the latest stay."""
        if self.size > room:
            sizes = itertools.accumulate(_size([it]) for it in reversed(self._context))
            kept = max(1, sum(1 for _ in itertools.takewhile(lambda it: it <= room // 2, sizes)))
            self._goals += [it for it in self._context[:-kept] if it.kind == "goal"]
            self._context = self._context[-kept:]
            if not self._goals and self._context[0].own:  # A prompt must open with the user.
                self._context.insert(0, Episode("cue", _PROMPTS["nothing"]))

    @property
    def text(self) -> str:
        return "\n".join(map(_whole, (*self._goals, *self._context)))

    @property
    def ends_in_results(self) -> bool:
        return bool(self._context and self._context[-1].calls)

    def messages(self, system: str, cue: str, recalled: str = "") -> tuple[Message, ...]:
        """Lay the context out in strict turns, the only form that every chat template takes.

        What is `recalled` goes before the latest that was heard or asked, and is not kept.
        """
        episodes = [*self._goals, *self._context, *([Episode("cue", cue)] if cue else ())]
        if recalled:
            heard = (at for at, it in enumerate(episodes) if it.kind in ("heard", "goal"))
            episodes.insert(max(heard, default=len(episodes) - bool(cue)), Episode("cue", recalled))
        laid, turns = self._laid
        start, turns = (len(laid), [*turns]) if episodes[: len(laid)] == laid else (0, [])
        settled = start, len(turns)
        for at, it in enumerate(episodes[start:], start):
            role: Literal["assistant", "user"] = "assistant" if it.own else "user"
            if turns and turns[-1].role == role:
                turns[-1] = altered(turns[-1], text=f"{turns[-1].text}\n{it.text}")
            else:
                settled = at, len(turns)
                turns.append(Message(role, it.text, calls=it.calls))
            if it.calls:
                turns.append(Message("user", "\n".join(it.results), results=it.results))
        self._laid = episodes[: settled[0]], turns[: settled[1]]
        return Message("system", system), *(turns or [Message("user", _PROMPTS["nothing"])])

    @property
    def is_empty(self) -> bool:
        return not self._context

    @property
    def size(self) -> int:
        """The tokens, at most, of all that can be condensed."""
        return _size(self._context)

    async def condense(self, scope: Scope, room: int) -> None:
        """Bring the context down to about half of `room` tokens. It always gets shorter."""
        self._goals += [episode for episode in self._context if episode.kind == "goal"]
        self._context = [episode for episode in self._context if episode.kind != "goal"]
        room = min(room, self.size)
        summary_tokens = min(room // 4, _LONGEST_SUMMARY)
        if summary_tokens < _SHORTEST_SUMMARY:
            # With no room for a summary, the latest words heard matter most.
            heard = [episode.text for episode in self._context if episode.kind == "heard"]
            last = _clip(heard[-1], max(0, 3 * room - 30)) if heard else ""
            self._context = [Episode("heard", last)] if last else []
            return
        split, kept = len(self._context), 0
        while split > 1 and (kept := kept + _size([self._context[split - 1]])) <= room // 4:
            split -= 1
        old, recent = self._context[:split], self._context[split:]
        lines = [
            _PROMPTS["own"].format(text=_whole(episode)) if episode.own else episode.text
            for episode in old
        ]
        summary = await _summarise(scope, "\n".join(lines), summary_tokens, room)
        self._context = [Episode("summary", _PROMPTS["summary"].format(text=summary)), *recent]


def _size(episodes: Sequence[Episode]) -> int:
    return estimate_tokens(Message("user", _whole(episode)) for episode in episodes)


def _whole(episode: Episode) -> str:
    return "\n".join((episode.text, *episode.results))


async def _summarise(scope: Scope, text: str, tokens: int, room: int) -> str:
    """Sum text up in `tokens` at most. What is too long to read at once is taken in halves."""
    if len(text.encode()) <= 3 * tokens or tokens < _SHORTEST_SUMMARY // 4:
        return _clip(text, 3 * tokens)
    asked = _PROMPTS["request"].format(lines=text, words=tokens // 3)
    messages = Message("system", _PROMPTS["system"]), Message("user", asked)
    window = scope.model.profile.window
    if estimate_tokens(messages) <= (min(room, window - tokens) if window else room):
        request = Request(messages=messages, max_tokens=tokens, temperature=0.3, shrinkable=True)
        try:
            # A model that cannot be brief twice will not learn to, and clipping will do.
            return _clip(
                await ask_text(scope, request, one_line, attempts=2, optional=True), 3 * tokens
            )
        except Unanswered:
            return _clip(text, 3 * tokens)
        except Overflow:
            pass
    middle = len(text) // 2
    first = await _summarise(scope / "first", text[:middle], tokens // 2, room)
    return f"{first} {await _summarise(scope / 'second', text[middle:], tokens // 2, room)}"


def _clip(text: str, size: int) -> str:
    return text.encode()[:size].decode(errors="ignore")
