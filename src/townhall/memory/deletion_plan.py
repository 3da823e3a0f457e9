"""Work out all that must be erased along with a deleted memory.

A memory is a copy of words that stand elsewhere too. So with it go the message that it was made
from, everyone's memories of that message, all that was drawn from those, and any name or number
that the run had from that message alone. What others said of their own accord stays.
"""

import copy
import functools
import json
import operator
import re
import sqlite3
import typing
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from townhall.core.events.memory import Remembered
from townhall.core.events.teams import Outcome
from townhall.core.text import one_line
from townhall.journal.erasure import (
    Erased,
    Erasure,
    open_questions,
    prompt_before,
    read_events,
    read_texts,
)
from townhall.journal.history import drawn_from
from townhall.journal.redaction import Redactor, parse_container, strings_in, words_in
from townhall.memory.library import sentences
from townhall.memory.long_term import ASKER, split_into_episodes
from townhall.memory.numbers import numbers_in, spellings_in

_MODERATOR = "Moderator"
_SPEAKERS = {
    "Said": "{speaker}",
    "Thought": "{thinker} thought",
    "Used": "{tool}",
    "Answered": "{person}",
}
"""The kinds of event that episodes are made from, and how an episode names the source of each."""
_QUESTION_AND_ANSWER = re.compile(r"(.+?: .*?[?？]) ([^:?？]{1,80}: .*)")
_LONG_WORDS, _LONG_BYTES = 4, 20
"""With as many of either, a passage is taken to be the same words wherever it stands."""
_SHORTEST_NAME, _SHORTEST_CODE = 3, 4

Words = tuple[str, ...]


@dataclass(frozen=True)
class _Message:
    speaker: str
    text: str
    is_spoken: bool
    """Whether a model or a person wrote it in the run, and not the study or a tool."""
    place: tuple[int, int]
    """The unit and sequence of its event."""


