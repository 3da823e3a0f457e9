"""Put best estimates into calibrated tallies, and check that the pilot looks random."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from townhall.analysis.differences import gap_in_errors, significant
from townhall.analysis.ppi import Sample, real_only
from townhall.analysis.scoring import Mask
from townhall.analysis.shares import Array, effective_size
from townhall.analysis.shrinkage import OVERALL, WITHIN_GROUPS, Case, best_estimates, tilted, within
from townhall.polling.tally import Tally, positions

_FEWEST_STEPS = 4
_ROUNDING = 1e-5
_ALARM = 0.01
"""How often a pilot that is random is said not to look it, at most."""


def with_best(tallies: Sequence[Tally], wholes: Sequence[Tally] | None = None) -> list[Tally]:
    """Estimate everyone's shares or, given the tally that each is a part of, groups' shares."""
    parents: Sequence[Tally | None] = wholes or [None] * len(tallies)
    cases = [list(_cases(tally, whole)) for tally, whole in zip(tallies, parents, strict=True)]
    worths = WITHIN_GROUPS if wholes else OVERALL
    found = iter(best_estimates([case for own in cases for case in own], worths))
    return [
        _with(tally, [next(found) for _ in own]) if own else tally
        for tally, own in zip(tallies, cases, strict=True)
    ]


def _cases(tally: Tally, whole: Tally | None) -> Iterator[Case]:
    if not (tally.calibrated and tally.asked.options):
        return
    several, options = tally.asked.form == "multi", len(tally.asked.options)
    base = np.full(options, 1 / options)
    if several and tally.real_n:  # How many people pick in all is well known even from a few.
        base = np.full(options, np.clip(tally.correction.mean.mean(), 0.02, 0.98))
    lean = _simulated(tally) - base if tally.n else np.zeros(options)
    if whole and whole.best is not None:
        base, lean = whole.best, np.zeros(options)
        if tally.n:  # A few simulated people say little about their group.
            lean = (_simulated(tally) - _simulated(whole)) * tally.n / (tally.n + 4)
    shares, size = np.zeros(options), 0.0
    if tally.real_n:
        shares, size = np.clip(tally.correction.mean, 0, 1), float(tally.correction.sizes.mean())
        size = max(size, effective_size(tally.correction.real.weights))
    if not several:
        shares = shares / (shares.sum() or 1)
        if len(tally.asked.scale) >= _FEWEST_STEPS and not whole:
            # The pilot alone says where on a scale people are, or means and boxes would be biased.
            places = positions(tally.asked)
            mean = float(size * shares @ places + 0.25) / (size + 0.5)
            base, model = tilted(base, places, mean), tilted(base + lean, places, mean)
            lean = model - base
        yield Case(size * shares, base, lean)
        return
    for share, usual, more in zip(shares, base, lean, strict=True):  # Each is a yes or a no.
        yes_no = np.array([[share, usual, more], [1 - share, 1 - usual, -more]]).T
        yield Case(size * yes_no[0], yes_no[1], yes_no[2])


def _simulated(tally: Tally) -> Array:
    return np.array([estimate.share for estimate in tally.simulated.shares.values()])


def _with(tally: Tally, estimates: Sequence[Array]) -> Tally:
    """Return the tally with its best estimates, moved as little as keeps them in bounds."""
    low, high = _bounds(tally)
    if tally.asked.form == "multi":
        return replace(tally, best=np.clip([yes for yes, _ in estimates], low, high))
    return replace(tally, best=within(estimates[0], low, high))


def _bounds(tally: Tally) -> tuple[Array, Array]:
    """Return the least and the most that each corrected share may be.

    It stays inside its interval and, as far as that allows, between the real share and the model's.
    """
    low, high = np.array([(share.low, share.high) for share in tally.unbiased.values()]).T
    if not (tally.real_n and tally.n):
        return low, high
    sources = [tally.correction.real.mean, _simulated(tally)]
    least, most = np.clip(np.sort(sources, axis=0), low, high)
    can_add_up = least.sum() <= 1 + _ROUNDING and most.sum() >= 1 - _ROUNDING
    return (least, most) if can_add_up or tally.asked.form == "multi" else (low, high)


def unlike_the_rest(
    groups: Mapping[tuple[str, str], Mask], observed: Mask, weights: Array, real_weights: Array
) -> list[tuple[str, str, float, float]]:
    """Give each trait and group whose share in the pilot is beyond chance, and both shares."""
    others = ~observed & (weights > 0)
    if not (groups and observed.any() and others.any()):
        return []
    members = np.column_stack(list(groups.values()))
    pilot = real_only(Sample.of(members[observed], real_weights[observed])).shares()
    rest = real_only(Sample.of(members[others], weights[others])).shares()
    both = dict(zip(groups, zip(pilot, rest, strict=True), strict=True))
    odd = significant({key: gap_in_errors(*pair) for key, pair in both.items()}, _ALARM)
    return [(*key, both[key][0].share, both[key][1].share) for key in odd]
