"""Fork a run with a change and without it, under each of several seeds."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Unpack

from townhall.api.forking import Parent, forking
from townhall.api.settings import Options
from townhall.core.errors import InputError
from townhall.core.keywords import OneOrMore, SettingsInput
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
    interventions: OneOrMore[SettingsInput] = (),
    without: OneOrMore[int] = (),
    study: Study | None = None,
    allow: Iterable[str] = (),
    **options: Unpack[Options],
) -> Effects:
    """Measure what a change does to a run, and write a report of it to `out`.

    The run is forked at `at` with the change and without it, under each of several `seeds`. The
    other arguments are those of `fork`.
    """
    with forking(run, study, allow, options, "effects") as parent:
        change = Fork(
            revision=parent.number, at=at, say=say, interventions=interventions, without=without
        )
        return effects_on(parent, change, seeds)


def effects_on(parent: Parent, change: Fork, seeds: int) -> Effects:
    """Play a pair of forks for each seed, and write and return the comparison."""
    out = parent.options.out
    if not 2 <= seeds <= MOST_SEEDS:
        raise InputError(f"A comparison takes from 2 to {MOST_SEEDS} seeds.")
    if (out / "run.db").exists():
        raise InputError(f"{out} holds a run. A comparison needs another --out.")
    branch, _, _ = parent.plan_fork(change, None).forks[-1]
    if not any(branch.changes()):
        raise InputError("There is nothing to compare. Give a change, such as --announce TEXT.")
    check_effects(out)
    parent.introduce(branch)
    effects = Effects(out, parent.report, branch.summary(), seeds)
    given_seed = parent.given_seed()
    first = parent.seed if given_seed is None else given_seed
    for seed in range(first, first + seeds):
        _add_pair(effects, parent, change, seed)
        if effects.problem:
            break
    write_effects(effects)
    return effects


def _add_pair(effects: Effects, parent: Parent, change: Fork, seed: int) -> None:
    """Play one seed's forks. The changed one starts from the other's journal, to save calls."""
    forks = {"same": Fork(revision=parent.number, at=change.at), "changed": change}
    pair, source = [], parent.folder
    for name, fork in forks.items():
        settings = parent.settings(changed=fork is change)
        Display(quiet=settings.quiet).note(f"Seed {seed}, {name}.")
        overrides: dict[str, Any] = {"out": effects.folder / f"seed-{seed}-{name}"}
        if settings.max_calls is not None:
            overrides["max_calls"] = max(0, settings.max_calls - effects.spent.calls)
        if settings.budget is not None:
            overrides["budget"] = max(0.0, settings.budget - (effects.spent.cost or 0))
        plan = parent.plan_fork(fork, seed, changed=fork is change)
        results = parent.play(plan, settings.model_copy(update=overrides), source)
        source, effects.spent = results.folder, effects.spent + results.spent
        if not results.complete:
            effects.problem = results._revision.problem
            return
        pair.append(results._report.measures())
    effects.add_pair(seed, pair[0], pair[1])
