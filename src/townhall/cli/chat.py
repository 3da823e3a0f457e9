"""The `chat` command: talk to one simulated person in the terminal."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from townhall.cli.options import Columns, Key, split_commas, with_run_options

if TYPE_CHECKING:
    from townhall.api.settings import Options


@with_run_options
def chat(
    options: "Options",
    people: Annotated[
        Path,
        typer.Argument(
            help="A table of people (a CSV, TSV, Excel or JSON Lines file), or a run's folder."
        ),
    ],
    who: Annotated[
        str | None,
        typer.Argument(help="The person's id or name. With a table, leave it out to meet anyone."),
    ] = None,
    columns: Columns = None,
    key: Key = None,
    at: Annotated[
        str | None,
        typer.Option(
            metavar="STEP",
            help="Meet a run's person at this step or time. The default is the run's end.",
        ),
    ] = None,
) -> None:
    """Talk to one person from a table or a run.

    Ctrl-D ends the chat, and the same command continues it.
    """
    from townhall.api.chatting import talk
    from townhall.api.interviewing import chat_in
    from townhall.core.files import folder_of

    if (folder_of(people) / "run.db").is_file():
        if columns or key:
            flag = "--columns" if columns else "--key"
            raise typer.BadParameter("a run's people keep their own", param_hint=flag)
        chat_in(people, who or "", at, _read_messages(), options)
    elif at:
        raise typer.BadParameter(
            f"it goes with a run's folder, and {people} is none", param_hint="--at"
        )
    else:
        talk(people, who, split_commas(columns), _read_messages(), options, key)


def _read_messages() -> Iterator[str]:
    """Yield each line that the user types, until `exit`, `quit` or the end of the input."""
    while True:
        try:
            line = input("You: " if sys.stdin.isatty() else "")
        except EOFError:
            return
        if line.strip().lower() in ("exit", "quit"):
            return
        if line.strip():
            if sys.stdin.isatty():
                print()
            yield line
