"""The options that several commands share."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from townhall.models.remote.providers import PROVIDERS

if TYPE_CHECKING:
    from townhall.api.settings import Options

MODEL_HELP = (
    "local, local:small, local:mini, local:tiny, hf:OWNER/REPO[:FILE], a .gguf file, a folder from "
    "`townhall learn`, or PROVIDER:NAME with one of "
    f"{', '.join(PROVIDERS)}. [default: local]"
)
_RUN_OPTIONS: dict[str, tuple[type, str, str]] = {
    "model": (str, "MODEL", MODEL_HELP),
    "base_url": (
        list[str],
        "URL",
        "An OpenAI-compatible server that knows --model by that name. Repeat it to share the calls "
        "among several.",
    ),
    "out": (Path, "FOLDER", "The run's folder. [default: one under runs/]"),
    "seed": (int, "N", "Decides the sample and all else that is random. [default: 0]"),
    "concurrency": (int, "N", "The most calls at a time. [default: 16, for each worker]"),
    "cluster": (str, "WHERE", "Run on Dask: a scheduler's address, or local:N for N workers here."),
    "max_calls": (int, "N", "Stop before sending more requests than this."),
    "budget": (float, "USD", "Stop before spending more than this."),
    "price": (
        str,
        "INPUT,OUTPUT",
        "US dollars per million tokens, for a model with no listed price.",
    ),
    "window": (int, "TOKENS", "The model's context window."),
    "timeout": (float, "SECONDS", "How long one call may take."),
}
_RUN_SWITCHES = {
    "offline": "Use only the journal's results, and make no call.",
    "retry_missing": "Ask again for the answers that are missing from an earlier run.",
}

RunFolder = Annotated[Path, typer.Argument(help="A run's folder.")]
Columns = Annotated[
    str | None,
    typer.Option(
        metavar="A,B,...", help="What the model is told. [default: what identifies nobody]"
    ),
]
Key = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="It says who each row is. [default: id]")
]
Weight = Annotated[str | None, typer.Option(metavar="COLUMN", help="Weight by this.")]
DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Estimate calls, tokens, cost and time, and stop.")
]
Allow = Annotated[
    list[str] | None,
    typer.Option(
        metavar="WHAT",
        help="Let a study file do more: read:FOLDER, code, run:PROGRAM, host:HOST, env:VARIABLE or "
        "model:NAME. May be repeated.",
    ),
]
Wait = Annotated[
    bool, typer.Option("--wait", help="Stay until `townhall answer` gives a person's answer.")
]
By = Annotated[
    list[str] | None, typer.Option(metavar="TRAIT", help="Break the results down. May be repeated.")
]


def with_run_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the flags of a run, which it receives together as `options`.

    A flag that the command declares itself is left to it.
    """
    own = [p for p in inspect.signature(command).parameters.values() if p.name != "options"]
    taken = {k: v for k, v in _RUN_OPTIONS.items() if k not in (p.name for p in own)}

    @wraps(command)
    def wrapped(**given: Any) -> None:
        options = {name: given.pop(name) for name in (*taken, *_RUN_SWITCHES)}
        command(options=_parsed(options), **given)

    flags: list[tuple[str, Any, object]] = [
        (
            name,
            Annotated[
                kind | None, typer.Option(f"--{name.replace('_', '-')}", metavar=meta, help=text)
            ],
            None,
        )
        for name, (kind, meta, text) in taken.items()
    ]
    flags += [
        (name, Annotated[bool, typer.Option(f"--{name.replace('_', '-')}", help=text)], False)
        for name, text in _RUN_SWITCHES.items()
    ]
    shared = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind)
        for name, kind, default in flags
    ]
    wrapped.__dict__["__signature__"] = inspect.Signature([*own, *shared])
    wrapped.__annotations__ = {parameter.name: parameter.annotation for parameter in own + shared}
    return wrapped


def split(listing: str | None) -> tuple[str, ...] | None:
    return None if listing is None else tuple(item for item in listing.split(",") if item.strip())


def _parsed(given: dict[str, Any]) -> "Options":
    given["base_url"] = ",".join(given["base_url"]) if given["base_url"] else None
    if given["price"] is not None:
        try:
            prompt, reply = map(float, given["price"].split(","))
        except ValueError:
            raise typer.BadParameter("write it like 0.15,0.60", param_hint="--price") from None
        given["price"] = prompt, reply
    options: Any = {name: value for name, value in given.items() if value is not None}
    return options  # type: ignore[no-any-return]
