import contextlib
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from townhall.cli.options import Allow, DryRun, Wait, with_run_options

if TYPE_CHECKING:
    from townhall.api.results import Results
    from townhall.api.running import Estimate
    from townhall.api.settings import Options
    from townhall.engine.study import Study


@with_run_options
def run(
    options: "Options",
    study: Annotated[Path, typer.Argument(help="A study file, its folder, or a template's name.")],
    dry_run: DryRun = False,
    allow: Allow = None,
    tasks: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A team's tasks, in place of its own.")
    ] = None,
    task: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help="One such task. May be repeated.")
    ] = None,
    wait: Wait = False,
) -> None:
    """Run a study, or continue it.

    Exit status: 0 complete; 2 bad input; 3 incomplete, and the same command continues it;
    130 interrupted.
    """
    from townhall.api.building import open_study, with_tasks
    from townhall.core.errors import InputError

    with open_study(study, allow or ()) as (loaded, name):
        if tasks and task:
            raise InputError("Give either --task or --tasks.")
        if replacement := tasks or task:
            loaded = with_tasks(loaded, replacement)
        options["wait"] = wait
        carry_out(loaded, options, name, dry_run=dry_run)


def carry_out(study: "Study", options: "Options", name: str, *, dry_run: bool) -> None:
    results = perform(study, options, name, dry_run=dry_run)
    if results and not results.complete:
        raise typer.Exit(3)


def perform(
    study: "Study", options: "Options", name: str = "", *, dry_run: bool
) -> "Results | None":
    """Run a study and print what it found, or only estimate it. `name` is for its folder."""
    from townhall.api import running
    from townhall.api.folders import folder_for
    from townhall.api.settings import Settings
    from townhall.reporting.terminal import Display

    choice = folder_for(study, options, name, continues=True)
    if dry_run:
        estimate = running.estimate_in(choice.find(), study, options)
        for line in study.preview():
            Display().note(f"  {line}")
        print_estimate(estimate)
        return None
    with interruptible() as started:
        results = running.run_blocking(study, Settings.of(options), choice)
    print_results(results, started)
    return results


@contextlib.contextmanager
def interruptible() -> Iterator[float]:
    """Give the time at which the work starts."""
    try:
        yield time.monotonic()
    except KeyboardInterrupt:
        print("\nInterrupted. Finished work is kept: the same command continues.", file=sys.stderr)
        raise typer.Exit(130) from None


def print_estimate(estimate: "Estimate") -> None:
    from townhall.core.console import duration
    from townhall.reporting.usage import describe_usage

    print(f"Still to do: {describe_usage(estimate.usage)}; about {duration(estimate.seconds)}.")


def print_results(results: "Results", started: float) -> None:
    from townhall.api.outcome import report_of
    from townhall.core.console import duration
    from townhall.reporting.findings import print_findings
    from townhall.reporting.terminal import Display
    from townhall.reporting.usage import describe_usage

    display, report = Display(), report_of(results)
    print_findings(report)
    took = duration(time.monotonic() - started)
    display.note(f"\nSimulated by {report.model} in {took}: {describe_usage(results.spent)}.")
    for it in report.unfired:
        display.note(f"This intervention never fired. {it}")
    for reason, times in report.reasons.items():
        display.note(f"{times:,} missing. {reason}")
    print(f"Report: {results.folder / 'report.html'}")
    if not results.complete:
        problem = report.revision.problem
        if results.waiting:
            display.waiting(results.waiting, results.folder)
        print(f"Incomplete. {problem} The same command continues the run.", file=sys.stderr)
