from pathlib import Path
from typing import Annotated, Any

import typer

from townhall.core.text import count, one_line

app = typer.Typer(
    no_args_is_help=True, help="List, search and delete what a run's people and agents remember."
)
Run = Annotated[Path, typer.Argument(help="A run's folder.")]
Who = Annotated[
    str | None, typer.Option(metavar="NAME", help="A person's id or name, or an agent's.")
]


@app.command("list")
def list_(run: Run, who: Who = None) -> None:
    """Show all that can be recalled, oldest first."""
    from townhall.api.remembering import Memories

    _show(Memories(run).list(who))


@app.command()
def search(
    run: Run,
    query: str,
    who: Who = None,
    number: Annotated[int, typer.Option(min=1, help="How many to show.")] = 5,
) -> None:
    """Show what comes to mind for these words, the best first."""
    from townhall.api.remembering import Memories

    _show(Memories(run).search(query, who=who, number=number))


@app.command()
def delete(
    run: Run,
    ids: Annotated[list[str] | None, typer.Argument(help="As `list` shows them.")] = None,
    who: Who = None,
) -> None:
    """Erase memories, or all of someone's, from a run's journal and outputs. It cannot be undone.

    The messages that they were made from go too, and all that was drawn from those. Copies that
    were made earlier, such as forks, exports and runs that carried them, are not changed.
    """
    from townhall.api.remembering import Memories

    print(f"Deleted {count(Memories(run).delete(*ids or (), who=who), 'memory', 'memories')}.")


def _show(rows: list[dict[str, Any]]) -> None:
    for it in rows:
        who = it["who"] if it["who"].endswith(it["name"]) else f"{it['name']} ({it['who']})"
        doubt = f" (noted {it['date']}; may be out of date)" if "superseded_by" in it else ""
        print(f"{it['id']}  {one_line(who)}  {it['kind']:7}  {one_line(it['text'])}{doubt}")
    if not rows:
        print("Nothing is remembered. A study keeps memories if it has `memory: true`.")
