from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from townhall.cli.options import Allow, with_run_options

if TYPE_CHECKING:
    from townhall.api.settings import Options


@with_run_options
def serve(
    options: "Options",
    study: Annotated[Path, typer.Argument(help="A study file, its folder, or a template's name.")],
    port: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, max=65535, help="Serve over HTTP, on loopback."),
    ] = None,
    allow: Allow = None,
) -> None:
    """Serve a team, or a study's people, as an MCP tool on standard input and output."""
    from townhall.api import serving
    from townhall.api.building import open_study

    with open_study(study, allow or ()) as (loaded, name):
        serving.serve(loaded, name, port, options)
