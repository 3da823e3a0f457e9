"""The `new` command: list the templates, or copy one into a folder."""

from pathlib import Path
from typing import Annotated

import typer


def new(
    template: Annotated[
        str | None, typer.Argument(help="The template's name. Leave it out to list the templates.")
    ] = None,
    folder: Annotated[
        Path | None,
        typer.Argument(help="The folder to write. By default, it has the template's name."),
    ] = None,
) -> None:
    """Start a study from a template."""
    from townhall.engine.templates import templates, write_template

    if template is None:
        for name, about in templates().items():
            print(f"{name:19}{about}")
        return
    study = write_template(template, folder or Path(template))
    print(f"Wrote {study}. Edit it, then: townhall run {study}")
