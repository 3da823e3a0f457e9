"""The stages of every recipe: evaluate, build examples, train, and evaluate again."""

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
from townhall.learning.events import Contender, EvalStarted, ExamplesBuilt, Trained
from townhall.learning.examples import Example, Lesson, chat_lines, format_example
from townhall.learning.recipe import EvalContext, OpenProgressBar, Recipe, TrainingData
from townhall.learning.training import Training
from townhall.learning.tuned_model import TunedModel
from townhall.models.embedded import tuned
from townhall.models.embedded.catalogue import CATALOGUE

EXAMPLES, _WORK_FOLDER = "examples.jsonl", "training"
_FEWEST_HOSTED = 10
"""The fewest lines that OpenAI accepts in a file for fine-tuning."""


@dataclass(frozen=True)
class TrainingPipeline:
    """Takes a recipe through its stages, and records each one in the run."""

    recipe: Recipe
    run: Run
    progress: OpenProgressBar
    teacher: Model | None
    """The model whose attempts are learned from. If None, the tuned model makes its own."""

    async def export(self) -> None:
        """Build the examples and write them to a file, without training."""
        assert self.teacher
        with self._record_failure():
            await self._build_material(EvalContext(self.run, self.teacher, self.progress), 1, None)

    async def tune(self, untuned: TunedModel, *, plain: bool) -> None:
        """Evaluate the model, train it for each round, evaluate it again, and save it.

        With `plain`, a second copy is trained on the recipe's control examples, for comparison.
        """
        names: list[Contender] = ["tuned", "plain"] if plain else ["tuned"]
        models = dict.fromkeys(names, untuned)
        with self._record_failure():
            await self._evaluate("untuned", untuned)
            for round_ in range(1, self.recipe.rounds + 1):
                async with self._open_model(models["tuned"]) as context:
                    context = replace(context, model=self.teacher or context.model)
                    material = await self._build_material(context, round_, untuned.untuned.window)
                    await context.model.close()  # The trainer needs the memory.
                steps = self.recipe.steps_for(len(material.lessons))
                for contender, tuned_model in models.items():
                    lessons = material.plain if contender == "plain" else material.lessons
                    if lessons:
                        models[contender] = await self._train(
                            contender, tuned_model, lessons, steps, round_
                        )
            if models["tuned"].adapter:
                for contender, tuned_model in models.items():
                    await self._evaluate(contender, tuned_model)
                models["tuned"].publish(self._folder)
            for file in self._folder.glob(f"{_WORK_FOLDER}/*/{tuned.WEIGHTS}"):
                file.unlink()

    @property
    def _folder(self) -> Path:
        return self.run.context.folder

    @contextlib.contextmanager
    def _record_failure(self) -> Iterator[None]:
        try:
            yield
        except CallFailed as failure:
            self.run.mark_incomplete(str(failure))

    def _stop_if_incomplete(self) -> None:
        """Stop after an incomplete stage, since a model trained on it would be discarded."""
        if self.run.problem:
            raise CallFailed(self.run.problem)

    @contextlib.asynccontextmanager
    async def _open_model(self, tuned_model: TunedModel) -> AsyncIterator[EvalContext]:
        run_context = self.run.context
        surprises = functools.partial(tuned_model.surprises, run_context, self.progress)
        async with contextlib.AsyncExitStack() as stack:
            model = run_context.model(tuned_model.model)
            stack.push_async_callback(model.close)
            yield EvalContext(self.run, model, self.progress, surprises)

    async def _evaluate(self, contender: Contender, tuned_model: TunedModel) -> None:
        await self.run.play([record("sitting", [EvalStarted(contender=contender)])])

        def progress(steps: int, noun: str) -> contextlib.AbstractContextManager[Bar]:
            return self.progress(steps, f"held-out {noun} ({contender})")

        async with self._open_model(tuned_model) as context:
            with self.run.section(context.model, self.run.seed):
                await self.recipe.examine(replace(context, progress=progress), contender)
        self._stop_if_incomplete()

    async def _build_material(
        self, context: EvalContext, round_: int, window: int | None
    ) -> TrainingData:
        await self.run.play([record("sitting", [EvalStarted(contender=None)])])
        material = await self.recipe.material(context, round_)
        self._stop_if_incomplete()
        total = sum(map(len, material.lessons))
        lessons, plain = (
            _drop_too_long(group, window) for group in (material.lessons, material.plain)
        )
        account = material.account
        kept = sum(map(len, lessons))
        if kept < total:
            account += f" Left out as too long for the model: {count(total - kept, 'example')}."
        lines = list(chat_lines(lessons, self.run.seed))
        if window is None and 0 < len(lines) < _FEWEST_HOSTED:
            account += f" They make {count(len(lines), 'line')}, and OpenAI needs {_FEWEST_HOSTED}."
        await self.run.play(
            [record("taught", [ExamplesBuilt(round=round_, examples=kept, account=account)])]
        )
        save_file(self._folder / EXAMPLES, "".join(lines), "Or use another --out.")
        return TrainingData(lessons, account, plain)

    async def _train(
        self,
        contender: Contender,
        tuned_model: TunedModel,
        lessons: Sequence[Lesson],
        steps: int,
        round_: int,
    ) -> TunedModel:
        training = Training(
            lessons=[[format_example(example) for example in lesson] for lesson in lessons],
            steps=steps,
            batch=self.recipe.batch,
            rate=self.recipe.rate,
            seed=self.run.seed,
            start=tuned_model.name,
            home=self._folder / _WORK_FOLDER,
        )
        log = training.read_finished_log()
        if not log:
            trainer = tuned_model.trainer(self.run.context, self.run.seed)
            with self.progress(steps, f"training steps ({contender})") as bar:
                log = await training.train(
                    trainer,
                    CATALOGUE[tuned_model.base].repo,
                    bar,
                    lambda: self.run.context.mode != "live",
                )
        trained = Trained(contender=contender, round=round_, **asdict(log))
        await self.run.play([record("trained", [trained])])
        return replace(tuned_model, adapter=training.adapter)


def _drop_too_long(lessons: Sequence[Lesson], window: int | None) -> list[Lesson]:
    """Leave out the examples that do not fit the model's context window."""

    def fits(example: Example) -> bool:
        reply = Message("assistant", example.text)
        return not window or estimate_tokens([*example.request.messages, reply]) <= window

    return [kept for lesson in lessons if (kept := list(filter(fits, lesson)))]
