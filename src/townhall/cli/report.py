from pathlib import Path
from typing import Annotated

import typer

from townhall.cli.options import By, RunFolder


def report(
    run: RunFolder,
    by: By = None,
    revision: Annotated[
        int | None, typer.Option(metavar="N", help="An earlier revision, counted from 1.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Where to write. [default: the run's]")
    ] = None,
    excel: Annotated[bool, typer.Option("--excel", help="Also write results.xlsx.")] = False,
    charts: Annotated[
        bool, typer.Option("--charts", help="Also write each chart as PNG and SVG.")
    ] = False,
    traces: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Send its calls to an OpenTelemetry collector instead."),
    ] = None,
) -> None:
    """Rebuild a run's outputs from its journal, with no model."""
    from townhall.api.results import Results
    from townhall.core.files import folder_of
    from townhall.core.text import count
    from townhall.journal.reader import EventReader
    from townhall.reporting.traces import send

    folder = folder_of(run)
    if traces:
        with EventReader.open(folder, revision) as tape:
            print(f"Sent {count(send(tape, traces), 'span')}.")
        return
    for file in Results(folder, revision=revision).write(
        out, by=by or (), excel=excel, charts=charts
    ):
        print(file)
