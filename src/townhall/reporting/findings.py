"""Print what a run found."""

from collections.abc import Sequence

from rich.text import Text

from townhall.core.console import Console
from townhall.core.text import count, printable
from townhall.learning.report import LearningReport
from townhall.reporting.report import Report
from townhall.studies.backtest.report import BacktestReport, comparison_rows
from townhall.studies.survey.report import SurveyReport, heading

_MOST_LINES = 10


def print_findings(report: Report) -> None:
    out = Console()
    if isinstance(report, SurveyReport):
        _survey(out, report)
        return
    if isinstance(report, BacktestReport) and report.questions:
        _table(out, report.tables()[0])
    if isinstance(report, LearningReport) and (rows := report.table())[1:]:
        _table(out, rows)
    for title, summary in report.findings():
        lead = f"{title} " if title.endswith(("?", ".", "!")) else f"{title}: "
        out.print(Text.assemble((printable(lead), "bold"), printable(summary)))


def print_comparison(reports: Sequence[BacktestReport]) -> None:
    _table(Console(), list(comparison_rows(reports)))


def _table(out: Console, rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    out.print()
    for number, row in enumerate(rows):
        line = "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        out.print(line.rstrip(), style="" if number else "bold")
    out.print()


def _survey(out: Console, report: SurveyReport) -> None:
    for tally in report.questions:
        out.print(f"\n{heading(tally.asked)}", style="bold")
        themes = report.themes(tally.asked)
        shares = tally.shares or {theme.title: theme.estimate for theme in themes}
        width = min(max(map(len, shares), default=0), 40)
        for option, it in shares.items():
            bar = ("█" if out.encoding.startswith("utf") else "#") * round(20 * it.share)
            interval = f"({it.low:.0%} to {it.high:.0%})"
            out.print(f"  {option:{width}}  {it.share:4.0%} {interval:14} {bar}".rstrip())
        written = report.answers_to(tally.asked) if tally.asked.form == "open" else ()
        for person, answer in written[:_MOST_LINES]:
            who = [person.label, *report.chosen_before(answer)[-1:]]
            out.print(f"  {', '.join(who)}: {answer.text}")
        if len(written) > _MOST_LINES:
            out.print(f"  And {len(written) - _MOST_LINES:,} more, in answers.csv.", style="dim")
        for trait in report.chosen if tally.asked.form == "single" else ():
            for label, group in [*report.breakdown(tally.asked, trait).items()][:_MOST_LINES]:
                if group.tally.n:
                    most = max(group.tally.shares.items(), key=lambda pair: pair[1].share)
                    size = count(group.tally.n, "person", "people")
                    often = f"most often {most[0]}, {most[1].share:.0%}"
                    out.print(f"  By {trait}, {label} ({size}): {often}")
        worth = f" {tally.model_worth()}" if tally.calibrated else ""
        out.print(f"  {report.finding(tally)}{worth}", style="dim")
    if report.methods or report.pilot:
        said = report.averaging, report.meaning, report.trust
        out.print("\n" + " ".join(filter(None, said)), style="dim")
    for warning in report.pilot_warnings:
        out.print(f"The pilot does not look random: {warning}.", style="bold")
