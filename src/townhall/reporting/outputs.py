"""Write a run folder's files from its journal."""

import functools
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from townhall.core.clock import format_time
from townhall.core.errors import InputError
from townhall.core.text import count
from townhall.core.written import read_record, refuse_to_replace, replace_files
from townhall.journal import Revision
from townhall.journal.heads import find_head
from townhall.journal.schema import FILE
from townhall.learning.charts import loss_chart
from townhall.learning.report import LearningReport
from townhall.polling.elicitation import describe_way
from townhall.reporting.charts import to_svg
from townhall.reporting.effects import COLUMNS, Effects, figure_of
from townhall.reporting.reasoning import draw, is_chain
from townhall.reporting.report import File, Report
from townhall.reporting.spreadsheet import to_csv, write_csv
from townhall.reporting.transcript import TranscriptReport
from townhall.reporting.usage import describe_usage, dollars
from townhall.society import charts as maps
from townhall.studies.backtest.report import (
    BacktestReport,
    comparison_rows,
    comparison_table,
    figure,
)
from townhall.studies.character.report import CharacterReport
from townhall.studies.dataset.report import DatasetReport
from townhall.studies.discussion.report import DiscussionReport
from townhall.studies.experiment.report import ExperimentReport
from townhall.studies.extraction.report import ExtractionReport
from townhall.studies.feed.events import ACTS
from townhall.studies.feed.report import FeedReport
from townhall.studies.survey.charts import question_chart
from townhall.studies.survey.exports import chart_files, workbook
from townhall.studies.survey.report import SurveyReport, heading
from townhall.studies.team.report import TeamReport
from townhall.studies.town.charts import timeline_chart
from townhall.studies.town.report import TownReport
from townhall.studies.usability.report import UsabilityReport
from townhall.trials.charts import price_chart, score_chart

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
_WORKBOOK = "results.xlsx"
_EFFECTS_FILES = "effects.html", "effects.json", "effects.csv", "seeds.csv"
_REMEDY = "Or use another --out."


def report_for(revision: Revision, by: Sequence[str] = ()) -> Report:
    """A kind with no report of its own is shown by its people and what they said."""
    kind = _REPORTS.get(revision.study["kind"], TranscriptReport)
    if issubclass(kind, SurveyReport | BacktestReport | ExperimentReport):
        return kind(revision, by)
    if by:
        raise InputError(
            "Only a survey or an experiment can be broken down by a trait. Leave --by out."
        )
    return kind(revision)


def render(report: Report, *, whole_page: bool = True) -> str:
    return _pages().get_template(report.page).render(report=report, whole_page=whole_page)


def check_outputs(kind: str, folder: Path) -> None:
    """Refuse a folder in which a run's outputs would replace files of the user's."""
    names = _REPORTS.get(kind, TranscriptReport).file_names
    refuse_to_replace(folder, ("report.html", "results.json", *names), _REMEDY)


def check_effects(folder: Path) -> None:
    refuse_to_replace(folder, _EFFECTS_FILES, _REMEDY)


def write_outputs(
    report: Report, folder: Path, *, excel: bool = False, charts: bool = False
) -> list[Path]:
    """Write a report's files, and remove our earlier ones, so that none of them is stale.

    A workbook or charts that were exported to the folder before are built again.
    """
    if (folder / FILE).exists():
        held = find_head(folder, report.revision.number)
        if not held or held.fingerprint != report.revision.fingerprint:
            raise InputError(f"{folder} holds another run. Use another --out.")
    record = read_record(folder)
    earlier = [*record["outputs"]] if "outputs" in record else _unrecorded_outputs(folder)
    if isinstance(report, SurveyReport):
        present = [name for name in earlier if (folder / name).exists()]
        excel = excel or _WORKBOOK in present
        charts = charts or any(name.startswith("charts/") for name in present)
    files: dict[str, File | bytes] = {"report.html": render(report)}
    files["results.json"] = json.dumps(report.results(), indent=2, ensure_ascii=False) + "\n"
    files |= own_files(report)
    if excel or charts:
        if not isinstance(report, SurveyReport):
            raise InputError("Only a survey has a workbook and charts to export.")
        files |= {_WORKBOOK: workbook(report)} if excel else {}
        files |= chart_files(report) if charts else ()
    return _write(files, folder, "outputs", earlier)


def own_files(report: Report) -> dict[str, File]:
    named = zip(report.file_names, report.files(), strict=True)
    return {name: it for name, it in named if it is not None}


def write_comparison(reports: Sequence[BacktestReport], folder: Path) -> Path:
    """Put several models' backtests in one table."""
    page = (
        _pages()
        .get_template("studies/backtest/comparison.html")
        .render(reports=reports, whole_page=True)
    )
    files = {"comparison.html": page, "comparison.csv": comparison_table(reports)}
    return _write(files, folder, "comparison")[0]


def write_effects(effects: Effects) -> None:
    parts = {"report": effects._parent, "fork": effects._fork, "rows": effects._effects()}
    texts = (
        _pages()
        .get_template("reporting/pages/effects.html")
        .render(effects=effects, whole_page=True, **parts),
        json.dumps(effects._as_json(), indent=2, ensure_ascii=False) + "\n",
        to_csv([COLUMNS, *effects._rows()]),
        to_csv([("seed", *COLUMNS[:3]), *effects._seed_rows()]),
    )
    _write(dict(zip(_EFFECTS_FILES, texts, strict=True)), effects.folder, "effects")


def _write(
    files: Mapping[str, File | bytes], folder: Path, group: str, earlier: Sequence[str] = ()
) -> list[Path]:
    with replace_files(folder, group, _REMEDY, earlier) as drafts:
        for name, content in files.items():
            if isinstance(content, str | bytes):
                drafts.add(name, content)
            else:
                with drafts.path(name).open("wb") as stream:
                    write_csv(content or (), stream)
    return [folder / name for name in files]


def _unrecorded_outputs(folder: Path) -> list[str]:
    """Name the outputs in a run's folder that has no record of them, going by `results.json`."""
    try:
        results = json.loads((folder / "results.json").read_bytes())
        names = _REPORTS[results["kind"]].file_names
    except (OSError, ValueError, LookupError, TypeError):
        return []
    if not (folder / FILE).exists():
        return []
    charts = (f"charts/{file.name}" for file in folder.glob("charts/[0-9]*-*.[ps][nv]g"))
    return [*names, _WORKBOOK, *charts]


@functools.cache
def _pages() -> jinja2.Environment:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("townhall", "."),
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
    pages.globals |= {"clock": format_time, "acts": ACTS, "figure_of": figure_of}
    drawings = maps.reach_chart, maps.telling_chart, maps.graph_chart, timeline_chart
    pages.globals |= {it.__name__: it for it in drawings}
    pages.globals["draw_reasoning"], pages.tests["chain"] = draw, is_chain
    return pages


def _svg(chart: dict[str, Any]) -> Markup:
    # Vega escapes the text that it draws. Its marks have no names, so the figure around it has one.
    return Markup(to_svg(chart).replace("<svg ", '<svg aria-hidden="true" ', 1))
