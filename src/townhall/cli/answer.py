"""The commands that answer a waiting run: with words, or with a decision on a tool call."""

from typing import Annotated

import typer

from townhall.cli.options import RunFolder

_CallId = Annotated[
    str,
    typer.Argument(
        metavar="ID",
        help="The id of the tool call. `townhall answer RUN` lists the calls that wait.",
    ),
]
_WHAT_NEXT = "Unless the run is still going, its command continues it."


def answer(
    run: RunFolder,
    text: Annotated[
        str | None,
        typer.Argument(help="Your answer. Leave it out to see what the run is waiting for."),
    ] = None,
    to: Annotated[
        str | None,
        typer.Option(
            metavar="ID", help="The id of the question to answer, if several are waiting."
        ),
    ] = None,
) -> None:
    """Answer a run that is waiting for a person's words. This never approves a call."""
    from townhall.api.results import Results
    from townhall.reporting.terminal import waiting_lines

    results = Results(run)
    if text is None:
        print("\n".join(waiting_lines(results.waiting, run)) or "The run is waiting for nobody.")
        return
    results.answer(text, to=to)
    print(f"Answered. {_WHAT_NEXT}")


def approve(
    run: RunFolder,
    call: _CallId,
    arguments: Annotated[
        str | None,
        typer.Option(
            metavar="JSON", help="Replace all the call's arguments with this JSON object."
        ),
    ] = None,
) -> None:
    """Approve a tool call that a run is waiting to make."""
    from townhall.api.results import Results

    Results(run).approve(call, arguments=arguments)
    print(f"Approved. {_WHAT_NEXT}")


def refuse(
    run: RunFolder,
    call: _CallId,
    reason: Annotated[str, typer.Argument(help="Your reason, which the agent is told.")] = "",
) -> None:
    """Refuse a tool call that a run is waiting to make."""
    from townhall.api.results import Results

    Results(run).refuse(call, reason)
    print(f"Refused. {_WHAT_NEXT}")
