"""An experiment: compare ads, concepts, prices or products."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from townhall.core.data import Filled, Line, Names, Paragraphs, mistake
from townhall.core.keywords import OneOrMore, PathInput, SettingsInput, TextInput
from townhall.engine.interventions import Directed
from townhall.engine.study import PeopleInput, Prepared, check_by, roster
from townhall.engine.ties import people_called
from townhall.journal import Run, Unit
from townhall.memory.images import read_image
from townhall.people import gather
from townhall.studies.experiment.history import PastTest, PastTests, read_history
from townhall.studies.experiment.images import check_sight
from townhall.studies.experiment.learning import learn
from townhall.trials.events import Design, Offered
from townhall.trials.prices import Price, Prices, amount_in
from townhall.trials.settings import Levels, Stimuli, TrialSettings
from townhall.trials.trial import Trial


@dataclass(frozen=True, kw_only=True)
class PreparedExperiment(Prepared):
    """The people, what they are shown, and the past tests to learn from."""

    trial: Trial
    past: list[PastTest] = field(default_factory=list)

    def traits(self) -> list[str]:
        images = ["the images"] if self.trial.images else []
        past_tests = ["the past tests' texts"] if self.past else []
        return [*super().traits(), *images, *past_tests]

    def identity(self) -> object:
        return super().identity(), self.trial.identity(), self.past


class Experiment(TrialSettings, Directed[PreparedExperiment]):
    """A study that compares ads, concepts, prices or products by how people respond to them."""

    kind: Literal["experiment"] = "experiment"
    """Marks a study file as an experiment."""
    stimuli: Stimuli = ()
    """The things to compare, each a text or an image. Write a list, or give each an id."""
    product: Paragraphs = ""
    """A description of what is for sale. People are told it before each task."""
    prices: Annotated[Prices, Field(max_length=30)] = ()
    """The prices to compare, such as `[$4.99, $6.99]`."""
    cost: Price | None = None
    """The cost of one unit. With it, the best price makes the most profit instead of revenue."""
    stated: bool = False
    """Whether people name the most that they would pay, instead of being offered each price."""
    attributes: Annotated[dict[Annotated[Line, Filled], Levels], Field(max_length=12)] = Field(
        default_factory=dict
    )
    """For conjoint analysis, each attribute of the product with its levels."""
    history: PastTests | None = None
    """A table of past tests with their real results, which the forecast learns from."""
    by: Names = ()
    """Traits to break the results down by. Without it, every trait that makes a few groups."""
    check_sight: bool = True
    """Whether a model must name a few colours before it is shown images."""

    has_speech: ClassVar[bool] = False

    if TYPE_CHECKING:  # The keywords take looser values than the fields hold.

        def __init__(
            self,
            *,
            people: PeopleInput,
            title: str | None = None,
            stimuli: Sequence[str | SettingsInput] | Mapping[str, Any] | None = None,
            product: str | None = None,
            prices: Sequence[TextInput] | None = None,
            cost: TextInput | None = None,
            stated: bool | None = None,
            attributes: Mapping[str, Sequence[TextInput]] | None = None,
            design: Design | None = None,
            question: str | None = None,
            reworded: str | None = None,
            options: Sequence[TextInput] | None = None,
            best: TextInput | None = None,
            tasks: int | None = None,
            shown: int | None = None,
            reasons: int | None = None,
            history: PathInput | SettingsInput | None = None,
            by: OneOrMore[str] | None = None,
            check_sight: bool | None = None,
            interventions: OneOrMore[SettingsInput] | None = None,
            kind: Literal["experiment"] | None = None,
        ) -> None: ...

    @property
    def _design(self) -> Design:
        """The `design` setting, or its default."""
        if self.design:
            return self.design
        if self.prices:
            return "price"
        return "conjoint" if self.attributes else "monadic"

    def _amount_of(self, price: str) -> float:
        """Read a price. The other prices settle one like `1.290 €`, which has two readings."""
        return amount_in(price, beside=self.prices)

    @model_validator(mode="after")
    def _check(self) -> Self:
        design = self._design
        needed = {"price": "prices", "conjoint": "attributes"}.get(design, "stimuli")
        if len(getattr(self, needed)) < 2:
            raise mistake(f"a {design} experiment compares two or more `{needed}`.", needed)
        unused = {"stimuli", "prices", "attributes"} - {needed}
        unused |= {"cost", "stated"} if design != "price" else set()
        unused |= {"history"} if design not in ("monadic", "paired") else set()
        for name in sorted(unused):
            if getattr(self, name):
                raise mistake(f"a {design} experiment has no use for `{name}`. Remove it.", name)
        if design == "price" and not self.product:
            raise mistake("say what is for sale, with `product`.", "prices")
        if self.cost and self._amount_of(self.cost) >= max(map(self._amount_of, self.prices)):
            raise mistake("no price is above the cost, so none makes a profit.", "cost")
        for name, levels in self.attributes.items():
            if len(levels) < 2:
                raise mistake(f"{name} needs two or more levels.", "attributes", name)
        if self.history and not all(stimulus.text for stimulus in self.stimuli):
            raise mistake("past tests are learned from as text. Give each stimulus one.", "history")
        self.check_asking(design, len(self.stimuli))
        return self

    @property
    def shows_images(self) -> bool:
        return any(stimulus.image for stimulus in self.stimuli)

    def prepare(self, seed: int) -> PreparedExperiment:
        panel = gather(self.people, seed, called=people_called(self))
        check_by(self.by, panel)
        panel.notes.extend(self.read_scale(panel))
        images = {
            stimulus.id: read_image(stimulus.image) for stimulus in self.stimuli if stimulus.image
        }
        offered = [
            *(
                Offered(
                    id=stimulus.id,
                    text=stimulus.text,
                    image=images[stimulus.id].url if stimulus.image else "",
                )
                for stimulus in self.stimuli
            ),
            *(
                Offered(id=price, text=price, price=self._amount_of(price))
                for price in sorted(self.prices, key=self._amount_of)
            ),
            *(
                Offered(id=f"{name}: {level}", text=level, attribute=name)
                for name, levels in self.attributes.items()
                for level in levels
            ),
        ]
        cost = self._amount_of(self.cost) if self.cost else 0.0
        trial = self.make_trial(
            self._design,
            offered,
            product=self.product,
            cost=cost,
            stated=self.stated,
            images=images,
            is_directed=True,
        )
        past = read_history(self.history, panel.notes) if self.history else []
        return PreparedExperiment(panel=panel, trial=trial, past=past)

    def size(self, prepared: PreparedExperiment) -> tuple[int, str]:
        return prepared.trial.steps(len(prepared.people)), "steps"

    async def execute(self, run: Run, prepared: PreparedExperiment) -> None:
        needs_check = self.shows_images and self.check_sight
        checks = [Unit(("sight",), None, check_sight)] if needs_check else []
        await run.play([roster(prepared.panel), *checks])
        trial = await prepared.trial.play(run, prepared.people)
        if self.history and not run.problem:
            await learn(run, trial, prepared.past, prepared.people, self.history.replay)
