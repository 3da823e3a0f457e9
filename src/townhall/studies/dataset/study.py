"""Synthetic records of a stated shape.

Code deals out the labels, so quotas are exact. Each record has its own writer, subject and manner,
because a model asked the same thing twice writes nearly the same. Records are written side by side
and then sifted in a fixed order; what is thrown out is written again by someone else.
"""

import itertools
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, Field, model_validator

from townhall.agents import Actor
from townhall.core.data import Filled, Names, Paragraphs, mistake
from townhall.core.errors import Unanswered
from townhall.core.events.common import Missed
from townhall.core.keywords import OneOrMore, SettingsInput
from townhall.core.prompts import load_prompts
from townhall.core.scope import Scope, seeded_random
from townhall.core.text import name_key, suggest_spelling
from townhall.engine.interventions import Directed
from townhall.engine.study import PeopleInput, Prepared, roster
from townhall.engine.ties import people_called
from townhall.journal import Run, Unit, record
from townhall.people import Person, gather
from townhall.people.shares import deal, headcount
from townhall.records import shapes
from townhall.records.events import Written
from townhall.records.shapes import Record, RecordField, Shape
from townhall.studies.dataset.labels import Quotas, doubts_label, label_shares
from townhall.studies.dataset.sifting import sift
from townhall.studies.dataset.subjects import find_subjects, heading_of
from townhall.worlds.directing import apply_interventions

_PROMPTS = load_prompts(__package__, "dataset")
_MANNERS = list(load_prompts(__package__, "voices").values())
MOST_RECORDS = 20_000
TAKES = 6


@dataclass(frozen=True)
class _Assignment:
    """The instructions for one attempt at a record."""

    id: str
    take: int
    writer: Person
    labels: Record
    subject: str
    manner: str


