"""The `view` command: serve the viewer, or export it as a static site."""

import contextlib
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from townhall.cli.options import Allow, with_run_options

if TYPE_CHECKING:
    from townhall.api.settings import Options


@with_run_options
def view(
    options: "Options",
    run: Annotated[
        Path | None,
        typer.Argument(help="The folder of a run, or a folder of runs. The default is runs/."),
    ] = None,
    port: Annotated[
        int,
        typer.Option(
            metavar="N",
            min=0,
            max=65535,
            help="The port to serve on, to this machine only. With 0, any free port is used.",
        ),
    ] = 0,
    out: Annotated[
        Path | None,
        typer.Option(
            "--export", metavar="FOLDER", help="Write a read-only site to this folder, and stop."
        ),
    ] = None,
    allow: Allow = None,
) -> None:
    """Watch, question and branch runs in a browser, or start one there.

    --model and --seed apply to the studies that you start there. Each run has its own count
    against --max-calls and --budget.
    """
    import asyncio
    import threading
    import webbrowser

    from townhall.core.errors import InputError
    from townhall.core.files import folder_of
    from townhall.core.text import count
    from townhall.viewer.export import export
    from townhall.viewer.server import serve

    root = Path("runs") if run is None else folder_of(run)
    if run and not root.is_dir():
        raise InputError(f"{run} is not a folder. Give a run's --out folder, or a folder of runs.")
    if out:
        print(f"Wrote {count(export(root, out), 'run')} to {out}, with every prompt and trait.")
        return

    def announce(address: str) -> None:
        print(address, flush=True)
        print("Whoever has that address can read and start runs. Ctrl-C stops.", file=sys.stderr)
        if sys.stdout.isatty():
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(serve(root, port, options, allow or (), announce))
