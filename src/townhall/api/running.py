"""Run a study, or estimate one."""

import asyncio
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

from townhall.api.blocking import block_on
from townhall.api.course import Course
from townhall.api.players import privacy_notice, real_model, refuse_blind, stand_in
from townhall.api.results import Results
from townhall.api.settings import Options, Settings, folder_name
from townhall.api.wiring import opened, wire
from townhall.core.errors import InputError
from townhall.core.inputs import files_in
from townhall.core.model import Model, Usage
from townhall.journal import Journal
from townhall.journal.schema import FILE
from townhall.people import Panel
from townhall.reports.backtest import BacktestReport
from townhall.reports.outputs import FILE_NAMES
from townhall.reports.terminal import Display
from townhall.studies import Backtest, Study, Team
from townhall.studies.verdicts import keep_verdict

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
    same call continues them. A mistake in the input raises `InputError`.
    """
    return _warned(carried_out(study, options), options)


async def run_async(study: Study, **options: Unpack[Options]) -> Results:
    """Do as `run` does, from async code."""
    return _warned(await _prepared(study, options), options)


def carried_out(study: Study, options: Options) -> Results:
    # Prepared outside the event loop, where Ctrl-C can stop a download.
    return block_on(_prepared(study, options))


def _warned(results: Results, options: Options) -> Results:
    if not results.complete:
        waiting = " See `results.waiting`." * bool(results.waiting)
        said = f"Incomplete. {results._revision.problem}{waiting} The same call continues the run."
        Display(quiet=options.get("quiet", False)).note(said)
    return results


def _prepared(study: Study, options: Options) -> Coroutine[Any, Any, Results]:
    settings = _settings(study, options)
    return prepared(Course(study, panel_of(study, settings)), settings)


def prepared(
    course: Course, settings: Settings, then: Callable[[], None] = lambda: None
) -> Coroutine[Any, Any, Results]:
    """The input is checked. Get the model, and only `then` touch the folder."""
    display, traits = Display(quiet=settings.quiet), course.panel.traits()
    for own in course.study._models:
        real_model(settings.for_agent(own), display, traits)
    model = real_model(settings, display, traits)
    then()
    return _play(course, model, settings, display)


async def _play(
    course: Course, model: Model | None, settings: Settings, display: Display
) -> Results:
    study, panel = course.study, course.panel
    if (settings.out / FILE).exists() and not (settings.offline or course.forks):
        display.note(f"Reusing what {settings.out} holds. To start afresh, use another --out.")
    async with opened(model, settings, display, course.stored(), panel.identity(), course) as wired:
        # Conversations that go on side by side would be printed through each other.
        display.terse = (
            isinstance(study, Team) and min(wired.concurrency, study._steps(panel)[0]) > 1
        )
        try:
            with display.progress(*study._steps(panel)):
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
        if report.verdict and keep_verdict(report.revision.model, report.verdict):
            display.note("Surveys on this model will carry this verdict, and ask in its best way.")
        elif report.verdict:
            display.note("Surveys on this model keep the verdict of a larger backtest.")
    return results


def estimate(study: Study, **options: Unpack[Options]) -> Estimate:
    """Count the calls, tokens, cost and time that `run` would take. Calls and writes nothing."""
    settings = _settings(study, options)
    return block_on(estimated(Course(study, panel_of(study, settings)), settings, settings.out))


async def estimated(course: Course, settings: Settings, folder: Path) -> Estimate:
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


def _settings(study: Study, options: Options) -> Settings:
    if not isinstance(study, Study):
        raise InputError(
            "A study is expected. To read a study file, use townhall.load_study(). To run an "
            "agent, put it in a team: Team(agents=[agent], task=...)."
        )
    settings = Settings.of(options, folder_name(study.title) or study.kind)
    outputs = {(settings.out / name).resolve() for name in FILE_NAMES}
    for file in files_in(study):
        if file.resolve() == settings.out.resolve() and (file / "run.db").exists():
            raise InputError(f"The study reads from {file}, so it needs another --out.")
        if file.resolve() in outputs:
            raise InputError(f"The results could overwrite {file}. Use another --out.")
    return settings


def panel_of(study: Study, settings: Settings) -> Panel:
    panel = study._gathered(settings.seed)
    if study._shows_images:
        refuse_blind(settings)
    for note in panel.notes:
        Display(quiet=settings.quiet).note(note)
    return panel
