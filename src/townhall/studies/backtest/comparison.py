"""Put several models' backtests side by side."""

from collections.abc import Sequence
from pathlib import Path

from townhall.core.console import Console
from townhall.reporting.findings import print_table
from townhall.reporting.outputs import render_page, write_files
from townhall.studies.backtest.report import BacktestReport, comparison_rows, comparison_table


def print_comparison(reports: Sequence[BacktestReport]) -> None:
    """Print a table with a row for each model."""
    print_table(Console(), list(comparison_rows(reports)))


def write_comparison(reports: Sequence[BacktestReport], folder: Path) -> Path:
    """Write the comparison as a page and as a CSV file, and return the page's path."""
    variables = {"reports": reports, "comparison_rows": comparison_rows, "whole_page": True}
    page = render_page("studies/backtest/comparison.html", BacktestReport, **variables)
    files = {"comparison.html": page, "comparison.csv": comparison_table(reports)}
    return write_files(files, folder, "comparison")[0]
