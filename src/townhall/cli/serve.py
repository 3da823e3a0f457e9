"""The `serve` command: offer a study to other programs over MCP."""

from typing import TYPE_CHECKING, Annotated

import typer

from townhall.cli.options import Allow, StudySource, with_run_options

if TYPE_CHECKING:
    from townhall.api.settings import Options


@with_run_options
def serve(
    options: "Options",
    study: StudySource,
    port: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=1,
            max=65535,
            help="Serve over HTTP on this port instead, to this machine only.",
        ),
    ] = None,
    allow: Allow = None,
) -> None:
    """Serve a team, or a study's people, as an MCP tool on standard input and output."""
    from townhall.api import serving
    from townhall.api.building import open_study

    with open_study(study, allow or ()) as (loaded, name):
        serving.serve(loaded, name, port, options)
