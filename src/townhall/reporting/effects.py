"""Measure what a change did, from forks with it and without it that are paired by seed."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from townhall.analysis.contrasts import mean_scores
from townhall.analysis.shares import IntervalEstimate
from townhall.core.model import NOTHING, Usage
from townhall.core.text import count
from townhall.reporting.report import FORMAT, Report

if TYPE_CHECKING:
    import pandas

Measures = dict[str, float]
COLUMNS = ("measure", "without", "with", "effect", "low", "high", "seeds")


def is_share(measure: str) -> bool:
    """Return whether a measure is a share, going by the end of its name, as in `q1: share`."""
    return "share" in measure.rpartition(": ")[2].split()


def format_measure(measure: str, value: float, *, signed: bool = False) -> str:
    """Format a measure's value. A share is a percentage, and a `signed` gap in one is in points."""
    sign = "+" if signed else ""
    if is_share(measure):
        return f"{100 * value + 0.0:{sign}.0f}{'' if signed else '%'}".replace("-0", "+0")
    return f"{value:{sign},.{3 if abs(value) < 1 else 1}f}".rstrip("0").rstrip(".")


@dataclass(frozen=True)
class Effect:
    """The effect of a change on one measure, averaged over the seeds."""

    measure: str
    without: float
    changed: float
    gap: IntervalEstimate
    seeds: int
    varies: bool
    """Whether the seeds gave different gaps. If not, there is no telling how sure it is."""

    @property
    def is_clear(self) -> bool:
        """Whether the interval of the gap leaves out zero."""
        return self.varies and (self.gap.low > 0 or self.gap.high < 0)

    @property
    def is_steady(self) -> bool:
        """Whether the measure moved, and by the same amount under every seed."""
        return self.seeds > 1 and not self.varies and abs(self.gap.share) > 1e-9

    def figures(self) -> tuple[str, ...]:
        """Return as text the mean without the change and with it, the gap, and the gap's range."""
        gaps = self.gap.share, self.gap.low, self.gap.high
        gap, low, high = (format_measure(self.measure, number, signed=True) for number in gaps)
        if self.varies:
            span = f"{low} to {high}"
        else:
            span = "the same under each seed" if self.seeds > 1 else ""
        return (
            format_measure(self.measure, self.without),
            format_measure(self.measure, self.changed),
            gap,
            span,
        )


@dataclass(repr=False)
class Effects:
    """What a change did to each of a run's measures, over several seeds. `effects` returns it."""

    folder: Path
    """The folder that holds `effects.html`, the tables and a run for each fork."""
    _parent: Report
    _fork: dict[str, Any]
    seeds: int
    """How many seeds were asked for."""
    _pairs: dict[int, tuple[Measures, Measures]] = field(default_factory=dict)
    """For each seed that is done, the measures without the change and with it."""
    problem: str = ""
    """Why some forks are unfinished. It is empty if they all finished."""
    spent: Usage = NOTHING
    """The calls, tokens and cost that were used to get this result."""

    @property
    def complete(self) -> bool:
        """Whether every fork finished."""
        return not self.problem

    def table(self) -> "pandas.DataFrame":
        """Return a data frame with a row for each measure, as in `effects.csv`."""
        import pandas

        return pandas.DataFrame(self._rows(), columns=list(COLUMNS))

    def add_pair(self, seed: int, same: Measures, changed: Measures) -> None:
        """Record one seed's measures, without the change and with it."""
        self._pairs[seed] = same, changed

    def _effects(self) -> list[Effect]:
        return estimate_effects(list(self._pairs.values()))

    def _rows(self) -> list[list[Any]]:
        rows = []
        for effect in self._effects():
            gap, *span = effect.gap.as_json().values()
            means = round(effect.without, 6), round(effect.changed, 6)
            rows.append(
                [
                    effect.measure,
                    *means,
                    gap,
                    *(span if effect.varies else (None, None)),
                    effect.seeds,
                ]
            )
        return rows

    def _seed_rows(self) -> list[tuple[object, ...]]:
        return [
            (seed, name, round(value, 6), round(changed[name], 6))
            for seed, (same, changed) in self._pairs.items()
            for name, value in same.items()
            if name in changed
        ]

    def _as_json(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "kind": "effects",
            "complete": self.complete,
            **({"problem": self.problem} if self.problem else {}),
            "at": self._fork["at"],
            "changes": self._fork["changes"],
            "effects": [dict(zip(COLUMNS, row, strict=True)) for row in self._rows()],
            "seeds": {
                seed: {"without": same, "with": changed}
                for seed, (same, changed) in self._pairs.items()
            },
        }

    def __repr__(self) -> str:
        lines = [f"Simulated effects over {count(len(self._pairs), 'seed')}, with 95% intervals:"]
        for effect in self._effects():
            without, changed, gap, span = effect.figures()
            if is_share(effect.measure):
                gap += " points"
            if span:
                gap += f" ({span})"
            lines.append(f"  {effect.measure}: {without} without, {changed} with, {gap}")
        return "\n".join(lines)


def estimate_effects(pairs: list[tuple[Measures, Measures]]) -> list[Effect]:
    """Return each measure's mean gap, with Student's interval over the pairs that have it."""
    effects = []
    for name in dict.fromkeys(name for same, _ in pairs for name in same):
        both = np.array(
            [
                (before[name], after[name])
                for before, after in pairs
                if name in before and name in after
            ]
        )
        if len(both):
            gaps = both[:, 1:] - both[:, :1]
            gap = mean_scores(gaps, np.ones(len(both))).estimate(0)
            if is_share(name):
                gap = replace(gap, low=max(gap.low, -1), high=min(gap.high, 1))
            without, changed = both.mean(axis=0).tolist()
            effects.append(
                Effect(name, without, changed, gap, len(both), bool(np.ptp(gaps) > 1e-9))
            )
    return effects
