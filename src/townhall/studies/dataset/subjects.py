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
from townhall.records.shapes import Record, RecordField
from townhall.studies.dataset.events import SubjectsListed

_PROMPTS = load_prompts(__package__, "dataset")
_FEW_SUBJECTS, _MANY_SUBJECTS = 8, 40


def heading_of(labels: Record) -> str:
    """Return a record's first label as text, such as "topic: billing"."""
    return shapes.format_value(dict(itertools.islice(labels.items(), 1)))


async def find_subjects(
    run: Run, task: str, stated: Sequence[str], labels: Sequence[Record]
) -> dict[str, Sequence[str]]:
    """Return subjects for each value of the first label, so that subject and label agree.

    If the study has `stated` its own subjects, the model is not asked.
    """
    headings = list(dict.fromkeys(map(heading_of, labels)))
    if stated:
        return dict.fromkeys(headings, stated)
    # Two sizes only, so that asking for a few more records seldom changes the list.
    number = _MANY_SUBJECTS if len(labels) > 10 * _FEW_SUBJECTS * len(headings) else _FEW_SUBJECTS
    run.expect(len(headings))
    await run.play(
        Unit(
            ("subjects", heading),
            (task, number, sorted(headings)),
            partial(_list_subjects, task, heading, sorted(set(headings) - {heading}), number),
            steps=1,
        )
        for heading in headings
    )
    by_heading = {listed.label: listed.subjects for listed in run.events(SubjectsListed)}
    return {heading: by_heading.get(heading) or [""] for heading in headings}


async def _list_subjects(
    task: str, heading: str, others: Sequence[str], number: int, scope: Scope
) -> None:
    shape = {"subjects": RecordField(many=(min(number, 5), number), words=4)}
    label = _PROMPTS["such"].format(label=heading) if heading else ""
    if others:
        named = ", ".join(other.partition(": ")[2] for other in others[:_FEW_SUBJECTS])
        label += _PROMPTS["not_such"].format(others=named)
    asked = _PROMPTS["subjects"].format(task=task, label=label, number=number)
    messages = Message("system", _PROMPTS["lister"]), Message("user", asked)
    request = Request(messages=messages, max_tokens=shapes.tokens_for(shape))
    try:
        reply = shapes.record_of(await ask_typed(scope, request, shapes.reply_type_of(shape)))
    except Unanswered:
        reply = {"subjects": ()}  # Writers and manners still vary the records.
    scope.emit(SubjectsListed(label=heading, subjects=tuple(dict.fromkeys(reply["subjects"]))))
