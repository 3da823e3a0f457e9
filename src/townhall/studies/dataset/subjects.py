"""What a dataset's records are about."""

import itertools
from collections.abc import Sequence
from functools import partial

from townhall.core.errors import Unanswered
from townhall.core.model import Message, Request
from townhall.core.prompts import load_prompts
from townhall.core.scope import Scope
from townhall.journal import Run, Unit
from townhall.models.asking import ask_typed
from townhall.records import shapes
from townhall.records.shapes import Record, Slot
from townhall.studies.dataset.events import Listed

_PROMPTS = load_prompts(__package__, "dataset")
_SUBJECTS = 8, 40


def heading_of(labels: Record) -> str:
    return shapes.spelt(dict(itertools.islice(labels.items(), 1)))


async def find_subjects(
    run: Run, task: str, given: Sequence[str], labels: Sequence[Record]
) -> dict[str, Sequence[str]]:
    """Give subjects for each value of the first label, so that the two do not clash."""
    headings = list(dict.fromkeys(map(heading_of, labels)))
    if given:
        return dict.fromkeys(headings, given)
    # Two sizes only, so that asking for a few more records seldom changes the list.
    number = _SUBJECTS[len(labels) > 10 * _SUBJECTS[0] * len(headings)]
    run.expect(len(headings))
    await run.play(
        Unit(
            ("subjects", it),
            (task, number, sorted(headings)),
            partial(_list, task, it, sorted(set(headings) - {it}), number),
            steps=1,
        )
        for it in headings
    )
    found = {it.label: it.subjects for it in run.events(Listed)}
    return {heading: found.get(heading) or [""] for heading in headings}


async def _list(task: str, heading: str, others: Sequence[str], number: int, scope: Scope) -> None:
    shape = {"subjects": Slot(many=(min(number, 5), number), words=4)}
    label = _PROMPTS["such"].format(label=heading) if heading else ""
    if others:
        named = ", ".join(other.partition(": ")[2] for other in others[: _SUBJECTS[0]])
        label += _PROMPTS["not_such"].format(others=named)
    asked = _PROMPTS["subjects"].format(task=task, label=label, number=number)
    messages = Message("system", _PROMPTS["lister"]), Message("user", asked)
    request = Request(messages=messages, max_tokens=shapes.tokens_for(shape))
    try:
        found = shapes.record_of(await ask_typed(scope, request, shapes.form_of(shape)))
    except Unanswered:
        found = {"subjects": ()}  # Writers and manners still vary the records.
    scope.emit(Listed(label=heading, subjects=tuple(dict.fromkeys(found["subjects"]))))
