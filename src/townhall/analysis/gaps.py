"""The gap between one group of people and everyone else."""

from typing import NamedTuple

FEWEST = 10
"""A group with fewer people than this is not tested against the rest."""


class Gap(NamedTuple):
    """How far a group's figure is from that of everyone else."""

    in_errors: float
    """The difference, in standard errors."""
    is_large: bool
