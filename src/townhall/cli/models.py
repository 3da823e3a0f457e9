"""The `models` commands: list, download and delete the models that run on this machine."""

from typing import Annotated

import typer

app = typer.Typer(rich_markup_mode=None)
Name = Annotated[
    str,
    typer.Argument(help="The model: a name that `townhall models` lists, or hf:OWNER/REPO[:FILE]."),
]


@app.callback(invoke_without_command=True)
def _list_by_default(context: typer.Context) -> None:
    """List, fetch and remove embedded models."""
    if context.invoked_subcommand is None:
        list_models()


@app.command("list")
def list_models() -> None:
    """Show the models that Townhall knows, and those on this machine."""
    from townhall.models.embedded import store
    from townhall.models.embedded.catalogue import CATALOGUE

    sizes = store.sizes()
    for name in dict.fromkeys([*CATALOGUE, *sizes]):
        entry = CATALOGUE.get(name)
        if store.find(name):
            state = "ready"
        else:
            state = "partly fetched" if name in sizes else "not fetched"
        gigabytes = entry.gigabytes if entry and name not in sizes else sizes[name] / 1e9
        about = f"{entry.repo} ({entry.about})" if entry else ""
        print(f"{name:12} {gigabytes:5.2f} GB  {state:15} {about}".rstrip())
    print(f"\nThey are kept in {store.cache_folder()}; TOWNHALL_CACHE moves that.")


@app.command()
def fetch(name: Name = "local") -> None:
    """Download a model now, so that it works offline."""
    from townhall.models.embedded import store

    print(f"{name} is ready: {store.fetch(name).file}")


@app.command()
def remove(name: Name) -> None:
    """Delete a model from this machine. Runs that used it still open and replay."""
    from townhall.models.embedded import store

    store.remove(name)
    print(f"Removed {name}.")
