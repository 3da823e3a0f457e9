"""Backtests: score a model against real people's answers."""

from townhall.engine.kinds import Kind, register
from townhall.studies.backtest.report import BacktestReport
from townhall.studies.backtest.study import Backtest
from townhall.studies.backtest.verdict import save_verdict

__all__ = ["Backtest"]

register(Kind("backtest", study=Backtest, report=BacktestReport, after_run=save_verdict))