class DeletionPlan:
    """Gathers the passages to erase, reading the journal and changing nothing."""

    def __init__(
        self, db: sqlite3.Connection, memories: dict[str, Remembered], earlier: Erased
    ) -> None:
        self._db = db
        self._memories = memories
        self._earlier = earlier
        self._passages = copy.deepcopy(earlier.redactor)
        self._quotations = Redactor(to_line_end=True)
        self._by_place: set[tuple[int, int]] = set()
        """The messages that cannot be told from others by their words alone."""
        self._added_messages: set[_Message] = set()
        self._phrases: set[str] = set()
        """Every run of a few words in the passages."""
        self._names: set[str] = set()
        """The names and numbers in the passages."""
        self._numbers: set[str] = set()
        """The bare digits of the long numbers in the passages."""

    def make(self, ids: set[str], owners: set[str]) -> tuple[Erasure, Erased]:
        """Return what to erase now, and the record that the journal is to keep of it."""
        memories = self._memories.values()
        chosen = ids | {memory.id for memory in memories if memory.owner in owners}
        others = (memory for memory in memories if memory.owner not in owners)
        heard_by_others = {line for memory in others for line in _lines_of(memory)}
        lines: dict[str, list[_Message]] = {}
        for memory in (self._memories[name] for name in sorted(chosen)):
            if memory.kind == "episode":
                for line in self._lines_to_erase(
                    memory, None if memory.id in ids else heard_by_others
                ):
                    lines.setdefault(line, []).extend(self._sources(memory, line))
            elif memory.id in ids:
                self._add_text(memory.text)
        spared = self._said_by_others(lines)
        for line, messages in lines.items():
            # Whoever repeats the study's own words does not thereby make them theirs.
            is_echo = not ids and any(message.is_spoken for message in messages)
            self._add_line(line, messages, spared, self._settings_sentences if is_echo else set())
        heard = (memory for memory in memories if not _is_interview(memory))
        chosen |= {memory.id for memory in heard if not lines.keys().isdisjoint(_lines_of(memory))}
        gone = self._follow(chosen | self._earlier.ids)
        self._add_conclusions(gone)
        names = self._private_names(gone)
        numbers = names & self._numbers
        names &= self._names
        self._passages.add([*filter(_is_code, names), *self._spellings(numbers)])
        lasting = copy.deepcopy(self._passages)
        # These are not remembered as erased, since someone may come to use them for other reasons.
        self._passages.add([*names, *self._private_phrases(gone)])
        gone = self._follow(gone)
        kept = {memory.text for memory in memories if memory.id not in gone}
        self._quotations.add({memory.text for memory in memories} - kept)
        places = frozenset(self._by_place)
        erasure = Erasure(gone, self._passages, self._quotations, places, self._private_messages())
        return erasure, Erased(gone, lasting)

    def _follow(self, ids: Iterable[str]) -> frozenset[str]:
        """Add the memories that hold a passage, and all that was drawn from any."""
        memories, finds = self._memories.values(), self._passages.finds
        holding = (memory.id for memory in memories if finds(memory.text) or finds(memory.about))
        return frozenset(drawn_from([*ids, *holding], memories))

    def _lines_to_erase(
        self, episode: Remembered, heard_by_others: set[str] | None
    ) -> Iterator[str]:
        """Yield the lines of an episode that go with it.

        `heard_by_others` is given when all of someone's memories go. What others said, and
        others remember, is then not theirs to take along.
        """
        lines = _lines_of(episode)
        for line in lines:
            speaker, _, text = line.partition(": ")
            is_spoken = speaker in (episode.name, f"{episode.name} thought")
            is_chosen = heard_by_others is None and line == lines[-1]
            is_shared = line in (heard_by_others or ()) or self._is_from_the_guide(speaker, text)
            if is_spoken or is_chosen or not is_shared:
                yield line

    def _sources(self, episode: Remembered, line: str) -> list[_Message]:
        """Return the messages that a line of an episode is a piece of."""
        speaker, _, text = line.partition(": ")
        if line not in self._messages and speaker == episode.name:
            line = f"{episode.owner}: {text}"  # A survey stores an answer under the person's id.
        return self._messages.get(line, [])

    def _said_by_others(self, lines: dict[str, list[_Message]]) -> set[Words]:
        """Return the sentences of these lines that someone else said too, without reading them."""
        erased = {message for messages in lines.values() for message in messages}
        speakers = {message.speaker for message in erased}
        texts = [
            *(line.partition(": ")[2] for line in lines),
            *(message.text for message in erased),
        ]
        wanted, independent = _sentences_of(texts), set[Words]()
        every = (
            {message for sources in self._messages.values() for message in sources}
            if lines
            else set()
        )
        for message in (
            message for message in every if message.is_spoken and message.speaker not in speakers
        ):
            for sentence in _sentences_of([message.text]) & wanted - independent:
                prompt = prompt_before(self._db, *message.place)
                if prompt and not Redactor([" ".join(sentence)]).finds(prompt):
                    independent.add(sentence)
        return independent

    def _add_line(self, line: str, messages: list[_Message], *spared: set[Words]) -> None:
        """Add a line of an episode, and the whole of each message that it is a piece of."""
        speaker, _, text = line.partition(": ")
        self._add_text(text, *spared)
        for message in set(messages) - self._added_messages:
            self._added_messages.add(message)
            self._add_text(message.text, *spared)
            for piece in split_into_episodes(speaker, message.text):
                self._add_text(piece.removeprefix(f"{speaker}: "), *spared)
            its_sentences = _sentences_of([message.text])
            if not _is_long(message.text) or any(its_sentences & others for others in spared):
                self._by_place.add(message.place)
                self._quotations.add([f"{speaker}: {message.text}"])

    def _add_conclusions(self, gone: frozenset[str]) -> None:
        """Add the words of what was drawn, unless a memory that stays has them too."""
        memories = self._memories.values()
        if drawn := {
            memory.text for memory in memories if memory.id in gone and memory.kind != "episode"
        }:
            kept = [memory for memory in memories if memory.id not in gone]
            said = (line.partition(": ")[2] for memory in kept for line in _lines_of(memory))
            spared = _sentences_of([*said, *(memory.text for memory in kept)])
            for text in drawn:
                self._add_text(text, spared)

    def _add_text(self, text: str, *spared: set[Words]) -> None:
        """Add a text and each of its sentences, other than those that are `spared`."""

        def is_spared(part: str) -> bool:
            words = tuple(words_in(part))
            return any(words in others for others in (*spared, self._questionnaire))

        for string in strings_in(text):
            parts = [part for part in sentences(string) if not is_spared(part)]
            if parts == sentences(string) and not is_spared(string):
                parts.append(string)
            self._passages.add(filter(_is_long, parts))
            self._phrases.update(phrase for part in parts for phrase in _phrases_in(part))
            self._names.update(name for part in parts for name in _names_in(part))
            self._numbers.update(number for part in parts for number in numbers_in(part))

    def _is_from_the_guide(self, speaker: str, text: str) -> bool:
        """Return whether a line is the study's own question, which was put to everyone."""
        return speaker == ASKER or (
            speaker == _MODERATOR
            and any(
                part in study_text for part in sentences(text) for study_text in self._study_texts
            )
        )

    @functools.cached_property
    def _study_texts(self) -> list[str]:
        rows = self._db.execute("SELECT study FROM revisions")
        return [one_line(text) for (study,) in rows for text in strings_in(json.loads(study))]

    @functools.cached_property
    def _settings(self) -> list[str]:
        """The texts of the study, its people, its questions and its tasks."""
        events = read_events(self._db, "Joined", "Asked", "Observed", "Posed", "Seeded")
        return [*self._study_texts, *strings_in([fields for *_, fields in events])]

    @functools.cached_property
    def _settings_sentences(self) -> set[Words]:
        return _sentences_of(self._settings)

    @functools.cached_property
    def _questionnaire(self) -> set[Words]:
        """The words of the questions and options, which stay even if someone repeats them."""
        asked = [fields for *_, fields in read_events(self._db, "Asked")]
        texts = (part for text in strings_in(asked) for part in (text, *sentences(text)))
        return {tuple(words_in(text)) for text in texts}

    @functools.cached_property
    def _messages(self) -> dict[str, list[_Message]]:
        """All that was said, thought, answered or given by a tool, by each piece of it."""
        messages, open_ids = defaultdict[str, list[_Message]](list), open_questions(self._db)
        for unit, sequence, kind, fields in read_events(self._db, *_SPEAKERS):
            if kind != "Answered" or fields["question"] in open_ids:
                text = fields["result" if kind == "Used" else "text"]
                speaker = _SPEAKERS[kind].format_map(fields)
                is_spoken = kind != "Used" and fields.get("role") != "moderator"
                person = speaker.removesuffix(" thought")
                for piece in split_into_episodes(speaker, text):
                    messages[piece].append(_Message(person, text, is_spoken, (unit, sequence)))
        return messages

    def _spellings(self, numbers: set[str]) -> set[str]:
        """Return every way in which the journal writes these numbers."""
        if not numbers:
            return set()
        texts = (text for record in read_texts(self._db) for text in strings_in(record))
        return {spelling for text in texts for spelling in spellings_in(text, numbers)}

    def _private_messages(self) -> frozenset[str]:
        """Return the texts of the messages that are erased by place, and that nothing shares."""
        if not self._by_place:
            return frozenset()
        every = {message for sources in self._messages.values() for message in sources}
        erased = {message.text.strip() for message in every if message.place in self._by_place}
        kept = {message.text.strip() for message in every if message.place not in self._by_place}
        answers = (fields for *_, fields in read_events(self._db, "Responded", "Answered"))
        decisions = {
            answer["text"]
            for answer in answers
            if answer.get("tool") or answer.get("probabilities")
        }
        return frozenset(erased - kept - decisions - {*self._settings, *typing.get_args(Outcome)})

    def _private_phrases(self, gone: frozenset[str]) -> set[str]:
        """Return the passages' phrases that nobody else used, to find a partial quotation."""
        phrases = set(self._phrases)
        if phrases:
            texts = {message.text for sources in self._messages.values() for message in sources}
            texts |= {memory.text for memory in self._memories.values() if memory.id not in gone}
            for text in (*texts, *self._settings):
                phrases.difference_update(_phrases_in(self._passages.redact(text)))
        return phrases

    def _private_names(self, gone: frozenset[str]) -> set[str]:
        """Return the names and numbers that the run has from the passages and nowhere else."""
        bits = {name: 1 << position for position, name in enumerate(self._names | self._numbers)}
        if not bits:
            return set()

        def candidates_in(text: str) -> list[str]:
            return [*words_in(text), *(numbers_in(text) if self._numbers else ())]

        def mask(texts: Iterable[str]) -> int:
            """Return a bit set of the names and numbers that are in any of the texts."""
            present = {bits.get(word, 0) for text in texts for word in candidates_in(text)}
            return functools.reduce(operator.or_, present, 0)

        def mask_outside(texts: Iterable[str]) -> int:
            """Return the bit set of the names and numbers that stand outside the passages."""
            clean = (self._passages.redact(text) for text in texts if mask([text]))
            return mask(self._quotations.redact(text) for text in clean)

        def mask_inside(texts: list[str]) -> int:
            return mask(texts) if any(map(self._passages.finds, texts)) else 0

        public, repeated = mask_outside(self._settings), 0
        texts = {
            text_id: (mask([text]), mask_outside([text]))
            for text_id, text in self._db.execute("SELECT id, text FROM texts")
        }
        prompts: dict[int | None, tuple[int, int]] = {}
        for prompt, parent, text_id in self._db.execute("SELECT id, parent, text FROM prompts"):
            before, last = prompts.get(parent, (0, 0)), texts.get(text_id, (0, 0))
            prompts[prompt] = before[0] | last[0], before[1] | last[1]
        sql = "SELECT prompt, result FROM effects WHERE prompt NOTNULL ORDER BY id"
        for prompt, result in self._db.execute(sql):
            read, read_outside = prompts.get(prompt, (0, 0))
            reply = parse_container(result) or {}
            calls = json.dumps(reply.get("calls", []), ensure_ascii=False)
            written = mask(parts := [reply.get("text", ""), calls])
            # A model repeats a name that it has read, or has just put in a passage.
            known = read | (mask_inside(parts) if written else 0)
            public |= (read_outside & ~repeated) | (written & ~known)
            repeated |= mask_outside(parts) & known
        episodes = (memory for memory in self._memories.values() if memory.kind == "episode")
        public |= mask(memory.text for memory in episodes if memory.id not in gone) & ~repeated
        return {name for name, bit in bits.items() if not public & bit}


