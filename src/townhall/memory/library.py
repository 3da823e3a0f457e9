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
    """A piece of a document that is short enough to embed."""

    source: str
    """The file, and the page or section."""
    title: str
    text: str


def cut(file: str, title: str, lines: Iterable[str]) -> Iterator[Passage]:
    """Cut a text between sentences, starting anew at each Markdown heading."""
    source, heading, text = file, title, ""
    for line in lines:
        if match := re.fullmatch(r"#{1,6} (.{1,200})", line):
            if text:
                yield Passage(source, heading, text.strip())
            source, text = f"{file}, {match[1]}", ""
            heading = (
                match[1] if title.casefold() in match[1].casefold() else f"{title}: {match[1]}"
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
    if text:
        yield Passage(source, heading, text.strip())


def sentences(text: str) -> list[str]:
    """Split a text into sentences."""
    return [part.strip() for part in _SENTENCE_END.split(text) if part.strip()]


def find_quote(quote: str, passages: Sequence[Passage]) -> list[tuple[str, str]]:
    """Return the source and the exact wording of each sentence that a quotation is from."""
    matches = []
    for part in sentences(re.sub(r"^\[.*?\] |\.\.\.|…", "\n", quote)):
        words = words_of(part)
        likeness = (
            (_share_contained(words, words_of(sentence)), passage.source, sentence)
            for passage in passages
            for sentence in sentences(passage.text)
        )
        share, source, sentence = max(
            likeness, key=lambda candidate: candidate[0], default=(0, "", "")
        )
        if share >= 1 - _MOST_ALTERED:
            matches.append((source, sentence))
    return matches


def _share_contained(words: Sequence[str], sentence: Sequence[str]) -> float:
    if len(words) < min(3, len(sentence)) or not words:
        return 0
    blocks = difflib.SequenceMatcher(None, words, sentence, autojunk=False).get_matching_blocks()
    return sum(block.size for block in blocks) / len(words)


class PassageIndex:
    """The passages of an agent's documents, which it can search."""

    def __init__(self, passages: Sequence[Passage]) -> None:
        self.passages = passages
        self._texts = [f"{passage.title}: {passage.text}" for passage in passages]
        self.key = digest(self._texts, [passage.source for passage in passages])

    async def vectors(self, scope: Scope) -> Array:
        """Embed the passages once for the whole run, whichever task needs them first."""

        @contextlib.asynccontextmanager
        async def embedded() -> AsyncIterator[Array]:
            shared_scope = replace(scope, path=("documents",))
            # Batches end where their texts say, so an edit to one file embeds little again.
            ends = [end for end, text in enumerate(self._texts[:-1], 1) if digest(text)[0] < 6]
            spans = zip([0, *ends], [*ends, len(self._texts)], strict=True)
            yield np.vstack(
                [await embed_all(shared_scope, self._texts[start:end]) for start, end in spans]
            )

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
        """Return the `number` passages that bear most on a question, other than those in `but`.

        The `clues` found so far count for half as much. With `links`, a passage ranks higher if the
        question, the clues or the best passage mention its title.
        """
        queries = [question, *filter(None, [" ".join(clues)])]
        vectors = await self.vectors(replace(scope, emit=lambda _: None))
        meanings = await embed_all(scope, queries) @ vectors.T
        scores = sum(
            weight * (_rescale(meaning) + _rescale(self._keywords.scores(words_of(query))))
            for weight, query, meaning in zip((1, _CLUE_WEIGHT), queries, meanings, strict=False)
        )
        first = int(np.argmax(scores := np.array(scores)))
        if links:
            named = self._named_in(f"{question} {self.passages[first].text} {' '.join(clues)}")
            scores[named] += _LINK_WEIGHT * (scores[first] - scores[named])
        ranked = (self.passages[position] for position in np.argsort(-scores, kind="stable"))
        return list(itertools.islice((passage for passage in ranked if passage not in but), number))

    @cached_property
    def _keywords(self) -> Keywords:
        keywords = Keywords()
        for text in self._texts:
            keywords.add(words_of(text))
        return keywords

    @cached_property
    def _names(self) -> list[str]:
        """What each passage would be called in another: its title, less any remark in brackets."""
        titles = (
            re.sub(r"\(.*", "", passage.title).rpartition(": ")[2] for passage in self.passages
        )
        return [f" {' '.join(words_of(title))} " for title in titles]

    def _named_in(self, text: str) -> list[int]:
        words = f" {' '.join(words_of(text))} "
        return [position for position, name in enumerate(self._names) if name in words]


def _rescale(scores: Array) -> Array:
    return np.asarray((scores - scores.min()) / max(float(np.ptp(scores)), 1e-9))
