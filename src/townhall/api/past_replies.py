"""Replay the past of a run from which something was erased.

A replay finds a call in the journal by its prompt. After an erasure the prompts read differently,
so the calls that are known to be past are found by their paths instead. Without this, they would
be paid for again, and a fork would have another past than its parent.

Embeddings and the notes drawn from memories are left out, since each belongs to exactly the texts
that it was given. Where those have changed, they are made again.
"""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from townhall.core import model
from townhall.core.events.common import Called
from townhall.core.text import DELETED
from townhall.engine.forks import Branch
from townhall.journal.erasure import has_erasures
from townhall.journal.history import snapshot
from townhall.journal.reader import EventReader
from townhall.journal.redaction import words_in
from townhall.journal.schema import EVENT_CODECS, FILE
from townhall.models.layers import Asked, Layer, Send
from townhall.models.recorded import load_result

_NOTE_TAKING = {"facts", "insights"}
"""The path of a call that draws notes from memories has one of these."""


class PastReplies:
    """Finds the stored replies of a run's past by their paths, after an erasure."""

    def __init__(self) -> None:
        self.has_erasures = False
        self._folder = Path()
        self._past: dict[model.Path, Called] = {}
        """The calls that this invocation is certain to come to again."""
        self._finished: dict[model.Path, Called] = {}
        """A finished unit is played again if its inputs are a transcript that has been redacted."""

    def load(self, folder: Path, revision: int, branch: Branch | None) -> None:
        """Read the calls that a revision has made so far, and those of a fork's past."""
        self._folder = folder
        self.has_erasures = (folder / FILE).is_file() and has_erasures(folder)
        if not self.has_erasures:
            return
        calls: tuple[list[object], list[object]] = [], []
        with snapshot(folder) as db:
            for is_finished, data in db.execute(
                "SELECT finished, data FROM revision_units JOIN units ON id = unit "
                "JOIN events USING (unit) WHERE revision = ? AND kind = 'Called'",
                (revision,),
            ):
                calls[is_finished].append(EVENT_CODECS["Called"].validate_json(data))
        unfinished, self._finished = map(_by_path, calls)
        self._past = _by_path(_past_of(branch)) | unfinished

    def around(self, inner: model.Model) -> model.Model:
        """Wrap a model so that past calls are replayed. The result goes inside `Recorded`."""
        return _Replaying(inner, self)

    def find(self, request: model.Request) -> str | None:
        """Return the stored result of the call that this one repeats, if it repeats any."""
        call = self._past.pop(request.path, None)
        is_certain = call is not None
        if not is_certain and request.path in self._finished and DELETED in request.text:
            call = self._finished[request.path]
        if call is None:
            return None
        with EventReader.open(self._folder) as reader:
            exchange = reader.exchange(call)
        if not exchange or exchange.form.get("options") != list(request.options):
            return None
        before = [words_in(text) for _, text in exchange.messages]
        is_same = is_certain or before == [words_in(message.text) for message in request.messages]
        return json.dumps(exchange.result) if is_same else None


class _Replaying(Layer):
    def __init__(self, inner: model.Model, replies: PastReplies) -> None:
        super().__init__(inner)
        self._replies = replies

    async def _around(
        self, request: Asked, send: Send[Asked, model.Result], kind: type[model.Result]
    ) -> model.Result:
        if isinstance(request, model.Request) and (stored := self._replies.find(request)):
            return load_result(stored, kind, "")
        return await send(request)


def _past_of(branch: Branch | None) -> Iterator[object]:
    """Yield the events that no change of the fork can reach."""
    if branch:
        moment = branch.moment
        calls = (event for event in moment.past if isinstance(event, Called))
        yield from (call for call in calls if call.path in branch.settled)
        if branch.edit:  # What led to a replaced message is past too.
            seen = set(map(id, moment.past))
            yield from (event for event in moment.before if id(event) not in seen)


def _by_path(events: Iterable[object]) -> dict[model.Path, Called]:
    """Return the calls that can be found by their paths alone."""
    calls = [event for event in events if isinstance(event, Called)]
    uses = Counter(call.path for call in calls)
    unique = (call for call in calls if uses[call.path] == 1)
    return {call.path: call for call in unique if _NOTE_TAKING.isdisjoint(call.path)}
