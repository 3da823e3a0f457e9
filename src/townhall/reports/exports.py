"""A survey's results as a workbook, and its charts as files for slides."""

import io
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from townhall.analysis.groups import NUMBER
from townhall.core.errors import InputError
from townhall.reports.charts import question_chart, to_png, to_svg
from townhall.reports.survey import SurveyReport, heading
from townhall.reports.tally import Tally

_MOST_ROWS, _MOST_COLUMNS = 1_048_576, 16_384


class _Share(float):
    """Shown as a percentage, with an arrow after it if it has a `mark`."""

    mark = 0


class _Head(str):
    """Shown in bold."""


def workbook(report: SurveyReport) -> bytes:
    import xlsxwriter

    stream = io.BytesIO()
    # Nothing that a user or a model wrote may become a formula or a link.
    inert = {"strings_to_formulas": False, "strings_to_urls": False, "in_memory": True}
    with xlsxwriter.Workbook(stream, inert) as book:
        forms = {0: "0%", 1: '0%" ▲"', -1: '0%" ▼"'}
        shares = {mark: book.add_format({"num_format": form}) for mark, form in forms.items()}
        bold = book.add_format({"bold": True})
        sheets = {
            "Summary": (_summary(report), [60, 90]),
            "Results": (_results(report), [18, 50, 30, 11]),
            "Cross-tabs": (_crosstabs(report), [40, *[14] * 60]),
            "Themes": (_themes(report), [18, 34, 8, 8, 90]),
            "Answers": (_answers(report), [12, *[18] * 200]),
        }
        for name, (rows, widths) in sheets.items():
            sheet = book.add_worksheet(name)
            for column, width in enumerate(widths):
                sheet.set_column(column, column, width)
            sheet.freeze_panes(int(name in ("Results", "Themes", "Answers")), 0)
            for number, row in enumerate(rows):
                if number >= _MOST_ROWS or len(row) > _MOST_COLUMNS:
                    raise InputError(f"The {name} sheet is too large for Excel. Use the CSV files.")
                for column, cell in enumerate(row):
                    if isinstance(cell, str):
                        style = bold if isinstance(cell, _Head) else None
                        sheet.write_string(number, column, cell, style)
                    elif cell is not None:
                        style = shares[cell.mark] if isinstance(cell, _Share) else None
                        sheet.write_number(number, column, cell, style)
    return stream.getvalue()


def chart_files(report: SurveyReport) -> Iterator[tuple[str, bytes]]:
    """Each chart carries its question and says that it is simulated, since it travels alone."""
    for number, tally in enumerate(report.questions, 1):
        if chart := question_chart(report, tally):
            basis = f"{tally.n:,} people simulated by {report.model}"
            basis += f", corrected with {tally.real_n:,} real answers" * tally.calibrated
            lines = (
                "95% intervals" if tally.calibrated else "95% intervals for simulation noise only"
            )
            title = textwrap.wrap(heading(tally.asked), 60, max_lines=4, placeholder="…")
            below = textwrap.wrap(f"{basis}. Lines are {lines}.", 80)
            left = chart["padding"]["left"]
            chart["title"] = {"text": title, "subtitle": below, "anchor": "start", "frame": "group"}
            chart["title"] |= {"fontSize": 15, "subtitleColor": "#52606d", "dx": 12 - left}
            chart["padding"] |= {"top": 22 + 18 * len(title) + 14 * len(below), "right": 30}
            name = (
                f"charts/{number}-{re.sub(r'[^a-zA-Z0-9]+', '-', tally.asked.id)[:60].strip('-')}"
            )
            yield f"{name}.svg", to_svg(chart).encode()
            yield f"{name}.png", to_png(chart)


def _heads(names: Iterable[object]) -> list[Any]:
    return [_Head(name) for name in names]


def _summary(report: SurveyReport) -> Iterator[Sequence[Any]]:
    yield _heads([report.title])
    yield [f"These people are simulated by {report.model}. {report.trust}"]
    yield [f"{report.meaning} {report.averaging}".strip()]
    if not report.revision.complete:
        yield _heads([f"Partial results. {report.revision.problem}"])
    for warning in report.pilot_warnings:
        yield _heads([f"The pilot does not look random: {warning}."])
    yield []
    yield from report.findings()


def _results(report: SurveyReport) -> Iterator[Sequence[Any]]:
    sides = ["simulated", "real only", "real answers"] * bool(report.pilot)
    yield _heads(["id", "question", "option", "basis", "n", "estimate", "low", "high", *sides])
    for tally in report.questions:
        start = [tally.asked.id, heading(tally.asked)]
        for option, it in tally.shares.items():
            both = [
                _Share(s[option].share) if s else None
                for s in (tally.simulated.shares, tally.real_alone.shares)
            ]
            more = [*both, tally.real_n] if tally.calibrated else []
            yield [*start, option, tally.basis, tally.n, *map(_Share, vars(it).values()), *more]
        for measure in tally.measures:
            figures = map(_Share if measure.percent else float, vars(measure.estimate).values())
            yield [*start, measure.label, tally.basis, tally.n, *figures]


def _crosstabs(report: SurveyReport) -> Iterator[Sequence[Any]]:
    yield ["▲ ▼ Higher or lower than everyone else, at 5% after Holm's correction."]
    for tally in (tally for tally in report.questions if tally.shares or tally.measures):
        columns: list[tuple[str, str, Tally, dict[tuple[str, str], int]]] = [
            ("", "Everyone", tally, {})
        ]
        for trait in report.by:
            table = report.breakdown(tally.asked, trait)
            columns += [(trait, label, it.tally, it.marks) for label, it in table.items()]
        traits, labels, parts, marks = zip(*columns, strict=True)
        yield from (
            [],
            _heads([heading(tally.asked)]),
            _heads(["", *traits]),
            _heads(["", *labels]),
        )
        yield ["Base", *(part.n for part in parts)]
        if tally.calibrated:
            yield ["Real answers", *(part.real_n for part in parts)]
        cells = [_cells(part, own) for part, own in zip(parts, marks, strict=True)]
        for key in cells[0]:
            yield [key[1], *(column.get(key) for column in cells)]


def _cells(tally: Tally, marks: dict[tuple[str, str], int]) -> dict[tuple[str, str], float]:
    def share(number: float, key: tuple[str, str]) -> float:
        marked = _Share(number)
        marked.mark = marks.get(key, 0)
        return marked

    cells = {("option", o): share(it.share, ("option", o)) for o, it in tally.shares.items()}
    for it in tally.measures:
        number = it.estimate.share
        cells["measure", it.label] = share(number, ("measure", it.key)) if it.percent else number
    return cells


def _themes(report: SurveyReport) -> Iterator[Sequence[Any]]:
    yield _heads(["id", "theme", "count", "share", "quotes"])
    for tally in report.questions:
        for it in report.themes(tally.asked):
            quotes = (answer.text for _, answer in it.quotes)
            yield [tally.asked.id, it.title, it.count, _Share(it.estimate.share), *quotes]


def _answers(report: SurveyReport) -> Iterator[Sequence[Any]]:
    rows = report.answer_rows()
    yield _heads(next(rows))
    for id_, *cells in rows:
        yield [id_, *(float(str(c)) if NUMBER.fullmatch(str(c)) else c or None for c in cells)]
