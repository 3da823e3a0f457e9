"""Reach the report behind a `Results`, which the command prints but users are not promised."""

from townhall.api.results import Results
from townhall.reporting.report import Report


def report_of(results: Results) -> Report:
    """Return the report from which a run's outputs were written."""
    return results._report
