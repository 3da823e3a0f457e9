"""Write a run folder's files from its journal."""

import errno
import functools
import json
from collections.abc import Mapping, Sequence, Set
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from townhall.core.clock import written
from townhall.core.errors import InputError, JournalError
from townhall.core.files import replacing
from townhall.core.text import count
from townhall.journal import Revision
from townhall.reports import maps
from townhall.reports.backtest import BacktestReport, comparison_rows, comparison_table, figure
from townhall.reports.character import CharacterReport
from townhall.reports.charts import loss_chart, price_chart, question_chart, score_chart, to_svg
from townhall.reports.dataset import DatasetReport
from townhall.reports.discussion import DiscussionReport
from townhall.reports.effects import COLUMNS, Effects, figure_of
from townhall.reports.experiment import ExperimentReport
from townhall.reports.exports import chart_files, workbook
from townhall.reports.extraction import ExtractionReport
from townhall.reports.feed import ACTS, FeedReport
from townhall.reports.learning import LearningReport
from townhall.reports.reasoning import draw, is_chain
from townhall.reports.report import File, Report
from townhall.reports.spreadsheet import to_csv, write_csv
from townhall.reports.survey import SurveyReport, heading
from townhall.reports.team import TeamReport
from townhall.reports.town import TownReport
from townhall.reports.usability import UsabilityReport
from townhall.reports.usage import describe_usage, dollars
from townhall.studies.ways import describe_way

_REPORTS: dict[str, type[Report]] = {
    "survey": SurveyReport,
    "discussion": DiscussionReport,
    "town": TownReport,
    "feed": FeedReport,
    "conversation": DiscussionReport,
    "experiment": ExperimentReport,
    "extraction": ExtractionReport,
    "dataset": DatasetReport,
    "team": TeamReport,
    "usability": UsabilityReport,
    "backtest": BacktestReport,
    "character": CharacterReport,
    "learning": LearningReport,
}
FILE_NAMES = {name for report in _REPORTS.values() for name in report.file_names}


def report_for(revision: Revision, by: Sequence[str] = ()) -> Report:
    """A kind with no report of its own is shown by its people and what they said."""
    kind = _REPORTS.get(revision.study["kind"], DiscussionReport)
    if issubclass(kind, SurveyReport | BacktestReport | ExperimentReport):
        return kind(revision, by)
    if by:
        raise InputError(
            "Only a survey or an experiment can be broken down by a trait. Leave --by out."
        )
    return kind(revision)


def render(report: Report, *, whole_page: bool = True) -> str:
    return _pages().get_template(report.page).render(report=report, whole_page=whole_page)


def write_outputs(
    report: Report, folder: Path, *, excel: bool = False, charts: bool = False
) -> list[Path]:
    files: dict[str, File | bytes] = {"report.html": render(report)}
    files["results.json"] = json.dumps(report.results(), indent=2, ensure_ascii=False) + "\n"
    files |= own_files(report)
    if excel or charts:
        if not isinstance(report, SurveyReport):
            raise InputError("Only a survey has a workbook and charts to export.")
        files |= {"results.xlsx": workbook(report)} if excel else {}
        files |= chart_files(report) if charts else ()
    return _write(files, folder, stale=_written_before(folder))


def own_files(report: Report) -> dict[str, File]:
    named = zip(report.file_names, report.files(), strict=True)
    return {name: it for name, it in named if it is not None}


def write_comparison(reports: Sequence[BacktestReport], folder: Path) -> Path:
    """Put several models' backtests in one table."""
    page = _pages().get_template("comparison.html").render(reports=reports, whole_page=True)
    return _write({"comparison.html": page, "comparison.csv": comparison_table(reports)}, folder)[0]


def write_effects(effects: Effects) -> None:
    parts = {"report": effects._parent, "fork": effects._fork, "rows": effects._effects()}
    texts = {
        "effects.html": _pages()
        .get_template("effects.html")
        .render(effects=effects, whole_page=True, **parts),
        "effects.json": json.dumps(effects._as_json(), indent=2, ensure_ascii=False) + "\n",
        "effects.csv": to_csv([COLUMNS, *effects._rows()]),
        "seeds.csv": to_csv([("seed", *COLUMNS[:3]), *effects._seed_rows()]),
    }
    _write(texts, effects.folder)


def _write(
    files: Mapping[str, File | bytes], folder: Path, stale: Set[str] = frozenset()
) -> list[Path]:
    try:
        for name, content in files.items():
            file = folder / name
            file.parent.mkdir(parents=True, exist_ok=True)
            with replacing(file) as stream:
                if isinstance(content, str | bytes):
                    stream.write(content.encode() if isinstance(content, str) else content)
                else:
                    write_csv(content or (), stream)
        for name in stale - files.keys():
            (folder / name).unlink(missing_ok=True)
    except OSError as error:
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        remedy = "If it is open in another program, close it; or give another --out."
        raise (JournalError if is_full else InputError)(
            f"Cannot write {error.filename2 or error.filename or folder}: {error.strerror}. "
            f"{'Make room.' if is_full else remedy} Then run `townhall report`: nothing is lost."
        ) from error
    return [folder / name for name in files]


def _written_before(folder: Path) -> set[str]:
    """Name the files that came with the results now in a folder, which may be of another kind."""
    try:
        results = json.loads((folder / "results.json").read_bytes())
        return set(_REPORTS[results["kind"]].file_names if "simulated_by" in results else ())
    except (OSError, ValueError, LookupError, TypeError):
        return set()


@functools.cache
def _pages() -> jinja2.Environment:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("townhall.reports", "pages"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"percent": "{:.0%}".format, "number": "{:,}".format, "counted": count}
    pages.filters |= {"svg": _svg, "usage": describe_usage, "way": describe_way}
    pages.filters |= {"heading": heading, "figure": figure, "dollars": dollars}
    pages.globals |= {"question_chart": question_chart, "comparison_rows": comparison_rows}
    pages.globals |= {"score_chart": score_chart, "price_chart": price_chart}
    pages.globals["loss_chart"] = loss_chart
    pages.globals |= {"clock": written, "acts": ACTS, "figure_of": figure_of}
    drawings = maps.reach_chart, maps.telling_chart, maps.graph_chart, maps.timeline_chart
    pages.globals |= {it.__name__: it for it in drawings}
    pages.globals["draw_reasoning"], pages.tests["chain"] = draw, is_chain
    return pages


def _svg(chart: dict[str, Any]) -> Markup:
    # Vega escapes the text that it draws. Its marks have no names, so the figure around it has one.
    return Markup(to_svg(chart).replace("<svg ", '<svg aria-hidden="true" ', 1))
