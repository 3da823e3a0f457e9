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
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError, model_validator

from townhall.agents import Actor
from townhall.analysis.variety import duplicates, words_of
from townhall.core.data import Filled, Line, Paragraphs, listed, mistake
from townhall.core.errors import Unanswered
from townhall.core.events import Discarded, Listed, Missed, Written
from townhall.core.model import LABELS, Message, Request, listing
from townhall.core.prompts import load_prompts
from townhall.core.scope import Scope, seeded
from townhall.core.text import name_key, nearest
from townhall.journal import Run, Unit, record
from townhall.models.asking import ask_choice, ask_typed
from townhall.people import Panel, Person, gather
from townhall.people.population import Shares
from townhall.people.shares import deal, headcount, read_shares
from townhall.studies import shapes
from townhall.studies.questions import Names
from townhall.studies.shapes import Record, Shape, Slot
from townhall.studies.study import Study, roster

_PROMPTS = load_prompts(__package__, "dataset")
_MANNERS = list(load_prompts(__package__, "voices").values())
MOST_RECORDS = 20_000
TAKES = 6
_CHECKED_TAKES = 2
"""After these, a record whose label is doubted is kept and marked: the judge may be at fault."""
_DOUBT = 0.1
"""A label is doubted if the judge gives it less than this part of the likeliest label's odds."""
_FEWEST_WORDS = 5
"""With less text than this, such as a city, a record is a copy only if all of it is the same."""
_SUBJECTS = 8, 40
EVEN = "even"


def _even(given: Any) -> Any:
    given = listed(given)
    given = dict.fromkeys(given, EVEN) if isinstance(given, list | tuple) else given
    if not isinstance(given, Mapping):
        return given
    return {key: None if str(it).lower() == EVEN else it for key, it in given.items()}


@dataclass(frozen=True)
class _Order:
    """All that one try at a record is told."""

    id: str
    take: int
    writer: Person
    labels: Record
    subject: str
    manner: str


