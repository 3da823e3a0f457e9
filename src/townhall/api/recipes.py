"""Build a recipe for learning from its name and the user's table, study or run."""

import contextlib
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, SkipValidation, model_validator

from townhall.api.backtesting import backtest_fields, build_backtest
from townhall.api.blocking import block_on
from townhall.api.origins import restore_origin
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
"""The recipes that learn from a team's tasks, each with its default attempts and rounds."""


class LearnOptions(Data):
    """The keywords of `learn` that are not those of a run."""

    recipe: Annotated[str, word] = ""
    """The name of the way to learn."""
    teacher: SkipValidation[Any] = None
    """The model whose attempts are imitated."""
    hold_out: Annotated[tuple[str, ...], BeforeValidator(wrap_string)] = ()
    """What to keep out of training, so that the tuned model can be measured on it."""
    steps: Annotated[int, Field(ge=1, le=100_000)] | None = None
    """The number of training steps."""
    rounds: Annotated[int, Field(ge=1, le=100)] | None = None
    """How many times to make attempts and then train on them."""
    attempts: Annotated[int, Field(ge=0, le=100)] | None = None
    """How many attempts to make at each task in a round."""
    plain: bool = False
    """Whether to also tune a control in the plain way, for comparison."""
    export: bool = False
    """Whether to write only the training examples, and tune nothing."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.recipe not in _SOURCES:
            raise mistake(
                f"there is no recipe {self.recipe!r}. {suggest_spelling(self.recipe, _SOURCES)}"
            )
        return self


@contextlib.contextmanager
def recipe_for(
    options: LearnOptions, source: Path | Study | None, settings: Settings, allow: Sequence[str]
) -> Iterator[Recipe]:
    """Yield the recipe for a source. The files of a run's template last until the block ends."""
    if not (isinstance(source, Path) and (source / "run.db").is_file()):
        yield _check_options_apply(_recipe_from_source(options, source, settings, allow), options)
        return
    revision = read_revision(source)
    if options.recipe not in _ON_TASKS or find_kind(revision.study["kind"]).study is not Team:
        raise _wrong_source_error(options)
    if revision.study.get("forks"):
        raise InputError(f"{source} is a fork. Give the run that it came from, or its study.")
    if source.resolve() == settings.out.resolve():
        raise InputError(f"Learning leaves {source} as it is, so it needs another --out.")
    with restore_origin(revision, source, None, allow, "Give its study instead.") as origin:
        assert isinstance(origin.study, Team)
        team = isolate_team(origin.study)
        work = team.prepare_and_check(revision.seed)
        past = block_on(_replay_attempts(source, revision, team, work))
        yield _check_options_apply(
            _recipe_from_tasks(options, team, work, past, settings.seed), options
        )


def _recipe_from_source(
    options: LearnOptions, source: Path | Study | None, settings: Settings, allow: Sequence[str]
) -> Recipe:
    name, seed, steps, hold_out = options.recipe, settings.seed, options.steps, options.hold_out
    if isinstance(source, Path) and name == "survey":
        source = build_backtest(source, None, (), {}, {}, allow, character=False)
    if isinstance(source, Path) and (source.is_dir() or source.suffix.lower() in (".yaml", ".yml")):
        source = load_study(source, allow=allow)
    outputs = {(settings.out / name).resolve() for name in (EXAMPLES, *LearningReport.file_names)}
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
            team = isolate_team(source)
            work = team.prepare_and_check(seed)
            return _recipe_from_tasks(options, team, work, (), seed)
    raise _wrong_source_error(options)


def _recipe_from_tasks(
    options: LearnOptions, team: Team, work: Work, past: Sequence[RecordedAttempt], seed: int
) -> Recipe:
    recipe_class, default_attempts, rounds = _ON_TASKS[options.recipe]
    can_try = recipe_class is not Imitate or bool(options.teacher)
    attempts = options.attempts
    if attempts is None:
        attempts = default_attempts if can_try else 0
    if not (attempts or past) or (attempts and not can_try):
        if recipe_class is Imitate:
            raise _wrong_source_error(options)
        raise InputError("--attempts 0 needs a run's attempts.")
    return recipe_class(
        team=team,
        work=work,
        past=past,
        attempts=attempts,
        rounds=options.rounds or (rounds if attempts and not options.export else 1),
        seed=seed,
        steps=options.steps,
        hold_out=options.hold_out,
    )


async def _replay_attempts(
    folder: Path, past: Revision, team: Team, work: Work
) -> list[RecordedAttempt]:
    """Get a run's attempts from a copy of its journal, with no call to its model."""
    model = OfflineModel(Profile(name=past.model, window=past.window))
    with Journal.rehearse(folder) as journal, tempfile.TemporaryDirectory() as scratch:
        settings = Settings(model=past.asked_for, out=Path(scratch), seed=past.seed, offline=True)
        async with open_revision(
            journal, model, settings, Display(quiet=True), study={}, inputs=None
        ) as session:
            recorded_model = session.run.context.model(past.asked_for)
            attempts = await collect_attempts(session.run, team, work, recorded_model, past.seed)
    if not attempts:
        raise InputError(
            f"{folder} has no scored attempt by its model at the tasks as they are now. Run its "
            "study into that folder again first."
        )
    return attempts


def _wrong_source_error(options: LearnOptions) -> InputError:
    return InputError(f"`{options.recipe}` takes {_SOURCES[options.recipe]}.")


def _check_options_apply(recipe: Recipe, options: LearnOptions) -> Recipe:
    """Return the recipe, or raise `InputError` if an option was given that it would ignore."""
    ignored = {
        "--teacher": options.teacher and not isinstance(recipe, Imitate),
        "--plain": options.plain and (options.export or not recipe.control),
        "--attempts": options.attempts is not None and not isinstance(recipe, TeamRecipe),
        "--rounds": options.rounds
        and (options.export or not isinstance(recipe, ToolUseRecipe | FromScores)),
        "--hold-out": options.hold_out and isinstance(recipe, Distill),
    }
    if flag := next((flag for flag, is_ignored in ignored.items() if is_ignored), None):
        how = " with --export" if options.export else ""
        raise InputError(f"`{options.recipe}` has no use for {flag} here{how}. Leave it out.")
    return recipe
