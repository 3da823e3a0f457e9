import contextlib
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from townhall.cli.options import Allow, DryRun, Wait, with_run_options

if TYPE_CHECKING:
    from townhall.api.results import Results
    from townhall.api.running import Estimate
    from townhall.api.settings import Options
    from townhall.studies import Study

_TABLES = (".csv", ".tsv", ".xlsx", ".xls", ".xlsb", ".ods", ".sav", ".dta")
_MOST_ECHOED = 20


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
    from townhall.core.errors import InputError
    from townhall.studies import Team

    with named_study(study, allow or ()) as (loaded, name):
        if tasks and task:
            raise InputError("Give either --task or --tasks.")
        if tasks or task:
            if not isinstance(loaded, Team):
                raise InputError(f"Only a team takes tasks, and this is of kind {loaded.kind}.")
            source = (*loaded._source, tasks or task)
            loaded = loaded.on(tasks or task)
            loaded._source = source
        options["wait"] = wait
        carry_out(loaded, options, name, dry_run=dry_run)


@contextlib.contextmanager
def named_study(study: Path, allow: Sequence[str]) -> Iterator[tuple["Study", str]]:
    """Load a study or a template, whose files last as long as this does, and give its name."""
    from townhall.core.errors import InputError
    from townhall.core.text import nearest
    from townhall.engine.loader import load_study
    from townhall.engine.templates import templates, write_template

    file = study / "study.yaml" if study.is_dir() else study
    with tempfile.TemporaryDirectory() as scratch:
        template = None
        if not file.exists() and str(study) in templates():
            file = write_template(str(study), Path(scratch, study))
            template = str(study), file.resolve().parent
        elif not file.exists() and (study / "run.db").exists():
            raise InputError(f"{study} is a run, not a study. Try: townhall report {study}")
        elif study.suffix.lower() in _TABLES:
            raise InputError(
                f"{study} is a table, not a study. Put a question to it with `townhall ask`, or "
                "make a study of it with `townhall view` or `townhall new survey`."
            )
        elif not study.exists() and not study.suffix:
            hint = nearest(study.name, templates())
            if study.name and (meant := study.with_suffix(".yaml")).exists():
                hint = f"Did you mean {meant}?"
            raise InputError(f"There is no study file or template {str(study)!r}. {hint}")
        name = file.resolve().parent.name if file.stem == "study" else file.stem
        loaded = load_study(file, allow=allow)
        if template:
            loaded._template, loaded._source = template, ("template", str(study))
        yield loaded, name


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

    choice = folder_for(study, options, name, continues=True)
    if dry_run:
        estimate = running.estimate_in(choice.find(), study, options)
        _echo(study)
        print_estimate(estimate)
        return None
    with interruptible() as started:
        results = running.run_blocking(study, options, choice)
    print_results(results, started)
    return results


def _echo(study: "Study") -> None:
    """Show a survey's questions as they were read, for a comma or a shell may have changed them."""
    from townhall.reporting.terminal import Display
    from townhall.studies import Survey

    for it in study.questions[:_MOST_ECHOED] if isinstance(study, Survey) else ():
        Display().note(f"  {it.text}{''.join(f' [{option}]' for option in it.options)}")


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
    from townhall.core.console import duration
    from townhall.reporting.findings import print_findings
    from townhall.reporting.terminal import Display
    from townhall.reporting.usage import describe_usage

    display, report = Display(), results._report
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
