"""Show a run as it happens. Speech goes to standard output and progress to standard error."""

import contextlib
from collections.abc import Iterator, Sequence

from rich.text import Text

from townhall.core.console import Bar, Console
from townhall.core.events import (
    Answered,
    Checked,
    Coded,
    Event,
    Explained,
    Extracted,
    Forecast,
    Invented,
    Judged,
    Listed,
    Missed,
    Primed,
    Probed,
    Replayed,
    Said,
    Skipped,
    Voted,
    Weighed,
    Written,
)
from townhall.core.model import Usage
from townhall.core.text import count, printable
from townhall.reports.backtest import BacktestReport, comparison_rows
from townhall.reports.report import Report
from townhall.reports.survey import SurveyReport, heading

_STEPS = (Answered | Missed | Skipped | Coded | Primed | Probed | Checked | Invented) | (
    Written | Listed | Voted | Extracted | Judged | Weighed | Explained | Replayed | Forecast
)
_COLOURS = ("cyan", "green", "magenta", "yellow", "blue", "red")


class Display:
    def __init__(self, *, quiet: bool = False) -> None:
        self._out, self._err = Console(quiet=quiet), Console(stderr=True, quiet=quiet)
        self._bar: Bar | None = None
        self._colours: dict[str, str] = {}
        self.muted: str | None = None
        """A speaker whose words are not to be printed."""

    def silence(self) -> None:
        self._out.quiet = self._err.quiet = True

    def note(self, text: str) -> None:
        self._err.print(printable(text), style="dim")

    @contextlib.contextmanager
    def progress(self, steps: int, noun: str) -> Iterator[None]:
        with Bar(self._err, steps, noun).shown() as self._bar:
            yield
        self._bar = None

    def saw(self, event: Event) -> None:
        if isinstance(event, Said) and event.speaker != self.muted:
            self._say(event)
        is_turn = isinstance(event, Said) and event.role == "participant"
        if self._bar and (is_turn or isinstance(event, _STEPS)):
            self._bar.advance()

    def skipped(self, steps: int) -> None:
        if self._bar:
            self._bar.skip(steps)

    def expect(self, steps: int) -> None:
        if self._bar:
            self._bar.extend(steps)

    def _say(self, said: Said) -> None:
        colour = "dim"
        if said.role == "participant":
            unused = _COLOURS[len(self._colours) % len(_COLOURS)]
            colour = self._colours.setdefault(said.speaker, unused)
        who = f"{said.speaker}, aside to {said.to}" if said.aside else said.speaker
        line = Text.assemble((printable(f"{who}: "), f"bold {colour}"), printable(said.text))
        # On a terminal the bar's console prints it, which keeps the bar below the line.
        shared = self._bar and self._err.is_terminal and self._out.is_terminal
        (self._err if shared else self._out).print(line, end="\n\n")

    def findings(self, report: Report) -> None:
        if isinstance(report, SurveyReport):
            self._survey(report)
            return
        if isinstance(report, BacktestReport) and report.questions:
            self._table(report.tables()[0])
        for title, summary in report.findings():
            self._out.print(Text.assemble((printable(f"{title}: "), "bold"), printable(summary)))

    def comparison(self, reports: Sequence[BacktestReport]) -> None:
        self._table(list(comparison_rows(reports)))

    def _table(self, rows: Sequence[Sequence[str]]) -> None:
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        self._out.print()
        for number, row in enumerate(rows):
            line = "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True))
            self._out.print(line.rstrip(), style="" if number else "bold")
        self._out.print()

    def _survey(self, report: SurveyReport) -> None:
        for tally in report.questions:
            self._out.print(f"\n{heading(tally.asked)}", style="bold")
            themes = report.themes(tally.asked)
            shares = tally.shares or {theme.title: theme.estimate for theme in themes}
            width = min(max(map(len, shares), default=0), 40)
            for option, it in shares.items():
                bar = ("█" if self._out.encoding.startswith("utf") else "#") * round(20 * it.share)
                interval = f"({it.low:.0%} to {it.high:.0%})"
                self._out.print(f"  {option:{width}}  {it.share:4.0%} {interval:14} {bar}".rstrip())
            for person, answer in report.answers_to(tally.asked)[:8] * (tally.asked.form == "open"):
                who = ", ".join([person.name or person.person, *report.chosen_before(answer)[-1:]])
                self._out.print(f"  {who}: {answer.text}")
            worth = f" {tally.model_worth()}" if tally.calibrated else ""
            self._out.print(f"  {report.finding(tally)}{worth}", style="dim")
        if report.methods or report.pilot:
            self._out.print(f"\n{report.meaning} {report.trust}", style="dim")
        for warning in report.pilot_warnings:
            self._out.print(f"The pilot does not look random: {warning}.", style="bold")


def describe_usage(usage: Usage) -> str:
    if not usage.calls:
        return "no calls"
    cached = f" ({usage.cached_tokens:,} from the cache)" if usage.cached_tokens else ""
    cost = "price unknown" if usage.cost is None else dollars(usage.cost)
    return (
        f"{count(usage.calls, 'call')}, {usage.prompt_tokens:,} prompt tokens{cached}, "
        f"{usage.reply_tokens:,} reply tokens, {cost}"
    )


def dollars(amount: float) -> str:
    return "free" if not amount else f"${amount:,.2f}" if amount >= 0.1 else f"${amount:.4f}"
