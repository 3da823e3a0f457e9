"""Keep a finished backtest's verdict on its model, for later surveys to carry."""

from townhall.journal import Run
from townhall.polling.verdicts import keep_verdict
from townhall.studies.backtest.report import BacktestReport


def save_verdict(report: BacktestReport, run: Run) -> None:
    """Store the verdict unless that of a larger backtest is stored, and tell the user which."""
    if not report.verdict:
        return
    if keep_verdict(report.revision.model, report.verdict, run.weights):
        run.context.note("Surveys on this model will carry this verdict, and ask in its best way.")
    else:
        run.context.note("Surveys on this model keep the verdict of a larger backtest.")
