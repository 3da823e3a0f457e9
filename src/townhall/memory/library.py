"""Documents cut into passages, searched by meaning and by words together."""

import contextlib
import difflib
import itertools
import re
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from townhall.analysis.shares import Array
from townhall.analysis.variety import words_of
from townhall.core.scope import Scope
from townhall.core.text import digest
from townhall.memory.keywords import Keywords
from townhall.memory.vectors import embed_all

_PASSAGE = 700
"""Characters, at most: what the smallest embedding model reads whole."""
_SENTENCE_END = re.compile(r"(?<=[^\sA-Z][.!?])\s+(?=[^a-z])|(?<=[。！？])|\n")
_CLUE_WEIGHT = 0.5
_LINK_WEIGHT = 0.5
"""How far towards the best passage's score goes one whose title that passage mentions."""
_MOST_ALTERED = 0.15
"""A quotation may differ from its source in this share of its words."""


@dataclass(frozen=True, slots=True)
class Passage:
    source: str
    """The file, and the page or section."""
    title: str
    text: str


def cut(file: str, title: str, lines: Iterable[str]) -> Iterator[Passage]:
    """Cut a text between sentences, starting anew at each Markdown heading."""
    source, heading, text = file, title, ""
    for line in lines:
        if found := re.fullmatch(r"#{1,6} (.{1,200})", line):
            yield from [Passage(source, heading, text.strip())] * bool(text)
            source, text = f"{file}, {found[1]}", ""
            heading = (
                found[1] if title.casefold() in found[1].casefold() else f"{title}: {found[1]}"
            )
            continue
        for sentence in sentences(line):
            for start in range(0, len(sentence), _PASSAGE):
                piece = sentence[start : start + _PASSAGE]
                if text and len(text) + len(piece) > _PASSAGE:
                    yield Passage(source, heading, text.strip())
                    text = ""
                text += f"{piece} "
        # A PDF or a text file breaks its lines in the middle of sentences.
        text = f"{text.rstrip()}\n" if line.endswith((*".!?:",)) or " | " in line else text
    yield from [Passage(source, heading, text.strip())] * bool(text)


def sentences(text: str) -> list[str]:
    return [it.strip() for it in _SENTENCE_END.split(text) if it.strip()]


def find_quote(quote: str, passages: Sequence[Passage]) -> list[tuple[str, str]]:
    """Give the source and the source's own wording of each sentence that a quotation is from."""
    found = []
    for part in sentences(re.sub(r"^\[.*?\] |\.\.\.|…", "\n", quote)):
        words = words_of(part)
        likeness = (
            (_contained(words, words_of(sentence)), passage.source, sentence)
            for passage in passages
            for sentence in sentences(passage.text)
        )
        share, source, sentence = max(likeness, key=lambda it: it[0], default=(0, "", ""))
        if share >= 1 - _MOST_ALTERED:
            found.append((source, sentence))
    return found


def _contained(words: Sequence[str], sentence: Sequence[str]) -> float:
    if len(words) < min(3, len(sentence)) or not words:
        return 0
    blocks = difflib.SequenceMatcher(None, words, sentence, autojunk=False).get_matching_blocks()
    return sum(block.size for block in blocks) / len(words)


class Library:
    def __init__(self, passages: Sequence[Passage]) -> None:
        self.passages = passages
        self._texts = [f"{it.title}: {it.text}" for it in passages]
        self.key = digest(self._texts, [it.source for it in passages])

    async def vectors(self, scope: Scope) -> Array:
        """Embed the passages once for the whole run, whichever task needs them first."""

        @contextlib.asynccontextmanager
        async def embedded() -> AsyncIterator[Array]:
            at = replace(scope, path=("documents",))
            # Batches end where their texts say, so an edit to one file embeds little again.
            ends = [n for n, text in enumerate(self._texts[:-1], 1) if digest(text)[0] < 6]
            spans = zip([0, *ends], [*ends, len(self._texts)], strict=True)
            yield np.vstack([await embed_all(at, self._texts[start:end]) for start, end in spans])

        return await scope.context.shared(
            digest(self.key.hex(), scope.model.profile.name), embedded
        )

    async def search(
        self,
        scope: Scope,
        question: str,
        clues: Sequence[str],
        number: int,
        but: Sequence[Passage],
        *,
        links: bool = True,
    ) -> list[Passage]:
        """Give the passages that bear most on a question, and less so on what is known so far."""
        queries = [question, *filter(None, [" ".join(clues)])]
        vectors = await self.vectors(replace(scope, emit=lambda _: None))
        meanings = await embed_all(scope, queries) @ vectors.T
        scores = sum(
            weight * (_scaled(meaning) + _scaled(self._keywords.scores(words_of(query))))
            for weight, query, meaning in zip((1, _CLUE_WEIGHT), queries, meanings, strict=False)
        )
        first = int(np.argmax(scores := np.array(scores)))
        if links:
            named = self._named_in(f"{question} {self.passages[first].text} {' '.join(clues)}")
            scores[named] += _LINK_WEIGHT * (scores[first] - scores[named])
        ranked = (self.passages[at] for at in np.argsort(-scores, kind="stable"))
        return list(itertools.islice((it for it in ranked if it not in but), number))

    @cached_property
    def _keywords(self) -> Keywords:
        keywords = Keywords()
        for text in self._texts:
            keywords.add(words_of(text))
        return keywords

    @cached_property
    def _names(self) -> list[str]:
        """What each passage would be called in another: its title, less any remark in brackets."""
        titles = (re.sub(r"\(.*", "", it.title).rpartition(": ")[2] for it in self.passages)
        return [f" {' '.join(words_of(title))} " for title in titles]

    def _named_in(self, text: str) -> list[int]:
        words = f" {' '.join(words_of(text))} "
        return [at for at, name in enumerate(self._names) if name in words]


def _scaled(scores: Array) -> Array:
    return np.asarray((scores - scores.min()) / max(float(np.ptp(scores)), 1e-9))
