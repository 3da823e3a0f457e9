from pathlib import Path
from typing import Annotated

import typer


def new(
    template: Annotated[str | None, typer.Argument(help="Leave it out to list them.")] = None,
    folder: Annotated[Path | None, typer.Argument(help="[default: the template's name]")] = None,
) -> None:
    """Start a study from a template."""
    from townhall.engine.templates import templates, write_template

    if template is None:
        for name, about in templates().items():
            print(f"{name:19}{about}")
        return
    study = write_template(template, folder or Path(template))
    print(f"Wrote {study}. Edit it, then: townhall run {study}")
