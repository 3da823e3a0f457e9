"""Backtests: score a model against real people's answers."""

from townhall.studies.backtest.study import Backtest

__all__ = ["Backtest"]
