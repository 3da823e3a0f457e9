"""The `learn` command: tune a small model by one of the recipes."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from townhall.cli.options import Allow, AnswersWeight, Columns, Key, split_commas, with_run_options
from townhall.cli.run import interruptible

if TYPE_CHECKING:
    from townhall.api.settings import Options
    from townhall.engine.study import Study


@with_run_options
def learn(
    options: "Options",
    recipe: Annotated[
        str, typer.Argument(help="How to learn: survey, tools, hindsight, distill or imitate.")
    ],
    source: Annotated[
        Path | None,
        typer.Argument(help="What to learn from: a table, a study or a run, as the recipe needs."),
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(
            "--model",
            metavar="MODEL",
            help="The model to tune: local:tiny, local:mini, local:small or local. With "
            "--export, it may be any model. The default is local:mini.",
        ),
    ] = None,
    teacher: Annotated[
        str | None, typer.Option(metavar="MODEL", help="The model that `imitate` learns from.")
    ] = None,
    hold_out: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ID|TOPIC",
            help="Keep this item or topic out of training, and measure on it. You may repeat it. "
            "By default, about a quarter of the items are held out.",
        ),
    ] = None,
    steps: Annotated[
        int | None, typer.Option(metavar="N", help="How many steps to train for in each round.")
    ] = None,
    rounds: Annotated[
        int | None,
        typer.Option(metavar="N", help="How many times to try the tasks and then train."),
    ] = None,
    attempts: Annotated[
        int | None,
        typer.Option(metavar="N", help="How many attempts to make at each task in each round."),
    ] = None,
    plain: Annotated[
        bool,
        typer.Option(
            "--plain", help="Also do plain fine-tuning on the same data, and compare the two."
        ),
    ] = False,
    export: Annotated[
        bool,
        typer.Option("--export", help="Only write examples.jsonl, for a hosted tuning service."),
    ] = False,
    questions: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="A YAML or JSON list of the questions for `survey`. By default, it is "
            "questions.json beside the table.",
        ),
    ] = None,
    columns: Columns = None,
    key: Key = None,
    weight: AnswersWeight = None,
    sample: Annotated[
        int | None,
        typer.Option(
            metavar="N", help="How many people `survey` is measured on. The default is 30."
        ),
    ] = None,
    allow: Allow = None,
) -> None:
    """Tune a small model, and say whether it got better.

    \b
    survey     from a table of real people's answers
    tools      from its own attempts at a team's scored tasks
    hindsight  from worse and better answers: a table of ratings, or a team's scores
    distill    from histories of a learner, so that it improves as it goes
    imitate    from a larger model's right answers: a team's run, or a team and --teacher

    The folder that it writes can be given to --model. The exit status is as for `run`.
    """
    from townhall.api import learning
    from townhall.api.backtesting import build_backtest
    from townhall.api.outcome import report_of
    from townhall.core.errors import InputError
    from townhall.learning.pipeline import EXAMPLES
    from townhall.reporting.findings import print_findings

    people = {"key": key, "columns": split_commas(columns), "weight": weight, "sample": sample}
    material: Path | Study | None = source
    if questions or any(value is not None for value in people.values()):
        if recipe.lower() != "survey" or not source:
            raise InputError(
                "--questions, --columns, --key, --weight and --sample are for a survey's table."
            )
        study = build_backtest(source, questions, (), people, {}, allow or (), character=False)
        material = study.with_provenance(source=(source,))
    if model:
        options["model"] = model
    with interruptible():
        results = learning.learn(
            recipe,
            material,
            teacher=teacher,
            hold_out=hold_out or (),
            steps=steps,
            rounds=rounds,
            attempts=attempts,
            plain=plain,
            export=export,
            allow=allow or (),
            **options,
        )
    print_findings(report_of(results))
    print(f"\nReport: {results.folder / 'report.html'}")
    if not results.complete:
        problem = results.summary["problem"]
        print(f"Incomplete. {problem} The same command continues it.", file=sys.stderr)
        raise typer.Exit(3)
    if results.summary["training"]:
        print(f"Use it with: --model {shlex.quote(str(results.folder))}")
    elif results.summary["examples"]:
        print(f"Examples: {results.folder / EXAMPLES}")
