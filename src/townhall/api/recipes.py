"""Make a recipe for learning out of its name and what a user has."""

import contextlib
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, SkipValidation, model_validator

from townhall.api.backtesting import backtest_fields, plan
from townhall.api.blocking import block_on
from townhall.api.origins import restored
from townhall.api.settings import Settings
from townhall.api.wiring import open_revision
from townhall.core.data import Data, mistake, word, wrap_string
from townhall.core.errors import InputError
from townhall.core.inputs import files_in
from townhall.core.model import Profile
from townhall.core.text import suggest_spelling
from townhall.engine.kinds import find_kind
from townhall.engine.loader import load_study
from townhall.journal import Journal, Revision, read_revision
from townhall.learning.attempts import RecordedAttempt, collect_attempts
from townhall.learning.pipeline import EXAMPLES
from townhall.learning.recipe import Recipe
from townhall.learning.recipes.distill import Distill
from townhall.learning.recipes.hindsight import FromRatings, FromScores
from townhall.learning.recipes.imitate import Imitate
from townhall.learning.recipes.survey import SurveyRecipe
from townhall.learning.recipes.teams import TeamRecipe, isolate_team
from townhall.learning.recipes.tools import ToolUseRecipe
from townhall.learning.report import LearningReport
from townhall.models.standins import OfflineModel
from townhall.polling.questionnaire import Questionnaire
from townhall.reporting.terminal import Display
from townhall.studies import Backtest, Study, Team
from townhall.studies.team.study import Work

_SOURCES = {
    "survey": "a table of real answers, or a survey with `observed`",
    "tools": "a team with tools and scored tasks, or a run of one",
    "hindsight": "a table of rated answers, a team with scored tasks, or a run of one",
    "distill": "no source: it has a world of its own",
    "imitate": "a run of a team with scored tasks, or such a team and --teacher",
}
_ON_TASKS: dict[str, tuple[type[TeamRecipe], int, int]] = {
    "tools": (ToolUseRecipe, 1, 2),
    "hindsight": (FromScores, 3, 1),
    "imitate": (Imitate, 1, 1),
}
"""Each with its usual attempts and rounds."""


class Wishes(Data):
    """The keywords of `learn` that are not those of a run."""

    recipe: Annotated[str, word] = ""
    teacher: SkipValidation[Any] = None
    hold_out: Annotated[tuple[str, ...], BeforeValidator(wrap_string)] = ()
    steps: Annotated[int, Field(ge=1, le=100_000)] | None = None
    rounds: Annotated[int, Field(ge=1, le=100)] | None = None
    attempts: Annotated[int, Field(ge=0, le=100)] | None = None
    plain: bool = False
    export: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.recipe not in _SOURCES:
            raise mistake(
                f"there is no recipe {self.recipe!r}. {suggest_spelling(self.recipe, _SOURCES)}"
            )
        return self


@contextlib.contextmanager
def recipe_for(
    wishes: Wishes, source: Path | Study | None, settings: Settings, allow: Sequence[str]
) -> Iterator[Recipe]:
    """The files of a run's template last as long as this does."""
    if not (isinstance(source, Path) and (source / "run.db").is_file()):
        yield _fitting(_of_source(wishes, source, settings, allow), wishes)
        return
    revision = read_revision(source)
    if wishes.recipe not in _ON_TASKS or find_kind(revision.study["kind"]).study is not Team:
        raise _unfit(wishes)
    if revision.study.get("forks"):
        raise InputError(f"{source} is a fork. Give the run that it came from, or its study.")
    if source.resolve() == settings.out.resolve():
        raise InputError(f"Learning leaves {source} as it is, so it needs another --out.")
    with restored(revision, source, None, allow, "Give its study instead.") as origin:
        assert isinstance(origin.study, Team)
        work = (team := isolate_team(origin.study)).prepare_and_check(revision.seed)
        past = block_on(_replayed(source, revision, team, work))
        yield _fitting(_on_tasks(wishes, team, work, past, settings.seed), wishes)


