"""An agent that answers from documents, and cites only what it has been checked to have read."""

import json
from collections.abc import Sequence

from pydantic import BaseModel, Field

from townhall.agents.conditions import is_so
from townhall.agents.context import Context
from townhall.agents.listener import Listener
from townhall.core.events.teams import Cited, Retrieved
from townhall.core.model import Model, Request
from townhall.core.prompts import load_prompts
from townhall.core.scope import Scope
from townhall.core.text import clipped, one_line
from townhall.memory import Episode
from townhall.memory.library import Library, Passage, find_quote
from townhall.models.asking import ask_typed

_PROMPTS = load_prompts(__package__, "reader")


class _Finding(BaseModel):
    quotes: list[str] = Field(max_length=3)
    answer: str


class Reader(Listener):
    """Reads `passages` at a time, and more for up to `rounds` while the answer is in doubt."""

    def __init__(
        self,
        name: str,
        role: str,
        library: Library,
        request: Request,
        model: str | Model | None,
        passages: int,
        rounds: int,
    ) -> None:
        super().__init__(name)
        self._system = _PROMPTS["system"].format(role=role).strip()
        self._library = library
        self._request = request
        self._model = model
        self._passages = passages
        self._rounds = rounds

    async def act(self, scope: Scope, cue: str = "") -> str:
        *before, asked = [it.text for it in self._prompted(cue)[-3:]] or [""]
        question, earlier = clipped(asked, 2000), [clipped(it, 300) for it in before]
        context, read = Context(self._system, reply_share=1 / 4), list[Passage]()
        for text in earlier:
            context.memory.pin(_PROMPTS["earlier"].format(text=text))
        clues, best = earlier[:1], ("", list[Cited]())
        for number in range(1, self._rounds + 1):
            at = scope.on(self._model) / f"round {number}"
            new = await self._library.search(at, question, clues, self._passages, but=read)
            if not new:
                break
            read += new
            scope.emit(Retrieved(agent=self.name, sources=tuple(it.source for it in new)))
            found = await self._read(
                at, context, question, new, "more" if number > 1 else "question"
            )
            answer, cited = one_line(found.answer), self._cited(at, found.quotes, read)
            if (
                answer
                and cited
                and await is_so(at / "check", _check(question, answer, cited, read))
            ):
                return self._said(_worded(answer, cited))
            # What was quoted often names what must be looked up next.
            clues, best = [it.quote for it in cited], (answer, cited) if answer and cited else best
        if not best[0]:
            return self._said(_worded(_PROMPTS["none"], []))
        return self._said(f"{_worded(*best)}\n{_PROMPTS['doubt']}")

    async def _read(
        self, scope: Scope, context: Context, question: str, new: Sequence[Passage], form: str
    ) -> _Finding:
        for it in new:
            shown = _PROMPTS["passage"].format(title=it.title, text=it.text)
            context.memory.add(Episode("heard", shown))
        cue = _PROMPTS[form].format(question=question)
        found = await context.ask(scope, self._request, cue, lambda s, r: ask_typed(s, r, _Finding))
        context.memory.add(Episode("cue", cue))
        context.memory.add(Episode("said", json.dumps(found.model_dump(), ensure_ascii=False)))
        return found

    def _cited(self, scope: Scope, quotes: Sequence[str], read: Sequence[Passage]) -> list[Cited]:
        """Put every quotation on the record, and give those that are in what was read."""
        looked_up: dict[Cited, None] = {}
        for quote in filter(None, map(one_line, quotes)):
            found = find_quote(quote, read) or [("", quote)]
            looked_up |= {Cited(agent=self.name, source=at, quote=it): None for at, it in found}
        for cited in looked_up:
            scope.emit(cited)
        return [it for it in looked_up if it.source]


def _check(question: str, answer: str, cited: Sequence[Cited], read: Sequence[Passage]) -> str:
    def title(it: Cited) -> str:
        return next(passage.title for passage in read if it.quote in passage.text)

    quotes = "\n".join(_PROMPTS["passage"].format(title=title(it), text=it.quote) for it in cited)
    return _PROMPTS["check"].format(quotes=quotes, question=question, answer=answer)


def _worded(answer: str, cited: Sequence[Cited]) -> str:
    sources = (_PROMPTS["source"].format(source=it.source, quote=it.quote) for it in cited)
    return "\n".join([_PROMPTS["answer"].format(answer=answer), *sources])
