"""The `memory` commands: list, search and delete the long-term memories in a run."""

from typing import Annotated, Any

import typer

from townhall.cli.options import RunFolder
from townhall.core.text import count, one_line

app = typer.Typer(
    no_args_is_help=True, help="List, search and delete what a run's people and agents remember."
)
Who = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Limit this to one person or agent, by id or name."),
]


@app.command("list")
def list_memories(run: RunFolder, who: Who = None) -> None:
    """Show the memories that can be recalled, oldest first."""
    from townhall.api.memories import Memories

    _print_memories(Memories(run).list(who))


@app.command()
def search(
    run: RunFolder,
    query: Annotated[str, typer.Argument(help="The words to search for.")],
    who: Who = None,
    number: Annotated[int, typer.Option(metavar="N", min=1, help="How many memories to show.")] = 5,
) -> None:
    """Show the memories that best match some words, the best first."""
    from townhall.api.memories import Memories

    _print_memories(Memories(run).search(query, who=who, number=number))


@app.command()
def delete(
    run: RunFolder,
    ids: Annotated[
        list[str] | None,
        typer.Argument(help="The ids of the memories, as `townhall memory list` shows them."),
    ] = None,
    who: Who = None,
) -> None:
    """Erase memories, or all of someone's, from a run's journal and outputs. It cannot be undone.

    The messages that they were made from go too, and all that was drawn from those. Copies that
    were made earlier, such as forks, exports and runs that carried them, are not changed.
    """
    from townhall.api.memories import Memories

    deleted = Memories(run).delete(*ids or (), who=who)
    print(f"Deleted {count(deleted, 'memory', 'memories')}.")


def _print_memories(rows: list[dict[str, Any]]) -> None:
    for row in rows:
        who = row["who"] if row["who"].endswith(row["name"]) else f"{row['name']} ({row['who']})"
        doubt = f" (noted {row['date']}; may be out of date)" if "superseded_by" in row else ""
        print(f"{row['id']}  {one_line(who)}  {row['kind']:7}  {one_line(row['text'])}{doubt}")
    if not rows:
        print("Nothing is remembered. A study keeps memories if it has `memory: true`.")
