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
        Path | None, typer.Argument(help="A run's folder, or a folder of runs. [default: runs]")
    ] = None,
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="On loopback. 0 is any that is free.")
    ] = 0,
    out: Annotated[
        Path | None,
        typer.Option("--export", metavar="FOLDER", help="Write a read-only site there, and stop."),
    ] = None,
    allow: Allow = None,
) -> None:
    """Watch, question and branch runs in a browser, or start one there.

    The model and seed are for studies that you start there. The limits hold for each run apart.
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

    def ready(address: str) -> None:
        print(address, flush=True)
        print("Whoever has that address can read and start runs. Ctrl-C stops.", file=sys.stderr)
        if sys.stdout.isatty():
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(serve(root, port, options, allow or (), ready))
