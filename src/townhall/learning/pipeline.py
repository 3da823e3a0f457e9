"""The course of every recipe: measure, build examples, train, and measure again."""

import contextlib
import functools
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from townhall.core.console import Bar
from townhall.core.errors import CallFailed
from townhall.core.model import Message, Model, estimate_tokens
from townhall.core.text import count
from townhall.core.written import save_file
from townhall.journal import Run, record
from townhall.learning.events import Contender, EvalStarted, Taught, Trained
from townhall.learning.examples import Example, Lesson, chat_lines, worded
from townhall.learning.recipe import EvalContext, Material, Progress, Recipe
from townhall.learning.training import Training
from townhall.learning.tuned_model import TunedModel
from townhall.models.embedded import tuned
from townhall.models.embedded.catalogue import CATALOGUE

EXAMPLES, _WORK = "examples.jsonl", "training"
_FEWEST_HOSTED = 10


@dataclass(frozen=True)
class TrainingPipeline:
    recipe: Recipe
    run: Run
    progress: Progress
    teacher: Model | None
    """Makes the attempts that are learned from, if the pupil is not to."""

    async def export(self) -> None:
        assert self.teacher
        with self._halting():
            await self._material(EvalContext(self.run, self.teacher, self.progress), 1, None)

    async def tune(self, untuned: TunedModel, *, plain: bool) -> None:
        names: list[Contender] = ["tuned", "plain"] if plain else ["tuned"]
        pupils = dict.fromkeys(names, untuned)
        with self._halting():
            await self._examine("untuned", untuned)
            for round_ in range(1, self.recipe.rounds + 1):
                async with self._seat(pupils["tuned"]) as seat:
                    seat = replace(seat, model=self.teacher or seat.model)
                    material = await self._material(seat, round_, untuned.untuned.window)
                    await seat.model.close()  # The trainer needs the memory.
                steps = self.recipe.steps_for(len(material.lessons))
                for contender, pupil in pupils.items():
                    lessons = material.plain if contender == "plain" else material.lessons
                    if lessons:
                        pupils[contender] = await self._train(
                            contender, pupil, lessons, steps, round_
                        )
            if pupils["tuned"].adapter:
                for contender, pupil in pupils.items():
                    await self._examine(contender, pupil)
                pupils["tuned"].publish(self._folder)
            for file in self._folder.glob(f"{_WORK}/*/{tuned.WEIGHTS}"):
                file.unlink()

    @property
    def _folder(self) -> Path:
        return self.run.context.folder

    @contextlib.contextmanager
    def _halting(self) -> Iterator[None]:
        try:
            yield
        except CallFailed as failure:
            self.run.problem = str(failure)

    def _must_be_whole(self) -> None:
        """To go on from a part of a stage would train a model that the next run discards."""
        if self.run.problem:
            raise CallFailed(self.run.problem)

    @contextlib.asynccontextmanager
    async def _seat(self, pupil: TunedModel) -> AsyncIterator[EvalContext]:
        venue = self.run.context
        surprises = functools.partial(pupil.surprises, venue, self.progress)
        async with contextlib.AsyncExitStack() as stack:
            stack.push_async_callback((model := venue.model(pupil.model)).close)
            yield EvalContext(self.run, model, self.progress, surprises)

    async def _examine(self, contender: Contender, pupil: TunedModel) -> None:
        await self.run.play([record("sitting", [EvalStarted(contender=contender)])])

        def progress(steps: int, noun: str) -> contextlib.AbstractContextManager[Bar]:
            return self.progress(steps, f"held-out {noun} ({contender})")

        async with self._seat(pupil) as seat:
            with self.run.section(seat.model, self.run.seed):
                await self.recipe.examine(replace(seat, progress=progress), contender)
        self._must_be_whole()

    async def _material(self, seat: EvalContext, round_: int, window: int | None) -> Material:
        await self.run.play([record("sitting", [EvalStarted(contender=None)])])
        material = await self.recipe.material(seat, round_)
        self._must_be_whole()
        whole = sum(map(len, material.lessons))
        lessons, plain = (_fitting(it, window) for it in (material.lessons, material.plain))
        account, kept = material.account, sum(map(len, lessons))
        if kept < whole:
            account += f" Left out as too long for the model: {count(whole - kept, 'example')}."
        lines = list(chat_lines(lessons, self.run.seed))
        if window is None and 0 < len(lines) < _FEWEST_HOSTED:
            account += f" They make {count(len(lines), 'line')}, and OpenAI needs {_FEWEST_HOSTED}."
        await self.run.play(
            [record("taught", [Taught(round=round_, examples=kept, account=account)])]
        )
        save_file(self._folder / EXAMPLES, "".join(lines), "Or use another --out.")
        return Material(lessons, account, plain)

    async def _train(
        self,
        contender: Contender,
        pupil: TunedModel,
        lessons: Sequence[Lesson],
        steps: int,
        round_: int,
    ) -> TunedModel:
        training = Training(
            lessons=[[worded(example) for example in lesson] for lesson in lessons],
            steps=steps,
            batch=self.recipe.batch,
            rate=self.recipe.rate,
            seed=self.run.seed,
            start=pupil.name,
            home=self._folder / _WORK,
        )
        if not (log := training.finished()):
            trainer = pupil.trainer(self.run.context, self.run.seed)
            with self.progress(steps, f"training steps ({contender})") as bar:
                log = await training.carry_out(
                    trainer,
                    CATALOGUE[pupil.base].repo,
                    bar,
                    lambda: self.run.context.mode != "live",
                )
        trained = Trained(contender=contender, round=round_, **asdict(log))
        await self.run.play([record("trained", [trained])])
        return replace(pupil, adapter=training.adapter)


def _fitting(lessons: Sequence[Lesson], window: int | None) -> list[Lesson]:
    def fits(example: Example) -> bool:
        reply = Message("assistant", example.text)
        return not window or estimate_tokens([*example.request.messages, reply]) <= window

    return [kept for lesson in lessons if (kept := list(filter(fits, lesson)))]
