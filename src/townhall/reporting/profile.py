"""Print who is in a population, beside the shares that were aimed at."""

import itertools
from collections.abc import Sequence

from townhall.core.console import Console
from townhall.core.text import count
from townhall.people import Person
from townhall.people.profile import TraitCount

_MOST_LINES, _MOST_PEOPLE, _WIDEST = 16, 30, 44
_FEW = 5
"""A population of this size or less is not counted by trait, unless there is a target."""


def print_profile(people: Sequence[Person], source: str, tallies: Sequence[TraitCount]) -> None:
    """Print the people if they are few, and then a table of counts and targets for each trait."""
    out = Console()
    out.print(f"{count(len(people), 'person', 'people')}. {source}")
    if len(people) <= _MOST_PEOPLE:
        for person in people:
            facts = ", ".join(
                f"{name}: {value}"
                for name, value in person.traits.items()
                if value and name != "group"
            )
            facts = facts if len(facts) <= 200 else f"{facts[:200]}..."
            out.print(f"\n{person.name or person.id}: {facts}")
            if person.background:
                out.print(f"  {person.background}")
    tallies = [tally for tally in tallies if len(people) > _FEW or tally.target is not None]
    width = min(max((len(tally.value) for tally in tallies), default=0), _WIDEST)
    for trait, group in itertools.groupby(tallies, lambda tally: tally.trait):
        lines = list(group)
        has_target = lines[0].target is not None
        if not has_target and len(lines) == 1 and lines[0].people == len(people):
            out.print(f"\n{trait}: {lines[0].value}")
            continue
        heading = f"{'people':>8} {'share':>6}{' target    gap' if has_target else ''}"
        title = f"{trait:{width + 2}}" if len(trait) <= width + 2 else f"{trait}\n{'':{width + 2}}"
        out.print(f"\n{title}{heading}", style="bold")
        shown = sorted(lines, key=lambda tally: -tally.share)[:_MOST_LINES]
        for tally in (tally for tally in lines if tally in shown):
            aim = f" {tally.target:6.1%} {_gap(tally):+6.1f}" if has_target else ""
            out.print(f"  {tally.value:{width}}{tally.people:8,} {tally.share:6.1%}{aim}")
        if len(lines) > len(shown):
            out.print(f"  and {len(lines) - len(shown)} more", style="dim")
    if aimed_at := [tally for tally in tallies if tally.target is not None]:
        worst = max(aimed_at, key=lambda tally: abs(_gap(tally)))
        where = f", for {worst.trait} {worst.value}" if _gap(worst) else ""
        out.print(f"\nThe largest gap from a target is {abs(_gap(worst)):.1f} points{where}.")


def _gap(tally: TraitCount) -> float:
    """Return how far a share is from its target, in points."""
    return round(100 * (tally.share - (tally.target or 0)), 1) + 0.0  # Never -0.0.
