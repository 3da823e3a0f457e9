"""Tune a model by one of the recipes."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from townhall.api.blocking import block_on
from townhall.api.folders import FolderChoice, Source, reuse_for
from townhall.api.model_choice import load_model
from townhall.api.recipes import LearnOptions, recipe_for
from townhall.api.results import Results
from townhall.api.settings import Options, Settings, folder_name, name_of
from townhall.api.wiring import open_run
from townhall.core.errors import InputError
from townhall.core.model import Model
from townhall.engine.reports import check_outputs
from townhall.engine.study import Study
from townhall.learning.pipeline import EXAMPLES, TrainingPipeline
from townhall.learning.recipe import Recipe
from townhall.learning.recipes.teams import TeamRecipe
from townhall.learning.report import LearningReport
from townhall.learning.tuned_model import TunedModel, check_tunable
from townhall.models.embedded import store, tuned
from townhall.models.embedded.catalogue import CATALOGUE
from townhall.models.resolve import resolve
from townhall.polling.verdicts import keep_verdict
from townhall.reporting.terminal import Display

_DEFAULT_MODEL = "local:mini"


def learn(
    recipe: str,
    source: str | Path | Study | None = None,
    *,
    teacher: str | Model | None = None,
    hold_out: str | Sequence[str] = (),
    steps: int | None = None,
    rounds: int | None = None,
    attempts: int | None = None,
    plain: bool = False,
    export: bool = False,
    allow: Iterable[str] = (),
    **options: Unpack[Options],
) -> Results:
    """Tune `model` by a recipe, and measure it before and after on data that it was not shown.

    `recipe` is `survey`, `tools`, `hindsight`, `distill` or `imitate`, and `source` is the table,
    study or run to learn from. The results' folder can then be given as a `model`. With `export`,
    only the training examples are written. Stopped work goes on when the same call is made again.
    """
    limits: dict[str, Any] = {
        "hold_out": hold_out,
        "steps": steps,
        "rounds": rounds,
        "attempts": attempts,
    }
    learn_options = LearnOptions(
        recipe=recipe, teacher=teacher, plain=plain, export=export, **limits
    )
    if not isinstance(source, str | Path | Study | None):
        raise InputError("The source must be a study, or the path of a table, a study or a run.")
    source = Path(source) if isinstance(source, str) else source
    options.setdefault("model", _DEFAULT_MODEL)
    settings = Settings.of(options)
    _check_model(learn_options, settings)
    with recipe_for(learn_options, source, settings, list(allow)) as built_recipe:
        choice = _folder_for(learn_options.recipe, source, options, export=export)
        if isinstance(built_recipe, TeamRecipe):
            choice = replace(choice, reuse=reuse_for(built_recipe.team, options, continues=True))
        with choice.reserve() as folder:
            _check_folder(learn_options, settings := Settings.of(options, folder))
            results = _run_recipe(built_recipe, learn_options, settings)
    report = results._of_kind(LearningReport, "verdict")
    if tuned.is_folder(str(settings.out)) and not (results.complete and report.trained):
        Display(quiet=settings.quiet).note(
            f"The model in {settings.out} is still that of an earlier revision, which "
            "`townhall report --revision N` describes."
        )
    if results.complete and (backtest := report.backtests.get("tuned")) and backtest.verdict:
        keep_verdict(resolve(str(settings.out.resolve())).profile.name, backtest.verdict)
    return results


def _folder_for(
    recipe: str, source: Path | Study | None, options: Options, *, export: bool
) -> FolderChoice:
    if isinstance(source, Study) and not source.title:
        source = next((part for part in source.provenance.source if isinstance(part, Path)), source)
    title = name_of(source) if isinstance(source, Path) else source.title if source else ""
    name = folder_name(f"{'examples' if export else 'learned'} {recipe} {title}")
    origin = Source.of(source) if isinstance(source, Study) else Source.named(source)
    return FolderChoice(options.get("out"), name, origin)


def _check_model(learn_options: LearnOptions, settings: Settings) -> None:
    if not learn_options.export:
        check_tunable(settings.model)
    if settings.base_url and not (learn_options.export or learn_options.teacher):
        raise InputError("A server's model cannot be tuned here. Use it as --teacher, or --export.")


def _check_folder(learn_options: LearnOptions, settings: Settings) -> None:
    out, is_ours = settings.out, (settings.out / "run.db").exists()
    if any((out / name).exists() for name in (tuned.WEIGHTS, tuned.MANIFEST)) and (
        learn_options.export or not is_ours
    ):
        raise InputError(f"{out} holds a model already. Use another --out.")
    if tuned.is_folder(str(out)) and (base := tuned.read_manifest(out).base) != settings.model:
        raise InputError(f"{out} holds a model tuned from {base}. Use another --out.")
    for name in () if is_ours else (EXAMPLES, "adapter", *LearningReport.file_names):
        if (out / name).exists():
            raise InputError(f"The results could overwrite {out / name}. Use another --out.")
    check_outputs("learning", out)


def _run_recipe(recipe: Recipe, learn_options: LearnOptions, requested: Settings) -> Results:
    """Fetch the models, and then tune one or export the examples, in a journaled run."""
    display, base = Display(quiet=requested.quiet), requested.model
    display.hushed = True
    for note in recipe.notes:
        display.note(note)
    # The run's own model is the one that may be remote, so addresses and prices apply to it.
    is_idle = learn_options.export and not recipe.is_calling
    changes = {"model": learn_options.teacher or base, "offline": requested.offline or is_idle}
    settings = requested.model_copy(update=changes)
    # All is fetched outside the event loop, where Ctrl-C can stop a download.
    if not (learn_options.export or settings.offline):
        store.fetch_checkpoint(base)
        store.fetch(base)
    told = recipe.work.traits() if isinstance(recipe, TeamRecipe) else None
    for agents_model in recipe.team.own_models if isinstance(recipe, TeamRecipe) else ():
        load_model(settings.for_agent(agents_model), display, told)
    model = load_model(settings, display, told)

    async def work() -> Results:
        study = {"kind": "learning", "recipe": learn_options.recipe, "control": recipe.control}
        repo = None if learn_options.export else CATALOGUE[base].repo
        stored = {**study, **recipe.stored(), "base": repo}
        inputs = recipe.identity(), recipe.steps, recipe.rounds, learn_options.plain
        async with open_run(
            model, settings, display, stored, inputs, monitors_local=False
        ) as session:
            context = session.run.context
            teacher = (
                context.model(settings.model)
                if learn_options.teacher or learn_options.export
                else None
            )
            pipeline = TrainingPipeline(recipe, session.run, display.progress, teacher)
            if learn_options.export:
                await pipeline.export()
            else:
                tuned_model = TunedModel(base, context.model(base).profile, learn_options.recipe)
                await pipeline.tune(tuned_model, plain=learn_options.plain)
        return session.results

    return block_on(work())
