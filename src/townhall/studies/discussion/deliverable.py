"""What a meeting makes once it has talked: several distinct proposals, or one agreed document."""

from collections.abc import Sequence
from typing import Annotated, Self

from pydantic import Field, model_validator

from townhall.agents import Actor
from townhall.analysis.variety import SAME_MEANING, duplicates
from townhall.core.data import Data, Filled, Line, Paragraphs, mistake
from townhall.core.errors import Unanswered
from townhall.core.events.common import Missed
from townhall.core.prompts import load_prompts
from townhall.core.scope import Scope
from townhall.core.text import one_line
from townhall.engine.study import Who
from townhall.models.asking import both_ways
from townhall.records import shapes
from townhall.records.events import Discarded, Written
from townhall.records.shapes import Record, Shape
from townhall.studies.discussion.events import Reviewed
from townhall.studies.discussion.group import MODERATOR, Gathering
from townhall.trials.events import Offered
from townhall.trials.settings import Asking
from townhall.trials.trial import Trial

_PROMPTS = load_prompts(__package__, "deliverable")
_LENSES = list(load_prompts(__package__, "lenses").values())
_ALIKE = 0.75, 0.82, SAME_MEANING
"""The cosine from which a proposal repeats another, take by take. Embedding models differ in how
close they put texts on one topic, so the last take is held only to what all of them agree on."""


class Testing(Asking):
    people: Who | None = None
    """Without it, the meeting's own."""


