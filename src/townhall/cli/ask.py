"""The `ask` command: a survey of one question."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from townhall.cli.options import By, Columns, DryRun, Key, Weight, split_commas, with_run_options
from townhall.cli.run import run_or_exit

if TYPE_CHECKING:
    from townhall.api.settings import Options


@with_run_options
def ask(
    options: "Options",
    people: Annotated[
        Path, typer.Argument(help="The table of people: a CSV, TSV, Excel or JSON Lines file.")
    ],
    question: Annotated[
        str, typer.Argument(help="The question, in quotes. Use single quotes if it has a $ in it.")
    ],
    option: Annotated[
        list[str] | None,
        typer.Option(
            "--option",
            "-o",
            metavar="TEXT",
            help="An answer that people can choose. Repeat it for each one. With none, the "
            "question is open.",
        ),
    ] = None,
    ordinal: Annotated[
        bool, typer.Option("--ordinal", help="Treat the options as a scale, in the order given.")
    ] = False,
    best: Annotated[
        str | None,
        typer.Option(
            metavar="TEXT", help="The option at the top of the scale. It implies --ordinal."
        ),
    ] = None,
    pinned: Annotated[
        list[str] | None,
        typer.Option(
            metavar="TEXT",
            help='An option like "Don\'t know", which keeps its place and is no point of a scale. '
            "Repeat it for each.",
        ),
    ] = None,
    columns: Columns = None,
    key: Key = None,
    weight: Weight = None,
    sample: Annotated[
        int | None,
        typer.Option(
            metavar="N", help="Ask a sample of this many people. By default, everyone is asked."
        ),
    ] = None,
    by: By = None,
    dry_run: DryRun = False,
) -> None:
    """Put one question to a table of people, with no study file."""
    from townhall.api.building import one_question_survey

    table = {"key": key, "columns": split_commas(columns), "weight": weight, "sample": sample}
    scale = {"ordinal": ordinal or bool(best), "best": best, "pinned": pinned or None}
    survey = one_question_survey(
        {"file": people, **table}, {"text": question, "options": option, **scale}, by
    )
    run_or_exit(survey, options, "ask", dry_run=dry_run)