class Dataset(Study):
    kind: Literal["dataset"] = "dataset"
    task: Annotated[Paragraphs, Filled]
    """What one record is, such as "A review of a grocery delivery app"."""
    fields: Shape
    records: Annotated[int, Field(ge=1, le=MOST_RECORDS)]
    quotas: Annotated[dict[Line, Shares | None], BeforeValidator(_even)] = Field(
        default_factory=dict
    )
    """The fields that are labels, each with its values' shares, or None for equal ones."""
    subjects: Names = ()
    """What records are about, in turn. Without it, the model lists some."""
    check_labels: bool = True
    """Whether each text is read back, to see that it bears its labels out."""

    if TYPE_CHECKING:  # The constructor takes looser values than the fields hold.

        def __init__(self, **fields: Any) -> None: ...

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not shapes.has_prose(self._unlabelled):
            raise mistake("add a field of free text, with no quota, for people to write.", "fields")
        self._shares()
        return self

    @property
    def _unlabelled(self) -> dict[str, Slot]:
        labels = set(map(name_key, self.quotas))
        return {name: slot for name, slot in self.fields.items() if name_key(name) not in labels}

    def _shares(self) -> dict[str, dict[Any, Fraction]]:
        """Give each label's values, as its field would hold them, with their shares."""
        names, shares = {name_key(name): name for name in self.fields}, {}
        for key, quota in self.quotas.items():
            if (name := names.get(name_key(key))) is None:
                raise mistake(f"{key!r} is no field. {nearest(key, self.fields)}", "quotas", key)
            if (total := quota and headcount(quota)) not in (None, 100, self.records):
                message = f"the quotas for {key} add up to {total}, not to {self.records} records."
                raise mistake(f"{message} Mend them, or write shares like 60%.", "quotas", key)
            try:
                shares[name] = _label_shares(self.fields[name], quota)
            except ValueError as error:
                raise mistake(f"{key}: {error}", "quotas", key) from None
        return shares

    def _panel(self, seed: int) -> Panel:
        return gather(self.people, seed)

    def steps(self, panel: Panel) -> tuple[int, str]:
        return self.records, "records"

    async def _play(self, run: Run, panel: Panel) -> None:
        await run.play([roster(panel)])
        dealt = {
            name: [[*shares][at] for at in deal([*shares.values()], self.records, run.seed, name)]
            for name, shares in self._shares().items()
        }
        labels = [{name: dealt[name][at] for name in dealt} for at in range(self.records)]
        subjects = await self._subjects(run, labels)
        turns = {key: itertools.count() for key in subjects}
        places = [next(turns[_heading(own)]) for own in labels]
        wanted, kept = list(range(self.records)), list[Written]()
        reason = f"No valid and distinct record in {TAKES} takes."
        for take in range(1, TAKES + 1):
            if run.problem or not wanted:
                return
            orders = []
            for at in wanted:
                rng, among = seeded(run.seed, str(at), str(take)), subjects[_heading(labels[at])]
                writer, subject = (
                    _pick(panel.people, at, take, rng),
                    _pick(among, places[at], take, rng),
                )
                orders.append(
                    _Order(str(at + 1), take, writer, labels[at], subject, rng.choice(_MANNERS))
                )
            run.expect(len(wanted) * (take > 1))
            await run.play(map(self._writing, orders))
            drafts = [it for it in run.events(Written) if it.take == take]
            if not drafts and len(wanted) >= TAKES:
                reason = "The model refused, or no reply fitted the fields. Simplify the task."
                break
            discarded = self._sift(kept, drafts)
            await run.play([record(f"sifting {take}", discarded)])
            lost = {it.id for it in discarded}
            kept += [it for it in drafts if it.id not in lost]
            done = {it.id for it in kept}
            wanted = [at for at in wanted if str(at + 1) not in done]
        missed = [Missed(who="", what=f"record {at + 1}", reason=reason) for at in wanted]
        await run.play([record("lacking", [] if run.problem else missed)])

    async def _subjects(self, run: Run, labels: Sequence[Record]) -> dict[str, Sequence[str]]:
        """Give subjects for each value of the first label, so that the two do not clash."""
        headings = list(dict.fromkeys(map(_heading, labels)))
        if self.subjects:
            return dict.fromkeys(headings, self.subjects)
        # Two sizes only, so that asking for a few more records seldom changes the list.
        number = _SUBJECTS[self.records > 10 * _SUBJECTS[0] * len(headings)]
        run.expect(len(headings))
        await run.play(
            Unit(
                ("subjects", it),
                (self.task, number, sorted(headings)),
                partial(self._list, it, sorted(set(headings) - {it}), number),
                steps=1,
            )
            for it in headings
        )
        found = {it.label: it.subjects for it in run.events(Listed)}
        return {heading: found.get(heading) or [""] for heading in headings}

    async def _list(self, heading: str, others: Sequence[str], number: int, scope: Scope) -> None:
        shape = {"subjects": Slot(many=(min(number, 5), number), words=4)}
        label = _PROMPTS["such"].format(label=heading) if heading else ""
        if others:
            named = ", ".join(other.partition(": ")[2] for other in others[: _SUBJECTS[0]])
            label += _PROMPTS["not_such"].format(others=named)
        asked = _PROMPTS["subjects"].format(task=self.task, label=label, number=number)
        messages = Message("system", _PROMPTS["lister"]), Message("user", asked)
        request = Request(messages=messages, max_tokens=shapes.tokens_for(shape))
        try:
            found = shapes.record_of(await ask_typed(scope, request, shapes.form_of(shape)))
        except Unanswered:
            found = {"subjects": ()}  # Writers and manners still vary the records.
        scope.emit(Listed(label=heading, subjects=tuple(dict.fromkeys(found["subjects"]))))

    def _writing(self, order: _Order) -> Unit:
        told = {**vars(order), "writer": (order.writer.id, order.writer.describe())}
        inputs = self.model_dump(mode="json", include={"task", "fields", "check_labels"}), told
        path = "record", order.id, f"take {order.take}"
        return Unit(path, (inputs, list(self.fields)), partial(self._write, order), steps=1)

    async def _write(self, order: _Order, scope: Scope) -> None:
        shape = self._unlabelled
        brief = _PROMPTS["brief"].format(task=self.task, shape=shapes.describe(shape))
        cue = [
            _PROMPTS["subject"].format(subject=order.subject) if order.subject else "",
            _PROMPTS["labels"].format(labels=shapes.spelt(order.labels)) if order.labels else "",
            _PROMPTS["write"].format(manner=order.manner),
        ]
        form, tokens = shapes.form_of(shape), shapes.tokens_for(shape)
        try:
            reply = await Actor(order.writer, brief).fill(scope, "".join(cue), form, tokens)
        except Unanswered:
            return
        written = shapes.record_of(reply) | order.labels
        text = shapes.prose(shape, written) or shapes.spelt(written)
        (vector,) = (await scope.embed([text])).vectors
        doubted = [
            name
            for name, label in order.labels.items()
            if self.check_labels and await self._doubts(scope / "check" / name, name, label, text)
        ]
        scope.emit(
            Written(
                id=order.id,
                take=order.take,
                author=order.writer.id,
                fields={name: written[name] for name in self.fields},
                vector=tuple(round(part, 4) for part in vector),
                doubted=tuple(doubted),
            )
        )

    async def _doubts(self, scope: Scope, name: str, label: Any, text: str) -> bool:
        """Have the text labelled blind. A doubt must stand in the reverse order too."""
        options = self.fields[name].options
        if not 1 < len(options) <= len(LABELS):
            return False
        for at, shown in ((scope, options), (scope / "reversed", options[::-1])):
            # The options come before the text, so that a server reads them once.
            asked = _PROMPTS["check"].format(name=name, listed=listing("", shown), text=text)
            messages = Message("system", _PROMPTS["judge"]), Message("user", asked)
            try:
                odds = (
                    await ask_choice(at, Request(messages=messages, options=shown))
                ).probabilities
            except Unanswered:
                return False
            if odds[shown.index(str(label))] >= _DOUBT * max(odds):
                return False
        return True

    def _sift(self, kept: Sequence[Written], drafts: Sequence[Written]) -> list[Discarded]:
        wrong = [it for it in drafts if it.doubted and it.take <= _CHECKED_TAKES]
        rest = [*kept, *(it for it in drafts if not it.doubted or it.take > _CHECKED_TAKES)]
        shape, copies, seen, wordy = self._unlabelled, [], set(), []
        for it in rest:
            if len(words_of(text := shapes.prose(shape, it.fields))) >= _FEWEST_WORDS:
                wordy.append((it, text))
            elif (whole := shapes.spelt([it.fields[name] for name in shape]).casefold()) in seen:
                copies.append(it)
            else:
                seen.add(whole)
        if wordy:
            found = duplicates([text for _, text in wordy], [it.vector for it, _ in wordy])
            copies += [wordy[at][0] for at in found]
        return [
            *(Discarded(id=it.id, take=it.take, reason="label") for it in wrong),
            *(Discarded(id=it.id, take=it.take, reason="duplicate") for it in copies),
        ]