class Deliverable(Data):
    name: Annotated[Line, Filled] = "document"
    """What one is called, such as "idea" or "policy"."""
    about: Paragraphs = ""
    fields: Shape
    count: Annotated[int, Field(ge=2, le=200)] | None = None
    """How many to propose and rank. Without it, one is drafted and voted on."""
    test: Testing | None = None
    revisions: Annotated[int, Field(ge=0, le=20)] = 1
    """How often a draft is rewritten for those who vote against it."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.test and not self.count:
            raise mistake("a test compares several. Say how many to make, with `count`.", "test")
        if self.count and self.revisions != 1:
            raise mistake("only a single document is revised. Remove it, or `count`.", "revisions")
        if self.test and self.count:
            if self.test.design in ("price", "conjoint"):
                raise mistake("the design is monadic, paired or maxdiff.", "test", "design")
            self.test.check_asking(self.test.design or "monadic", self.count, "test")
        return self

    def _text(self, record: Record) -> str:
        """Give it as a reader would see it: plain text stands without the names of its fields."""
        return "\n".join(
            record[name] if slot.is_prose and not slot.many else shapes.spelt({name: record[name]})
            for name, slot in self.fields.items()
            if record[name] is not None
        )

    def _title(self, record: Record) -> str:
        texts = (shapes.prose({name: slot}, record) for name, slot in self.fields.items())
        first = one_line(next(filter(None, texts), ""))
        return first if len(first) <= 60 else f"{first[:59].rstrip()}…"

    def _trial(self, topic: str, proposals: Sequence[Written]) -> Trial:
        test = self.test or Testing(reasons=0)
        design = test.design or "monadic"
        aim = ""
        if test.people is None:  # A panel sees only what the public would.
            aim = _PROMPTS["aim"].format(topic=topic)
            if not test.question and design == "monadic":
                good, again = (_PROMPTS[it].format(what=self.name) for it in ("good", "good_again"))
                test = test.model_copy(update={"question": good, "reworded": again})
        if design == "maxdiff" and len(proposals) < max(3, test.shown or 0):
            design = "paired"  # Too few were distinct.
        offered = [Offered(id=it.id, text=self._text(it.fields)) for it in proposals]
        return test._trial(design, offered, product=aim)

    async def _make(self, scope: Scope, topic: str, met: Gathering) -> None:
        await (self._propose(scope, topic, met.actors) if self.count else self._agree(scope, met))

    async def _fill(self, scope: Scope, actor: Actor, prompt: str) -> Record:
        about, shape = f"{self.about} " if self.about else "", shapes.describe(self.fields)
        cue = _PROMPTS[prompt].format(what=self.name, about=about, shape=shape)
        form, tokens = shapes.form_of(self.fields), shapes.tokens_for(self.fields)
        return shapes.record_of(
            await actor.answer_as(scope, cue, form, tokens, 0.7 if self.count else 0.2)
        )

    async def _propose(self, scope: Scope, topic: str, actors: Sequence[Actor]) -> None:
        """People write in turn, unseen by the others, since a model copies what it has seen."""
        lenses = (scope / "lenses").random().sample(_LENSES, len(_LENSES))
        texts, vectors, ids = list[str](), list[tuple[float, ...]](), list[str]()
        for number in range(self.count or 0):
            actor, reason = actors[number % len(actors)], "Each try was too like an earlier one."
            for take, alike in enumerate(_ALIKE, 1):
                at = scope / f"proposal {number + 1}" / f"take {take}"
                lens = lenses[(number + number // len(lenses) + 3 * (take - 1)) % len(lenses)]
                unlike = _PROMPTS["unlike"].format(others="; ".join(ids[-20:])) * (take > 1)
                cue = _PROMPTS["muse"].format(
                    name=actor.name, what=self.name, topic=topic, lens=lens, unlike=unlike
                )
                try:
                    # Held to a schema from the start, a small model gives the dullest answer.
                    await actor.think(at / "thought", cue)
                    fields = await self._fill(at, actor, "propose")
                except Unanswered as silence:
                    reason = str(silence)
                    break
                text = self._text(fields) or self.name
                (vector,) = (await at.embed([text])).vectors
                id_ = self._title(fields) or f"{self.name} {number + 1}"
                # One with the title of another is no new idea, whatever its description says.
                renamed = id_.casefold() in map(str.casefold, ids)
                repeats = duplicates([*texts, text], [*vectors, vector], alike, settled=len(texts))
                if repeats or (renamed and take < len(_ALIKE)):
                    scope.emit(Discarded(id=f"#{number + 1}", take=take, reason="duplicate"))
                    continue
                texts, vectors, reason = [*texts, text], [*vectors, vector], ""
                ids.append(f"{id_} ({number + 1})" if renamed else id_)
                scope.emit(Written(id=ids[-1], fields=fields, author=actor.name, take=take))
                break
            if reason:
                scope.emit(Missed(who=actor.name, what=f"proposal {number + 1}", reason=reason))

    async def _agree(self, scope: Scope, met: Gathering) -> None:
        objections, last = "", None
        for take in range(1, self.revisions + 2):
            at = scope / f"draft {take}"
            try:
                if objections:
                    cue = _PROMPTS["ponder"].format(objections=objections)
                    await met.moderator.think(at / "thought", cue)
                fields = await self._fill(at, met.moderator, "revise" if objections else "draft")
            except Unanswered as silence:
                scope.emit(Missed(who=MODERATOR, what=f"draft {take}", reason=str(silence)))
                return
            if fields == last:
                return
            last = fields
            scope.emit(Written(id=self.name, fields=fields, author=MODERATOR, take=take))
            parts = (
                f"{k.replace('_', ' ').capitalize()}: {shapes.spelt(v)}" for k, v in fields.items()
            )
            text = one_line(" ".join(f"{part.rstrip('.')}." for part in parts))
            text = _PROMPTS["read_out"].format(what=self.name, text=text)
            met.room.broadcast(text, speaker=MODERATOR)
            met.moderator.remember_exchange(_PROMPTS["asked"], text)
            # All make up their minds before any is heard, so that nobody follows the first.
            reviews = [it for actor in met.actors if (it := await _review(at, actor, take))]
            for review in reviews:
                met.room.broadcast(review.remark, speaker=review.reviewer, role="participant")
            met.room.time += 1
            against = [it for it in reviews if it.side < 0]
            if not (objections := "\n".join(f"{it.reviewer}: {it.remark}" for it in against)):
                return


async def _review(scope: Scope, actor: Actor, take: int) -> Reviewed | None:
    """The vote is read from their words alone. With the whole meeting in view, a small model
    votes against what it has just said that it accepts.
    """
    scope, options = scope / actor.name, (_PROMPTS["yes"], _PROMPTS["no"])
    clerk = Actor(actor.person, _PROMPTS["minutes"])
    try:
        remark = await actor.act(scope / "remark", _PROMPTS["react"].format(name=actor.name))
        cue = _PROMPTS["accepts"].format(name=actor.name, remark=remark)
        choice = await both_ways(scope, options, lambda at, shown: clerk.choose(at, cue, shown))
    except Unanswered as silence:
        scope.emit(Missed(who=actor.name, what=f"vote on draft {take}", reason=str(silence)))
        return None
    review = Reviewed(
        reviewer=actor.name, take=take, support=choice.probabilities[0], remark=remark
    )
    scope.emit(review)
    return review
