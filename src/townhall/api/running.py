"""Run a study, or estimate one."""

import asyncio
import contextlib
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

from townhall.api.blocking import block_on
from townhall.api.folders import FolderChoice, folder_for
from townhall.api.model_choice import privacy_notice, real_model, refuse_blind, stand_in
from townhall.api.plan import RunPlan
from townhall.api.results import Results
from townhall.api.settings import Options, Settings
from townhall.api.wiring import opened, wire
from townhall.core.errors import InputError
from townhall.core.inputs import files_in
from townhall.core.model import Model, Usage
from townhall.core.written import is_as_written
from townhall.engine.earlier import gather_as_before
from townhall.journal import Journal, Revision, read_revision
from townhall.journal.heads import find_head
from townhall.journal.schema import FILE
from townhall.people import Panel
from townhall.polling.verdicts import keep_verdict
from townhall.reporting.outputs import FILE_NAMES, check_outputs
from townhall.reporting.terminal import Display
from townhall.studies import Backtest, Study, Team
from townhall.studies.backtest.report import BacktestReport

_ROUND_TRIP = 0.4
"""Seconds that a hosted call takes besides its tokens."""


@dataclass(frozen=True)
class Estimate:
    """What running a study would still take, given what its folder already holds."""

    usage: Usage
    seconds: float


def run(study: Study, **options: Unpack[Options]) -> Results:
    """Run a study, or continue it, and write its outputs. Works in a notebook too.

    If a limit is reached or calls fail, the results say that they are not `complete`, and the
    same call with `out=results.folder` continues them. A mistake in the input raises `InputError`.
    """
    choice = folder_for(study, options)
    return _warn_if_incomplete(run_blocking(study, options, choice), options, choice)


async def run_async(study: Study, **options: Unpack[Options]) -> Results:
    """Do as `run` does, from async code."""
    choice = folder_for(study, options)
    with choice.reserve() as folder:
        results = await prepared(*_plan(study, options, folder))
    return _warn_if_incomplete(results, options, choice)


def run_blocking(study: Study, options: Options, choice: FolderChoice) -> Results:
    with choice.reserve() as folder:
        # Prepared outside the event loop, where Ctrl-C can stop a download.
        return block_on(prepared(*_plan(study, options, folder)))


def _warn_if_incomplete(results: Results, options: Options, choice: FolderChoice) -> Results:
    if not results.complete:
        waiting = " See `results.waiting`." if results.waiting else ""
        call = "The same call"
        if choice.reuse == "never" and not choice.given:
            call += f" with out={results.folder.as_posix()!r}"
        message = f"Incomplete. {results._revision.problem}{waiting} {call} continues the run."
        Display(quiet=options.get("quiet", False)).note(message)
    return results


def _plan(study: Study, options: Options, folder: Path) -> tuple[RunPlan, Settings]:
    """Check the options and the study's files, and read its people."""
    settings = Settings.of(options, folder)
    _check_files(study, settings.out)
    if study._expires and (earlier := find_head(settings.out)):
        study = study.model_copy()
        goes_on = not earlier.complete or settings.offline or settings.retry_missing
        is_same_run = goes_on and earlier.study["kind"] == study.kind
        study._repeat = earlier.study.get("repeat", 0) if is_same_run else earlier.number
    return RunPlan(study, prepare_study(study, settings)), settings


def prepared(
    course: RunPlan, settings: Settings, then: Callable[[], None] = lambda: None
) -> Coroutine[Any, Any, Results]:
    """The input is checked. Get the model, and only `then` touch the folder."""
    display, traits = Display(quiet=settings.quiet), course.panel.traits()
    check_outputs(course.study.kind, settings.out)
    for own in course.study.own_models:
        real_model(settings.for_agent(own), display, traits)
    model = real_model(settings, display, traits)
    then()
    return _play(course, model, settings, display)


async def _play(
    course: RunPlan, model: Model | None, settings: Settings, display: Display
) -> Results:
    study, panel = course.study, course.panel
    if (settings.out / FILE).exists() and not (settings.offline or course.forks):
        display.note(f"Reusing what {settings.out} holds. To start afresh, use another --out.")
    async with opened(model, settings, display, course.stored(), panel.identity(), course) as wired:
        # Conversations that go on side by side would be printed through each other.
        display.terse = isinstance(study, Team) and min(wired.concurrency, study.size(panel)[0]) > 1
        try:
            with display.progress(*study.size(panel)):
                await course.play(wired.run)
        except asyncio.CancelledError:
            # After an edit, the partial outputs should still hold what was paid for before it.
            if wired.run.rewind():
                wired.halt("The run was interrupted.")
                display.silence()
                await course.play(wired.run)
            raise
    results = wired.results
    if isinstance(study, Backtest) and results.complete and not course.forks:
        report = results._of_kind(BacktestReport, "verdict")
        if report.verdict and keep_verdict(
            report.revision.model, report.verdict, wired.run.weights
        ):
            display.note("Surveys on this model will carry this verdict, and ask in its best way.")
        elif report.verdict:
            display.note("Surveys on this model keep the verdict of a larger backtest.")
    return results


def estimate(study: Study, **options: Unpack[Options]) -> Estimate:
    """Count the calls, tokens, cost and time that `run` would take. Calls and writes nothing."""
    return estimate_in(folder_for(study, options).find(), study, options)


def estimate_in(folder: Path, study: Study, options: Options) -> Estimate:
    course, settings = _plan(study, options, folder)
    return block_on(estimated(course, settings, settings.out))


async def estimated(course: RunPlan, settings: Settings, folder: Path) -> Estimate:
    display, silent = Display(quiet=settings.quiet), Display(quiet=True)
    with Journal.rehearse(folder) as journal:
        model = stand_in(settings, journal, estimating=True)
        display.note(privacy_notice(model.profile, course.panel.traits(), settings.cluster))
        async with wire(
            journal, model, settings, silent, study={}, inputs=None, course=course
        ) as wired:
            await course.play(wired.run)
    usage, (read, write) = wired.meter.spent, model.profile.speed
    seconds = (usage.prompt_tokens - usage.cached_tokens) / read + usage.reply_tokens / write
    seconds += _ROUND_TRIP * usage.calls * bool(model.profile.destination)
    side_by_side = min(wired.concurrency, wired.run.widest)
    return Estimate(usage, seconds / side_by_side)


def _check_files(study: Study, out: Path) -> None:
    """Keep a run's outputs and the study's inputs apart."""
    outputs = {(out / name).resolve() for name in FILE_NAMES}
    for file in files_in(study):
        if file.resolve() == out.resolve() and (file / FILE).exists():
            raise InputError(f"The study reads from {file}, so it needs another --out.")
        if file.resolve() in outputs:
            raise InputError(f"The results could overwrite {file}. Use another --out.")
    for file in files_in(getattr(study, "observed", None)):
        if file.name in FILE_NAMES and is_as_written(file.parent, file.name):
            raise InputError(
                f"{file} holds simulated answers that Townhall wrote, and `observed` is for the "
                "answers of real people. Name your own file."
            )


def prepare_study(study: Study, settings: Settings, parent: Revision | None = None) -> Panel:
    """Read the study's people. `parent` is the run that they are read again to fork."""
    earlier = parent
    if not parent and getattr(getattr(study, "people", None), "file", None):
        with contextlib.suppress(InputError):
            earlier = read_revision(settings.out)
    panel = gather_as_before(study, settings.seed, earlier, is_forked=bool(parent))
    if study.shows_images:
        refuse_blind(settings)
    for note in panel.notes:
        Display(quiet=settings.quiet).note(note)
    return panel
