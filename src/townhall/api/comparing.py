"""Fork a run with a change and without it, under each of several seeds."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Unpack

from townhall.api.forking import Parent, forking
from townhall.api.settings import Options
from townhall.core.errors import InputError
from townhall.engine.forks import Fork
from townhall.engine.study import Study
from townhall.reporting.effects import Effects
from townhall.reporting.outputs import check_effects, write_effects
from townhall.reporting.terminal import Display

MOST_SEEDS = 100


def effects(
    run: str | Path,
    at: str | int,
    *,
    seeds: int = 5,
    say: str | None = None,
    interventions: Any = (),
    without: Any = (),
    study: Study | None = None,
    allow: Iterable[str] = (),
    **options: Unpack[Options],
) -> Effects:
    """Fork with a change and without it, under each of several seeds, and give its effects."""
    with forking(run, study, allow, options, "effects") as parent:
        change = Fork(
            revision=parent.number, at=at, say=say, interventions=interventions, without=without
        )
        return effects_on(parent, change, seeds)


def effects_on(parent: Parent, change: Fork, seeds: int) -> Effects:
    out = parent.given.out
    if not 2 <= seeds <= MOST_SEEDS:
        raise InputError(f"A comparison takes from 2 to {MOST_SEEDS} seeds.")
    if (out / "run.db").exists():
        raise InputError(f"{out} holds a run. A comparison needs another --out.")
    branch, _, _ = parent.course_of(change, None).forks[-1]
    if not any(branch.changes()):
        raise InputError("There is nothing to compare. Give a change, such as --announce TEXT.")
    check_effects(out)
    parent.introduce(branch)
    effects = Effects(out, parent.report, branch.summary(), seeds)
    first = parent.seed if (given := parent.given_seed()) is None else given
    for seed in range(first, first + seeds):
        _add_pair(effects, parent, change, seed)
        if effects.problem:
            break
    write_effects(effects)
    return effects


def _add_pair(effects: Effects, parent: Parent, change: Fork, seed: int) -> None:
    """The changed one starts from the other's journal, so what they share is paid for once."""
    forks = {"same": Fork(revision=parent.number, at=change.at), "changed": change}
    pair, source = [], parent.folder
    for name, it in forks.items():
        settings = parent.settings(changed=it is change)
        Display(quiet=settings.quiet).note(f"Seed {seed}, {name}.")
        left: dict[str, Any] = {"out": effects.folder / f"seed-{seed}-{name}"}
        if settings.max_calls is not None:
            left["max_calls"] = max(0, settings.max_calls - effects.spent.calls)
        if settings.budget is not None:
            left["budget"] = max(0.0, settings.budget - (effects.spent.cost or 0))
        course = parent.course_of(it, seed, changed=it is change)
        results = parent.play(course, settings.model_copy(update=left), source)
        source, effects.spent = results.folder, effects.spent + results.spent
        if not results.complete:
            effects.problem = results._revision.problem
            return
        pair.append(results._report.measures())
    effects.add_pair(seed, pair[0], pair[1])
