from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from townhall.cli.options import By, Columns, DryRun, Key, Weight, split, with_run_options
from townhall.cli.run import carry_out

if TYPE_CHECKING:
    from townhall.api.settings import Options


@with_run_options
def ask(
    options: "Options",
    people: Annotated[Path, typer.Argument(help="A CSV, TSV, Excel or JSON Lines file.")],
    question: Annotated[str, typer.Argument(help="In quotes: single ones if it has a $.")],
    option: Annotated[
        list[str] | None,
        typer.Option(
            "--option", "-o", metavar="TEXT", help="An answer to choose. Repeat it for each."
        ),
    ] = None,
    ordinal: Annotated[bool, typer.Option("--ordinal", help="The options form a scale.")] = False,
    best: Annotated[
        str | None, typer.Option(metavar="TEXT", help="The option at the top of the scale.")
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
    sample: Annotated[int | None, typer.Option(metavar="N", help="Ask only so many.")] = None,
    by: By = None,
    dry_run: DryRun = False,
) -> None:
    """Put one question to a table of people, with no study file."""
    from townhall.api.building import one_question_survey

    table = {"key": key, "columns": split(columns), "weight": weight, "sample": sample}
    scale = {"ordinal": ordinal or bool(best), "best": best, "pinned": pinned or None}
    survey = one_question_survey(
        {"file": people, **table}, {"text": question, "options": option, **scale}, by
    )
    carry_out(survey, options, "ask", dry_run=dry_run)
