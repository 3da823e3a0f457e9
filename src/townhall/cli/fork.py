import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from townhall.cli.options import Allow, DryRun, Wait, with_run_options
from townhall.cli.run import interruptible, print_estimate, print_results

if TYPE_CHECKING:
    from townhall.api.settings import Options


def _text(help_: str, metavar: str = "TEXT", *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help_)


@with_run_options
def fork(
    options: "Options",
    run: Annotated[Path, typer.Argument(help="A run's folder. It is left as it is.")],
    at: Annotated[str, _text("A step's number, or a time such as 12:00 or 'round 2'.", "STEP")],
    say: Annotated[str | None, _text("Other words for the message at that step.")] = None,
    announce: Annotated[
        list[str] | None, _text("News that reaches people. May be repeated.")
    ] = None,
    whisper: Annotated[
        list[str] | None, _text("A thought that comes as their own. Likewise.")
    ] = None,
    trait: Annotated[
        list[str] | None, _text("A change in who they are. May be repeated.", "NAME=VALUE")
    ] = None,
    to: Annotated[
        list[str] | None,
        _text("Whom those three are for. Repeat it for each. [default: everyone]", "WHO"),
    ] = None,
    thing: Annotated[
        list[str] | None, _text("A change in a town. May be repeated.", "NAME=STATE", "--object")
    ] = None,
    when: Annotated[str | None, _text("Hold the change until someone's words show this.")] = None,
    without: Annotated[
        list[int] | None, _text("Keep the study's Nth intervention from firing.", "N")
    ] = None,
    seeds: Annotated[
        int | None,
        typer.Option(metavar="N", min=2, help="Compare with no change, over this many seeds."),
    ] = None,
    study: Annotated[
        Path | None, _text("The run's study, if its files have moved.", "FILE")
    ] = None,
    dry_run: DryRun = False,
    allow: Allow = None,
    wait: Wait = False,
) -> None:
    """Branch a run at a step, with a change. The shared past costs nothing.

    --model and --seed hold from that step on, and are the parent's unless given.
    """
    from townhall.api.comparing import effects_on
    from townhall.api.forking import forking
    from townhall.core.errors import InputError
    from townhall.engine.forks import Fork
    from townhall.engine.loader import load_study
    from townhall.reporting.terminal import Display
    from townhall.reporting.usage import describe_usage

    options["wait"] = wait
    traits = [_pairs(trait, "--trait")] if trait else None
    personal: dict[str, Any] = {"announce": announce, "whisper": whisper, "traits": traits}
    interventions: list[dict[str, Any]] = [
        {key: it, "to": to or ()} for key, given in personal.items() for it in given or ()
    ]
    if to and not interventions:
        raise InputError("--to goes with --announce, --whisper or --trait.")
    interventions += [{"objects": _pairs(thing, "--object")}] if thing else []
    if when and not interventions:
        raise InputError("--when goes with --announce, --whisper, --trait or --object.")
    given = load_study(study, allow=allow or ()) if study else None
    name = "effects" if seeds else "fork"
    with (
        forking(run, given, allow or (), options, name, continues=True) as parent,
        interruptible() as started,
    ):
        interventions = [it | {"when": when} for it in interventions]
        change = Fork(
            revision=parent.number, at=at, say=say, interventions=interventions, without=without
        )
        if dry_run:
            print_estimate(one := parent.estimate(change))
            if seeds:
                calls = one.usage.calls * (forks := 2 * seeds - 1)
                print(f"That is one fork. The comparison takes {forks}, or about {calls:,} calls.")
            print("This is rough: what people do after a change can double it.")
            return
        if seeds is None:
            print_results(results := parent.branch(change), started)
            raise typer.Exit(0 if results.complete else 3)
        effects = effects_on(parent, change, seeds)
    print(f"\n{effects}")
    Display().note(f"This took {describe_usage(effects.spent)}.")
    print(f"Report: {effects.folder / 'effects.html'}")
    if not effects.complete:
        print(f"Incomplete. {effects.problem} The same command continues.", file=sys.stderr)
        raise typer.Exit(3)


def _pairs(given: list[str] | None, flag: str) -> dict[str, str] | None:
    for it in given or ():
        if not all(part.strip() for part in it.partition("=")):
            raise typer.BadParameter(f"write {it!r} as a name, = and a value", param_hint=flag)
    return dict(it.split("=", 1) for it in given) if given else None