def _is_interview(episode: Remembered) -> bool:
    return episode.text.startswith(f"{ASKER}: ")


def _lines_of(episode: Remembered) -> list[str]:
    """Split an episode into the question that it was kept with, if any, and its own line."""
    if _is_interview(episode):
        question, label, answer = episode.text.partition(f" {episode.name}: ")
        if label:
            return [question, f"{episode.name}: {answer}"]
    parts = _QUESTION_AND_ANSWER.fullmatch(episode.text)
    return list(parts.groups()) if parts else [episode.text]


def _sentences_of(texts: Iterable[str]) -> set[Words]:
    return {tuple(words_in(sentence)) for text in texts for sentence in sentences(text)} - {()}


def _is_long(text: str) -> bool:
    words = words_in(text)
    return len(words) >= _LONG_WORDS or len("".join(words).encode()) >= _LONG_BYTES


def _phrases_in(text: str) -> Iterator[str]:
    words = words_in(text.lower())
    starts = range(len(words) - _LONG_WORDS + 1)
    return (" ".join(words[start : start + _LONG_WORDS]) for start in starts)


def _is_code(word: str) -> bool:
    return len(word) >= _SHORTEST_CODE and any(map(str.isdigit, word))


def _names_in(text: str) -> Iterator[str]:
    """Yield the words with a digit, or with a capital that does not merely begin a sentence."""
    for sentence in sentences(text):
        for position, word in enumerate(words_in(sentence)):
            letters = word if position else word[1:]
            is_marked = any(map(str.isupper, letters)) or any(map(str.isdigit, word))
            if is_marked and len(word) >= _SHORTEST_NAME:
                yield word