class Dataset(Directed[Prepared]):
    """A study in which simulated people write records of a shape that you give.

    Labels meet their quotas exactly, and near duplicates are thrown out and written again.
    """

    kind: Literal["dataset"] = "dataset"
    """Marks a study file as a dataset."""
    task: Annotated[Paragraphs, Filled]
    """What one record is, such as "A review of a grocery delivery app"."""
    fields: Shape
    """The fields of a record, each with its type, options or description.

    A pydantic class or a JSON Schema also serves.
    """
    records: Annotated[int, Field(ge=1, le=MOST_RECORDS)]
    """How many records to write."""
    quotas: Quotas = Field(default_factory=dict)
    """The fields that are labels, each with its values' shares, or `even` for equal shares."""
    subjects: Names = ()
    """What the records are about, taken in turn. By default, the model lists some subjects."""
    check_labels: bool = True
    """Whether the model reads each record back, to see that its text fits its labels."""

    has_speech: ClassVar[bool] = False

    if TYPE_CHECKING:  # The keywords take looser values than the fields hold.

        def __init__(
            self,
            *,
            people: PeopleInput,
            task: str,
            fields: type[BaseModel] | Mapping[str, Any],
            records: int,
            title: str | None = None,
            quotas: OneOrMore[str] | Mapping[str, Any] | None = None,
            subjects: OneOrMore[str] | None = None,
            check_labels: bool | None = None,
            interventions: OneOrMore[SettingsInput] | None = None,
            kind: Literal["dataset"] | None = None,
        ) -> None: ...

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not shapes.has_prose(self._unlabelled):
            raise mistake("add a field of free text, with no quota, for people to write.", "fields")
        self._label_shares()
        return self

    @property
    def _unlabelled(self) -> dict[str, RecordField]:
        """The fields that the model writes, which are those without a quota."""
        labels = set(map(name_key, self.quotas))
        return {name: slot for name, slot in self.fields.items() if name_key(name) not in labels}

    def _label_shares(self) -> dict[str, dict[Any, Fraction]]:
        """Return each label's values, as its field would hold them, with their shares."""
        names, shares = {name_key(name): name for name in self.fields}, {}
        for key, quota in self.quotas.items():
            if (name := names.get(name_key(key))) is None:
                raise mistake(
                    f"{key!r} is no field. {suggest_spelling(key, self.fields)}", "quotas", key
                )
            total = quota and headcount(quota)
            if total not in (None, 100, self.records):
                message = f"the quotas for {key} add up to {total}, not to {self.records} records."
                raise mistake(f"{message} Mend them, or write shares like 60%.", "quotas", key)
            try:
                shares[name] = label_shares(self.fields[name], quota)
            except ValueError as error:
                raise mistake(f"{key}: {error}", "quotas", key) from None
        return shares

    def prepare(self, seed: int) -> Prepared:
        return Prepared(panel=gather(self.people, seed, called=people_called(self)))

    def size(self, prepared: Prepared) -> tuple[int, str]:
        return self.records, "records"

    async def execute(self, run: Run, prepared: Prepared) -> None:
        await run.play([roster(prepared.panel)])
        dealt = {
            name: [
                [*shares][index] for index in deal([*shares.values()], self.records, run.seed, name)
            ]
            for name, shares in self._label_shares().items()
        }
        labels = [{name: dealt[name][index] for name in dealt} for index in range(self.records)]
        subjects = await find_subjects(run, self.task, self.subjects, labels)
        turns = {key: itertools.count() for key in subjects}
        places = [next(turns[heading_of(record_labels)]) for record_labels in labels]
        pending, kept = list(range(self.records)), list[Written]()
        reason = f"No valid and distinct record in {TAKES} takes."
        for take in range(1, TAKES + 1):
            if run.problem or not pending:
                return
            assignments = []
            for index in pending:
                rng = seeded_random(run.seed, str(index), str(take))
                writer = _pick(prepared.people, index, take, rng)
                subject = _pick(subjects[heading_of(labels[index])], places[index], take, rng)
                assignments.append(
                    _Assignment(
                        str(index + 1), take, writer, labels[index], subject, rng.choice(_MANNERS)
                    )
                )
            run.expect(len(pending) if take > 1 else 0)
            await run.play(map(self._writing_unit, assignments))
            drafts = [draft for draft in run.events(Written) if draft.take == take]
            if not drafts and len(pending) >= TAKES:
                reason = "The model refused, or no reply fitted the fields. Simplify the task."
                break
            discarded = sift(self._unlabelled, kept, drafts)
            await run.play([record(f"sifting {take}", discarded)])
            lost = {discard.id for discard in discarded}
            kept += [draft for draft in drafts if draft.id not in lost]
            done = {draft.id for draft in kept}
            pending = [index for index in pending if str(index + 1) not in done]
        missed = [Missed(who="", what=f"record {index + 1}", reason=reason) for index in pending]
        await run.play([record("lacking", [] if run.problem else missed)])

    def _writing_unit(self, assignment: _Assignment) -> Unit:
        """Return the unit of work for one attempt at a record."""
        told = {**vars(assignment), "writer": (assignment.writer.id, assignment.writer.describe())}
        inputs = self.model_dump(mode="json", include={"task", "fields", "check_labels"}), told
        path = "record", assignment.id, f"take {assignment.take}"
        work = partial(self._write, assignment)
        return Unit(path, (inputs, list(self.fields)), work, steps=1, portable=True)

    async def _write(self, assignment: _Assignment, scope: Scope) -> None:
        """Have the writer fill in a record, check its labels, and record it with its embedding."""
        shape = self._unlabelled
        brief = _PROMPTS["brief"].format(task=self.task, shape=shapes.describe(shape))
        cue = [
            _PROMPTS["subject"].format(subject=assignment.subject) if assignment.subject else "",
            _PROMPTS["labels"].format(labels=shapes.format_value(assignment.labels))
            if assignment.labels
            else "",
            _PROMPTS["write"].format(manner=assignment.manner),
        ]
        reply_type, tokens = shapes.reply_type_of(shape), shapes.tokens_for(shape)
        try:
            reply = await Actor(
                await apply_interventions(scope, assignment.writer), brief
            ).answer_as(scope, "".join(cue), reply_type, tokens)
        except Unanswered:
            return
        written = shapes.record_of(reply) | assignment.labels
        text = shapes.free_text_of(shape, written) or shapes.format_value(written)
        (vector,) = (await scope.embed([text])).vectors
        doubted = [
            name
            for name, label in assignment.labels.items()
            if self.check_labels
            and await doubts_label(
                scope / "check" / name, name, self.fields[name].options, label, text
            )
        ]
        scope.emit(
            Written(
                id=assignment.id,
                take=assignment.take,
                author=assignment.writer.id,
                fields={name: written[name] for name in self.fields},
                vector=tuple(round(part, 4) for part in vector),
                doubted=tuple(doubted),
            )
        )


def _pick(choices: Sequence[Any], place: int, take: int, rng: random.Random) -> Any:
    """Return the choices in turn on the first attempt, and one at random on a later attempt."""
    return choices[place % len(choices)] if take == 1 else rng.choice(choices)
