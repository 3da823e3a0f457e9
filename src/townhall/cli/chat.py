import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from townhall.cli.options import Columns, Key, split, with_run_options

if TYPE_CHECKING:
    from townhall.api.settings import Options


@with_run_options
def chat(
    options: "Options",
    people: Annotated[
        Path, typer.Argument(help="A CSV, TSV, Excel or JSON Lines file, or a run's folder.")
    ],
    who: Annotated[
        str | None, typer.Argument(help="An id or a name. [default: anyone in a table]")
    ] = None,
    columns: Columns = None,
    key: Key = None,
    at: Annotated[
        str | None,
        typer.Option(metavar="STEP", help="In a run, a step or a time. [default: its end]"),
    ] = None,
) -> None:
    """Talk to one person from a table or a run. Ctrl-D ends it; the same command continues."""
    from townhall.api.chatting import talk
    from townhall.api.interviewing import chat_in
    from townhall.core.files import folder_of

    if (folder_of(people) / "run.db").is_file():
        if columns or key:
            flag = "--columns" if columns else "--key"
            raise typer.BadParameter("a run's people keep their own", param_hint=flag)
        chat_in(people, who or "", at, _typed(), options)
    elif at:
        raise typer.BadParameter(
            f"it goes with a run's folder, and {people} is none", param_hint="--at"
        )
    else:
        talk(people, who, split(columns), _typed(), options, key)


def _typed() -> Iterator[str]:
    while True:
        try:
            line = input("You: " if sys.stdin.isatty() else "")
        except EOFError:
            return
        if line.strip().lower() in ("exit", "quit"):
            return
        if line.strip():
            print(end="\n" * sys.stdin.isatty())
            yield line
