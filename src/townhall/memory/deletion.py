"""Delete memories: work out all that must go with them, and have the journal erase it.

A memory is a copy of words that stand elsewhere too. So with it go the message that it was made
from, everyone's memories of that message, all that was drawn from those, and any name or number
that the run had from that message alone.
"""

import contextlib
import copy
import functools
import json
import operator
import re
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from townhall.core.errors import InputError
from townhall.core.events import Remembered
from townhall.core.files import write_whole
from townhall.journal import inbox
from townhall.journal.erasure import Erased, Erasure, compact, open_questions, read_events, rewrite
from townhall.journal.history import drawn_from
from townhall.journal.redaction import Redactor, parse_container, strings_in, words_in
from townhall.journal.schema import EVENT_CODECS, FILE, explained, legible
from townhall.memory.library import sentences
from townhall.memory.mind import ASKER, pieces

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


def delete_memories(folder: Path, ids: Collection[str], owners: Collection[str] | None) -> bool:
    """Erase these memories or, with no ids, all that these owners have. The caller holds the lock.

    Give False if old bytes are left in the file, because a reader is holding them.
    """
    with _connect(folder) as db:
        memories = _read_memories(db)
        own = {it.id for it in memories.values() if owners is None or it.owner in owners}
        if unknown := sorted(set(ids) - own):
            raise InputError(
                f"There is no memory {unknown[0]!r}. `townhall memory list` gives the ids."
            )
        # A fact only restates its episodes, from which a replay would draw it again.
        facts = [memories[name] for name in ids if memories[name].kind == "fact"]
        chosen = {*ids, *(cited for fact in facts for cited in fact.cites)}
        whole = set() if ids else set(owners or ())
        return _erase(db, folder, memories, chosen, whole)


def erase_marked(folder: Path) -> None:
    """Erase what is only marked as deleted, before anything else is written to the run."""
    with _connect(folder) as db:
        if db.execute("SELECT 1 FROM deleted").fetchone():
            _erase(db, folder, _read_memories(db), set(), set())


def erase_again(folder: Path) -> None:
    """Erase anything deleted that a study's own files, a tool or a model has just brought back."""
    with _connect(folder) as db:
        if Erased.read(db).ids:
            _erase(db, folder, _read_memories(db), set(), set())


@contextlib.contextmanager
def _connect(folder: Path) -> Iterator[sqlite3.Connection]:
    file = folder / FILE
    with explained(file), legible(file), contextlib.closing(sqlite3.connect(file)) as db:
        yield db


def _read_memories(db: sqlite3.Connection) -> dict[str, Remembered]:
    """Give those of every revision, without their vectors, and with all that each ever cited."""
    memories: dict[str, Remembered] = {}
    for *_, fields in read_events(db, "Remembered"):
        cited = memories[fields["id"]].cites if fields["id"] in memories else ()
        fields |= {"vector": "", "cites": [*dict.fromkeys([*cited, *fields.get("cites", ())])]}
        memory = EVENT_CODECS["Remembered"].validate_python(fields)
        assert isinstance(memory, Remembered)
        memories[memory.id] = memory
    return memories


def _erase(
    db: sqlite3.Connection,
    folder: Path,
    memories: dict[str, Remembered],
    ids: set[str],
    owners: set[str],
) -> bool:
    marked = {name for (name,) in db.execute("SELECT memory FROM deleted")} & memories.keys()
    unmarked = {memory.owner for memory in memories.values() if memory.id not in marked}
    # The marks do not say how they were asked for. All of someone's is taken for `--who`.
    owners = owners | {memories[name].owner for name in marked} - unmarked
    ids = ids | {name for name in marked if memories[name].owner not in owners}
    erasure, record = _Plan(db, memories, Erased.read(db)).make(ids & memories.keys(), owners)
    _redact_inbox(folder, erasure.passages)
    with db:
        rewrite(db, erasure)
        if record.ids:
            record.write(db)
    return compact(db)


