import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from townhall.cli.options import Allow, Columns, DryRun, Key, Weight, split, with_run_options

if TYPE_CHECKING:
    from townhall.api.populating import Casting
    from townhall.api.settings import Options

_SOURCE = (
    "us-adults; a table; a persona or a folder of them; a YAML file with `people:`; or a "
    "description in quotes."
)


@with_run_options
def people(
    options: "Options",
    source: Annotated[str, typer.Argument(help=_SOURCE)],
    sample: Annotated[int | None, typer.Option(metavar="N", help="How many to draw.")] = None,
    where: Annotated[
        list[str] | None,
        typer.Option(metavar="TRAIT=CONDITION", help="Like age=18-29. May be repeated."),
    ] = None,
    quota: Annotated[
        list[str] | None,
        typer.Option(metavar="TRAIT=VALUE:SHARE", help="Like sex=Female:60%. May be repeated."),
    ] = None,
    rake: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Weight to its variable, value and share.")
    ] = None,
    targets: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Only compare with such a file.")
    ] = None,
    columns: Columns = None,
    key: Key = None,
    weight: Weight = None,
    save: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the people as .csv or .jsonl.")
    ] = None,
    dry_run: DryRun = False,
    allow: Allow = None,
) -> None:
    """Draw people, show who they are, and save them. Only a description needs a model."""
    from townhall.api import populating
    from townhall.cli.run import carry_out
    from townhall.core.inputs import files_in

    quotas: dict[str, dict[str, str]] = {}
    for trait, value, share in _pieces(quota, r"(.+?)=(.+):(.+)", "--quota", "sex=Female:60%"):
        quotas.setdefault(trait, {})[value] = share
    conditions = _pieces(where, r"([^=<>!]+)(?:=|(?=[<>!]))(.+)", "--where", "age=18-29")
    if len(dict(conditions)) < len(conditions):
        raise typer.BadParameter("give a trait once, as in age=18-29", param_hint="--where")
    flags = {"sample": sample, "where": dict(conditions) or None, "quotas": quotas or None}
    casting = _casting(
        source,
        {
            **flags,
            "rake": rake,
            "targets": targets,
            "key": key,
            "columns": split(columns),
            "weight": weight,
        },
        allow or [],
    )
    if Path(options.get("out") or "").suffix.lower() in populating.SAVED_AS:
        raise typer.BadParameter("that is a run's folder. Use --save FILE", param_hint="--out")
    if save:
        populating.checked_target(save, list(files_in(casting.people)))
    if dry_run:
        carry_out(casting, options, casting.folder(), dry_run=True)
        return
    try:
        drawn = populating.draw_for(casting, options)
    except KeyboardInterrupt:
        print("\nInterrupted. The same command continues.", file=sys.stderr)
        raise typer.Exit(130) from None
    if save:
        drawn.save(save)
    populating.print_drawn(drawn, save)


def _pieces(given: list[str] | None, pattern: str, flag: str, example: str) -> list[Any]:
    found = [re.fullmatch(pattern, text) for text in given or ()]
    if not all(found):
        raise typer.BadParameter(f"write it like {example}", param_hint=flag)
    return [tuple(map(str.strip, match.groups())) for match in found if match]


def _casting(source: str, flags: dict[str, Any], allow: list[str]) -> "Casting":
    from townhall.api.populating import Casting, casting_in
    from townhall.core.errors import InputError
    from townhall.core.text import suggest_spelling
    from townhall.people.builtin import CREDITS

    flags = {name: value for name, value in flags.items() if value is not None}
    if re.search(r"\.ya?ml$", source, re.IGNORECASE):
        return casting_in(Path(source), flags, allow)
    is_file = len(source.encode(errors="replace")) < 250 and Path(source).exists()
    if is_file or source in CREDITS or re.search(r"\.\w{2,6}$", source):
        return Casting(people={"file": source, **flags})
    if re.fullmatch(r"[\w/\\.-]*", source, re.ASCII):  # More likely a slip than a description.
        raise InputError(
            f"There is no file or population {source!r}. "
            f"{suggest_spelling(source, CREDITS)} A description "
            'takes a few words in quotes, like "nurses in Ohio".'
        )
    return Casting(people={"describe": source, **flags})