def _of_source(
    wishes: Wishes, source: Path | Study | None, settings: Settings, allow: Sequence[str]
) -> Recipe:
    name, seed, steps, hold_out = wishes.recipe, settings.seed, wishes.steps, wishes.hold_out
    if isinstance(source, Path) and name == "survey":
        source = plan(source, None, (), {}, {}, allow, character=False)
    if isinstance(source, Path) and (source.is_dir() or source.suffix.lower() in (".yaml", ".yml")):
        source = load_study(source, allow=allow)
    outputs = {(settings.out / it).resolve() for it in (EXAMPLES, *LearningReport.file_names)}
    for file in files_in(source) if isinstance(source, Study) else filter(None, [source]):
        if file.resolve() in outputs:
            raise InputError(f"The results could overwrite {file}. Use another --out.")
    match name, source:
        case "survey", Questionnaire():
            study = source if isinstance(source, Backtest) else Backtest(**backtest_fields(source))
            return SurveyRecipe(study=study, seed=seed, steps=steps, hold_out=hold_out)
        case "hindsight", Path():
            return FromRatings(file=source, seed=seed, steps=steps, hold_out=hold_out)
        case "distill", None:
            return Distill(seed=seed, steps=steps)
        case _, Team() if name in _ON_TASKS:
            work = (team := isolate_team(source)).prepare_and_check(seed)
            return _on_tasks(wishes, team, work, (), seed)
    raise _unfit(wishes)


def _on_tasks(
    wishes: Wishes, team: Team, work: Work, past: Sequence[RecordedAttempt], seed: int
) -> Recipe:
    kind, usual, rounds = _ON_TASKS[wishes.recipe]
    can_try = kind is not Imitate or bool(wishes.teacher)
    attempts = usual * can_try if wishes.attempts is None else wishes.attempts
    if not (attempts or past) or (attempts and not can_try):
        raise (
            _unfit(wishes)
            if kind is Imitate
            else InputError("--attempts 0 needs a run's attempts.")
        )
    return kind(
        team=team,
        work=work,
        past=past,
        attempts=attempts,
        rounds=wishes.rounds or (rounds if attempts and not wishes.export else 1),
        seed=seed,
        steps=wishes.steps,
        hold_out=wishes.hold_out,
    )


async def _replayed(folder: Path, past: Revision, team: Team, work: Work) -> list[RecordedAttempt]:
    """Get a run's attempts from a copy of its journal, with no call to its model."""
    model = OfflineModel(Profile(name=past.model, window=past.window))
    with Journal.rehearse(folder) as journal, tempfile.TemporaryDirectory() as scratch:
        settings = Settings(model=past.asked_for, out=Path(scratch), seed=past.seed, offline=True)
        async with open_revision(
            journal, model, settings, Display(quiet=True), study={}, inputs=None
        ) as it:
            own = it.run.context.model(past.asked_for)
            attempts = await collect_attempts(it.run, team, work, own, past.seed)
    if not attempts:
        raise InputError(
            f"{folder} has no scored attempt by its model at the tasks as they are now. Run its "
            "study into that folder again first."
        )
    return attempts


def _unfit(wishes: Wishes) -> InputError:
    return InputError(f"`{wishes.recipe}` takes {_SOURCES[wishes.recipe]}.")


def _fitting(recipe: Recipe, wishes: Wishes) -> Recipe:
    idle = {
        "--teacher": wishes.teacher and not isinstance(recipe, Imitate),
        "--plain": wishes.plain and (wishes.export or not recipe.control),
        "--attempts": wishes.attempts is not None and not isinstance(recipe, TeamRecipe),
        "--rounds": wishes.rounds
        and (wishes.export or not isinstance(recipe, ToolUseRecipe | FromScores)),
        "--hold-out": wishes.hold_out and isinstance(recipe, Distill),
    }
    for flag in (flag for flag, is_so in idle.items() if is_so):
        how = " with --export" * wishes.export
        raise InputError(f"`{wishes.recipe}` has no use for {flag} here{how}. Leave it out.")
    return recipe