def _redact_inbox(folder: Path, redactor: Redactor) -> None:
    for file in (folder / inbox.FOLDER).glob("*"):
        if file.is_file() and not file.is_symlink():
            text = file.read_text("utf-8", errors="replace")
            if (clean := redactor.redact(text)) != text:
                write_whole(file, clean.encode())


@dataclass(frozen=True)
class _Message:
    text: str
    place: tuple[int, int]
    """The unit and sequence of its event."""


class _Plan:
    """Gathers the passages to erase."""

    def __init__(
        self, db: sqlite3.Connection, memories: dict[str, Remembered], earlier: Erased
    ) -> None:
        self._db = db
        self._memories = memories
        self._earlier = earlier
        self._passages = copy.deepcopy(earlier.redactor)
        self._quotations = Redactor(to_line_end=True)
        self._short_messages: set[tuple[int, int]] = set()
        self._added_messages: set[str] = set()
        self._phrases: set[str] = set()
        """Every run of a few words in the passages."""
        self._names: set[str] = set()
        """The names and numbers in the passages."""

    def make(self, ids: set[str], owners: set[str]) -> tuple[Erasure, Erased]:
        """Give what to erase now, and what the journal is to keep of it."""
        memories = self._memories.values()
        chosen = ids | {memory.id for memory in memories if memory.owner in owners}
        others = (memory for memory in memories if memory.owner not in owners)
        heard_by_others = {line for memory in others for line in _lines_of(memory)}
        for memory in (self._memories[name] for name in sorted(chosen)):
            if memory.kind == "episode":
                for line in self._own_lines(memory, None if memory.id in ids else heard_by_others):
                    self._add_line(memory, line)
            elif memory.id in ids:
                self._add_text(memory.text)
        copies = {self._memories[name].text for name in ids}
        chosen |= {it.id for it in memories if it.text in copies and not _is_interview(it)}
        gone = self._follow(chosen | self._earlier.ids)
        self._add_conclusions(gone)
        names = self._private_names(gone)
        self._passages.add(filter(_is_code, names))
        lasting = copy.deepcopy(self._passages)
        # These are not remembered as erased, since someone may come to use them for other reasons.
        self._passages.add([*names, *self._private_phrases(gone)])
        gone = self._follow(gone)
        kept = {memory.text for memory in memories if memory.id not in gone}
        self._quotations.add({memory.text for memory in memories} - kept)
        short = frozenset(self._short_messages)
        return Erasure(gone, self._passages, self._quotations, short), Erased(gone, lasting)

    def _follow(self, ids: Iterable[str]) -> frozenset[str]:
        """Add the memories that hold a passage, and all that was drawn from any."""
        memories, finds = self._memories.values(), self._passages.finds
        holding = (memory.id for memory in memories if finds(memory.text) or finds(memory.about))
        return frozenset(drawn_from([*ids, *holding], memories))

    def _own_lines(self, episode: Remembered, heard_by_others: set[str] | None) -> Iterator[str]:
        """Give the lines of an episode that go with it.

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

    def _add_line(self, episode: Remembered, line: str) -> None:
        """Add a line of an episode, and the whole of the message that it is a piece of."""
        speaker, _, text = line.partition(": ")
        messages = self._messages.get(line, [])
        if speaker == episode.name:  # An answer in a survey is stored under the person's id.
            messages = messages or self._messages.get(f"{episode.owner}: {text}", [])
        self._add_text(text)
        for message in messages:
            if not _is_long(message.text):
                self._short_messages.add(message.place)
                self._quotations.add([f"{speaker}: {message.text}"])
        for whole in {message.text for message in messages} - self._added_messages:
            self._added_messages.add(whole)
            self._add_text(whole)
            for piece in pieces(speaker, whole):
                self._add_text(piece.removeprefix(f"{speaker}: "))

    def _add_conclusions(self, gone: frozenset[str]) -> None:
        """Add the words of what was drawn, unless a memory that stays has them too."""
        memories = self._memories.values()
        drawn = {it.text for it in memories if it.id in gone and it.kind != "episode"}
        kept = "\n".join(it.text for it in memories if it.id not in gone) if drawn else ""
        for text in drawn:
            self._add_text(text, unless_in=kept)

    def _add_text(self, text: str, unless_in: str = "") -> None:
        for string in strings_in(text):
            parts = sentences(string)
            if unless_in and any(part in unless_in for part in parts):
                parts = [part for part in parts if part not in unless_in]
            else:
                parts.append(string)
            parts = [part for part in parts if tuple(words_in(part)) not in self._questionnaire]
            self._passages.add(filter(_is_long, parts))
            self._phrases.update(phrase for part in parts for phrase in _phrases_in(part))
            self._names.update(name for part in parts for name in _names_in(part))

    def _is_from_the_guide(self, speaker: str, text: str) -> bool:
        """Tell whether a line is the study's own question, which was put to everyone."""
        return speaker == ASKER or (
            speaker == _MODERATOR and any(part in self._study for part in sentences(text))
        )

    @functools.cached_property
    def _study(self) -> str:
        studies = (
            json.loads(study) for (study,) in self._db.execute("SELECT study FROM revisions")
        )
        return " ".join(" ".join(strings_in([*studies])).split())

    @functools.cached_property
    def _settings(self) -> list[str]:
        """The texts of the study, its people, its questions and its tasks."""
        events = read_events(self._db, "Joined", "Asked", "Observed", "Posed", "Seeded")
        return [self._study, *strings_in([fields for *_, fields in events])]

    @functools.cached_property
    def _questionnaire(self) -> set[tuple[str, ...]]:
        """The words of its questions and options, which stay even if someone repeats them."""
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
                for piece in pieces(_SPEAKERS[kind].format_map(fields), text):
                    messages[piece].append(_Message(text, (unit, sequence)))
        return messages

    def _private_phrases(self, gone: frozenset[str]) -> set[str]:
        """Give those that nobody else used. They find a passage that is cut or quoted in part."""
        phrases = set(self._phrases)
        if phrases:
            texts = {message.text for own in self._messages.values() for message in own}
            texts |= {it.text for it in self._memories.values() if it.id not in gone}
            for text in (*texts, *self._settings):
                phrases.difference_update(_phrases_in(self._passages.redact(text)))
        return phrases

    def _private_names(self, gone: frozenset[str]) -> set[str]:
        """Give the names and numbers that the run has from the passages, and from nowhere else."""
        if not self._names:
            return set()
        bits = {name: 1 << position for position, name in enumerate(self._names)}

        def mask(texts: Iterable[str]) -> int:
            found = {bits.get(word, 0) for text in texts for word in words_in(text)}
            return functools.reduce(operator.or_, found, 0)

        def mask_outside(texts: Iterable[str]) -> int:
            """Do as `mask` does, for the names that stand outside the passages."""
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
            before, own = prompts.get(parent, (0, 0)), texts.get(text_id, (0, 0))
            prompts[prompt] = before[0] | own[0], before[1] | own[1]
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
        episodes = (it for it in self._memories.values() if it.kind == "episode")
        public |= mask(it.text for it in episodes if it.id not in gone) & ~repeated
        return {name for name, bit in bits.items() if not public & bit}


def _is_interview(episode: Remembered) -> bool:
    return episode.text.startswith(f"{ASKER}: ")


def _lines_of(episode: Remembered) -> list[str]:
    """Part an episode into the question that it was kept with, if any, and its own line."""
    if _is_interview(episode):
        question, label, answer = episode.text.partition(f" {episode.name}: ")
        if label:
            return [question, f"{episode.name}: {answer}"]
    parts = _QUESTION_AND_ANSWER.fullmatch(episode.text)
    return list(parts.groups()) if parts else [episode.text]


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
    """Give the words with a digit, or with a capital that does not merely begin a sentence."""
    for sentence in sentences(text):
        for position, word in enumerate(words_in(sentence)):
            letters = word if position else word[1:]
            is_marked = any(map(str.isupper, letters)) or any(map(str.isdigit, word))
            if is_marked and len(word) >= _SHORTEST_NAME:
                yield word
