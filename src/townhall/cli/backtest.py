from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from townhall.cli.options import (
    MODEL_HELP,
    Allow,
    By,
    Columns,
    DryRun,
    Key,
    split,
    with_run_options,
)
from townhall.cli.run import perform

if TYPE_CHECKING:
    from townhall.api.settings import Options


@with_run_options
def backtest(
    options: "Options",
    source: Annotated[
        Path, typer.Argument(help="A table of people and their answers, or a study with observed.")
    ],
    questions: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="A YAML or JSON list. [default: questions.json beside it]"
        ),
    ] = None,
    question: Annotated[
        list[str] | None,
        typer.Option("--question", "-q", metavar="COLUMN", help="Test only this. May be repeated."),
    ] = None,
    model: Annotated[
        list[str] | None,
        typer.Option("--model", metavar="MODEL", help=f"{MODEL_HELP} Repeat it to compare."),
    ] = None,
    asking: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A way of asking to try. [default: all but similarity]"),
    ] = None,
    columns: Columns = None,
    key: Key = None,
    weight: Annotated[str | None, typer.Option(metavar="COLUMN", help="[default: weight]")] = None,
    sample: Annotated[
        int | None, typer.Option(metavar="N", help="To simulate. [default: 30]")
    ] = None,
    by: By = None,
    character: Annotated[
        bool, typer.Option("--character", help="Check instead that people stay in character.")
    ] = False,
    dry_run: DryRun = False,
    allow: Allow = None,
) -> None:
    """Score a model against real answers, and say what it is worth."""
    from townhall.api.backtesting import compare, folders_for, plan
    from townhall.api.folders import FolderChoice, Source
    from townhall.api.settings import folder_name, name_of

    people = {"key": key, "columns": split(columns), "weight": weight, "sample": sample}
    settings = {"asking": asking, "by": by}
    study = plan(source, questions, question or (), people, settings, allow or (), character)
    name = folder_name(f"{study.kind} {name_of(source)}")
    choice = FolderChoice(options.get("out"), name, Source.named(source), study=study)
    models, complete = list(dict.fromkeys(model or ["local"])), True
    with nullcontext(choice.find()) if dry_run else choice.reserve() as out:
        folders = folders_for(models, {**options, "out": out})
        for spec, folder in zip(models, folders, strict=True):
            own: Options = {**options, "model": spec, "out": folder}
            if results := perform(study, own, dry_run=dry_run):
                complete &= results.complete
                # The limits are for the whole command.
                if calls := options.get("max_calls"):
                    options["max_calls"] = max(calls - results.spent.calls, 0)
                if budget := options.get("budget"):
                    options["budget"] = max(budget - (results.spent.cost or 0), 0)
        if models[1:] and not (dry_run or character):
            print(f"Comparison: {compare(folders, out)}")
    raise typer.Exit(0 if complete else 3)
