"""A survey's results as a workbook, and its charts as files for slides."""

import functools
import io
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from townhall.analysis.differences import direction
from townhall.analysis.groups import NUMBER
from townhall.core.console import Console
from townhall.core.errors import InputError
from townhall.reporting.charts import to_png, to_svg, undrawable_letters, wrap_label
from townhall.studies.survey.charts import question_chart
from townhall.studies.survey.crosstabs import Cell, Segment
from townhall.studies.survey.results import SurveyResults

_MOST_ROWS, _MOST_COLUMNS = 1_048_576, 16_384


class _Figure(float):
    """A number, shown with its mark or its lean."""

    number_format = "#,##0.0#"
    remark = ""


class _Percentage(_Figure):
    """A number that is shown as a percentage."""

    number_format = "0%"


class _Bold(str):
    """A text that is shown in bold."""


def workbook(report: SurveyResults) -> bytes:
    """Return the contents of `results.xlsx`."""
    import xlsxwriter

    stream = io.BytesIO()
    # Nothing that a user or a model wrote may become a formula or a link.
    options = {"strings_to_formulas": False, "strings_to_urls": False, "in_memory": True}
    with xlsxwriter.Workbook(stream, options) as book:

        @functools.cache
        def style_of(number_format: str, remark: str) -> Any:
            return book.add_format(
                {"num_format": f'{number_format}" {remark}"' if remark else number_format}
            )

        bold = book.add_format({"bold": True})
        sheets = {
            "Summary": (_summary_sheet(report), [60, 90]),
            "Results": (_results_sheet(report), [18, 50, 30, 11]),
            "Cross-tabs": (_crosstabs_sheet(report), [40, *[20] * 60]),
            "Themes": (_themes_sheet(report), [18, 34, 8, 8, 90]),
            "Answers": (_answers_sheet(report), [12, *[18] * 200]),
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
                        style = bold if isinstance(cell, _Bold) else None
                        sheet.write_string(number, column, cell, style)
                    elif isinstance(cell, _Figure):
                        sheet.write_number(
                            number, column, cell, style_of(cell.number_format, cell.remark)
                        )
                    elif cell is not None:
                        sheet.write_number(number, column, cell)
    return stream.getvalue()


def chart_files(report: SurveyResults) -> Iterator[tuple[str, bytes]]:
    """Yield the name and contents of an SVG and a PNG file for each question's chart.

    A chart may be shown without the report, so it carries its question and says that it is
    simulated.
    """
    for number, tally in enumerate(report.questions, 1):
        if chart := question_chart(report, tally):
            basis = f"{tally.n:,} people simulated by {report.model}"
            if tally.calibrated:
                basis += f", corrected with {tally.real_n:,} real answers"
                intervals = "95% intervals"
            else:
                intervals = "95% intervals for simulation noise only"
            title = wrap_label(tally.asked.heading, 60, 4)
            subtitle = textwrap.wrap(f"{basis}. Lines are {intervals}.", 80)
            left = chart["padding"]["left"]
            chart["title"] = {
                "text": title,
                "subtitle": subtitle,
                "anchor": "start",
                "frame": "group",
            }
            chart["title"] |= {"fontSize": 15, "subtitleColor": "#52606d", "dx": 12 - left}
            chart["padding"] |= {"top": 22 + 18 * len(title) + 14 * len(subtitle), "right": 30}
            slug = re.sub(r"[^a-zA-Z0-9]+", "-", tally.asked.id)[:60].strip("-")
            name = f"charts/{number}-{slug}"
            svg = to_svg(chart)
            yield f"{name}.svg", svg.encode()
            if letters := undrawable_letters(svg):
                Console(stderr=True).print(
                    f"{name}.png is not written, since no font on this machine has {letters}. Use "
                    "the SVG file, or install such a font, like one of Noto's, and export again."
                )
            else:
                yield f"{name}.png", to_png(chart)


def _bold_row(names: Iterable[object]) -> list[Any]:
    return [_Bold(name) for name in names]


def _summary_sheet(report: SurveyResults) -> Iterator[Sequence[Any]]:
    yield _bold_row([report.title])
    yield [f"These people are simulated by {report.model}. {report.trust}"]
    yield [f"{report.meaning} {report.averaging}".strip()]
    if not report.revision.complete:
        yield _bold_row([f"Partial results. {report.revision.problem}"])
    for warning in report.pilot_warnings:
        yield _bold_row([f"The pilot does not look random: {warning}."])
    yield []
    yield from report.findings()


def _results_sheet(report: SurveyResults) -> Iterator[Sequence[Any]]:
    pilot_columns = ["simulated", "real only", "real answers"] if report.pilot else []
    yield _bold_row(
        ["id", "question", "option", "basis", "n", "estimate", "low", "high", *pilot_columns]
    )
    for tally in report.questions:
        start = [tally.asked.id, tally.asked.heading]
        for option, estimate in tally.shares.items():
            both = [
                _Percentage(shares[option].share) if shares else None
                for shares in (tally.simulated.shares, tally.real_alone.shares)
            ]
            pilot_cells = [*both, tally.real_n] if tally.calibrated else []
            yield [
                *start,
                option,
                tally.basis,
                tally.n,
                *map(_Percentage, vars(estimate).values()),
                *pilot_cells,
            ]
        for measure in tally.measures:
            figures = map(
                _Percentage if measure.percent else float, vars(measure.estimate).values()
            )
            yield [*start, measure.label, tally.basis, tally.n, *figures]


def _crosstabs_sheet(report: SurveyResults) -> Iterator[Sequence[Any]]:
    if report.pilot:
        yield ["▲ ▼ Higher or lower than everyone else by real answers, at 5% after Holm's method."]
    yield ["A lean is a large simulated gap from everyone else. Real people may not differ."]
    for tally in (tally for tally in report.questions if tally.shares or tally.measures):
        columns = [("", "Everyone", Segment(tally, {}))]
        for trait in report.by:
            table = report.breakdown(tally.asked, trait)
            columns += [(trait, label, segment) for label, segment in table.items()]
        traits, labels, segments = zip(*columns, strict=True)
        yield from (
            [],
            _bold_row([tally.asked.heading]),
            _bold_row(["", *traits]),
            _bold_row(["", *labels]),
        )
        yield ["Base", *(segment.tally.n for segment in segments)]
        if tally.calibrated:
            yield ["Real answers", *(segment.tally.real_n for segment in segments)]
        cells = [_cells(segment) for segment in segments]
        for key in cells[0]:
            yield [key[1], *(column.get(key) for column in cells)]


def _cells(segment: Segment) -> dict[Cell, _Figure]:
    def add_remark(figure: _Figure, cell: Cell) -> _Figure:
        if sign := segment.marks.get(cell):
            figure.remark = "▲" if sign > 0 else "▼"
        elif sign := segment.leans.get(cell):
            figure.remark = f"leans {direction(sign)}"
        return figure

    cells = {
        ("option", option): add_remark(_Percentage(estimate.share), ("option", option))
        for option, estimate in segment.tally.shares.items()
    }
    for measure in segment.tally.measures:
        figure = (_Percentage if measure.percent else _Figure)(measure.estimate.share)
        cells["measure", measure.label] = add_remark(figure, ("measure", measure.key))
    return cells


def _themes_sheet(report: SurveyResults) -> Iterator[Sequence[Any]]:
    yield _bold_row(["id", "theme", "count", "share", "quotes"])
    for tally in report.questions:
        for theme in report.themes(tally.asked):
            quotes = (answer.text for _, answer in theme.quotes)
            yield [
                tally.asked.id,
                theme.title,
                theme.count,
                _Percentage(theme.estimate.share),
                *quotes,
            ]


def _answers_sheet(report: SurveyResults) -> Iterator[Sequence[Any]]:
    rows = report.answer_rows()
    yield _bold_row(next(rows))
    for id_, *cells in rows:
        yield [report.people.public_id(str(id_)), *map(_typed_cell, cells)]


def _typed_cell(cell: object) -> object:
    """Return a cell as a number if it spells one, and as None if it is empty."""
    return float(str(cell)) if NUMBER.fullmatch(str(cell)) else cell or None