def _label_shares(slot: Slot, quota: Mapping[str, str] | None) -> dict[Any, Fraction]:
    """Share what a quota leaves over among the values that it does not name."""
    if slot.fields or slot.many:
        raise ValueError("only a field with a single value can have a quota.")
    values: Sequence[Any] = (True, False) if slot.kind == "boolean" else slot.choices
    if slot.kind == "integer" and slot.min is not None and slot.max is not None:
        values = range(int(slot.min), int(slot.max) + 1) if slot.max - slot.min < 250 else ()
    adapter, spellings = (
        TypeAdapter[Any](slot.annotation()),
        {name_key(str(o)): o for o in slot.choices},
    )
    shares: dict[Any, Fraction] = {}
    for given, share in read_shares(quota or {}).items():
        try:
            value = adapter.validate_python(spellings.get(name_key(given), given))
        except ValidationError:
            hint = nearest(given, map(shapes.spelt, values)) if values else "Check its type."
            raise ValueError(f"{given!r} does not fit the field. {hint}") from None
        shares[adapter.dump_python(value, mode="json")] = share
    if left := 1 - sum(shares.values(), Fraction()):
        if not (others := [value for value in values if value not in shares]):
            raise ValueError("give values with shares that add up to 100%.")
        shares |= dict.fromkeys(others, left / len(others))
    return {value: share for value, share in shares.items() if share}


def _heading(labels: Record) -> str:
    return shapes.spelt(dict(itertools.islice(labels.items(), 1)))


def _pick(among: Sequence[Any], place: int, take: int, rng: random.Random) -> Any:
    """Take each in turn, and any at random for a second try."""
    return among[place % len(among)] if take == 1 else rng.choice(among)
