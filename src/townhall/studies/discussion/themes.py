"""Find the themes of a conversation.

The model names each theme and points at lines. The quotes are then copied from the transcript
by code, so none can be invented or altered. A small model copies a line's words nearly right
but often miscounts its number, so the words decide and the number is the fallback.
"""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, Field, create_model

from townhall.core.data import Filled
from townhall.core.errors import Overflow
from townhall.core.events.talk import Said, Theme
from townhall.core.model import Message, Request, estimate_tokens
from townhall.core.prompts import load_prompts
from townhall.core.scope import Scope
from townhall.core.text import one_line
from townhall.models.asking import ask_typed

_PROMPTS = load_prompts(__package__, "themes")
_REPLY_TOKENS = 600
_MOST_THEMES, _MOST_QUOTES = 4, 3
_LEAST_COPIED = 0.7
_Text = Annotated[str, AfterValidator(one_line), Filled]


@dataclass(frozen=True)
class _Point:
    """A line of the transcript, or a theme of a part of it, to be grouped further."""

    title: str
    text: str
    lines: tuple[int, ...]


async def find_themes(scope: Scope, topic: str, lines: Sequence[Said]) -> list[Theme]:
    points = [_Point(said.speaker, said.text, (index,)) for index, said in enumerate(lines)]
    return [
        Theme(title=p.title, summary=p.text, quotes=tuple(lines[i] for i in sorted(p.lines)))
        for p in (await _group(scope, topic, points) if points else ())
    ]


async def _group(scope: Scope, topic: str, points: Sequence[_Point]) -> list[_Point]:
    """Where the points do not fit the window, group each half and then the halves' themes."""
    try:
        return await _ask(scope, topic, points)
    except Overflow:
        if len(points) == 1:
            raise
    middle = len(points) // 2
    found = await _group(scope / "first", topic, points[:middle])
    found += await _group(scope / "second", topic, points[middle:])
    try:
        return await _ask(scope / "both", topic, found)
    except Overflow:
        return sorted(found, key=lambda point: -len(point.lines))[:_MOST_THEMES]


async def _ask(scope: Scope, topic: str, points: Sequence[_Point]) -> list[_Point]:
    listed = "\n".join(f"{n}. {p.title}: {p.text}" for n, p in enumerate(points, 1))
    asked = _PROMPTS["request"].format(topic=topic, lines=listed)
    messages = Message("system", _PROMPTS["system"]), Message("user", asked)
    window, shrinkable = scope.model.profile.window, len(points) > 1
    room = min(_REPLY_TOKENS, window // 2) if window else _REPLY_TOKENS
    if shrinkable and window and estimate_tokens(messages) + room > window:
        raise Overflow(window)
    request = Request(messages=messages, max_tokens=room, temperature=0.3, shrinkable=shrinkable)
    reply = (await ask_typed(scope, request, _reply_type(len(points)))).model_dump()
    themes: dict[str, _Point] = {}
    for theme in reply["themes"]:
        cited = [_meant(points, **quote).lines for quote in theme["quotes"]]
        # The best line of each point cited comes before the second best of any.
        ranked = (ls[rank] for rank in range(_MOST_QUOTES) for ls in cited if rank < len(ls))
        lines = tuple(dict.fromkeys(ranked))[:_MOST_QUOTES]
        themes.setdefault(
            theme["title"].casefold(), _Point(theme["title"], theme["summary"], lines)
        )
    return list(themes.values())[:_MOST_THEMES]


def _meant(points: Sequence[_Point], words: str, line: int) -> _Point:
    def copied(point: _Point) -> int:
        matcher = difflib.SequenceMatcher(None, words.casefold(), point.text.casefold(), False)
        return sum(block.size for block in matcher.get_matching_blocks() if block.size > 3)

    numbered = points[line - 1]
    closest = max([numbered, *points], key=copied)
    return closest if copied(closest) > _LEAST_COPIED * len(words) else numbered


def _reply_type(lines: int) -> type[BaseModel]:
    # Every provider honours an enumeration, which is not so of bounds.
    number = Field(ge=1, le=lines, json_schema_extra={"enum": list(range(1, lines + 1))})
    quote = create_model("Quote", words=str, line=(int, number))
    theme = create_model("Theme", title=_Text, summary=_Text, quotes=_some(quote, 1, _MOST_QUOTES))
    return create_model("Themes", themes=_some(theme, min(2, lines), _MOST_THEMES))


def _some(item: Any, least: int, most: int) -> tuple[Any, Any]:
    """The limits guide a constrained model. Only an empty list is a reason to ask again."""
    return list[item], Field(min_length=1, json_schema_extra={"minItems": least, "maxItems": most})
