"""A survey's report: all the ways in which its results are shown."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar

from townhall.core.console import Console
from townhall.core.errors import InputError
from townhall.journal import Revision
from townhall.polling.elicitation import describe_way
from townhall.polling.events import RawAnswer
from townhall.polling.tally import QuestionTally
from townhall.reporting.bars import ChartRequest
from townhall.reporting.report import ResultTable
from townhall.reporting.view import Json, ViewSettings
from townhall.studies.survey.charts import question_chart
from townhall.studies.survey.exports import chart_files, workbook
from townhall.studies.survey.results import SurveyResults
from townhall.studies.survey.terminal import print_results
from townhall.studies.survey.view import question_charts


class SurveyReport(SurveyResults):
    """Shows a survey as a page, tables, a workbook and pictures, in the terminal and the viewer."""

    page = "studies/survey/report.html"
    page_helpers: ClassVar = {"question_chart": question_chart, "way": describe_way}
    has_exports = True
    # A probe only prepares the answer that follows it, and that answer is shown.
    view = ViewSettings(first_tab="charts", hidden_events=(RawAnswer,))

    @classmethod
    def broken_down(cls, revision: Revision, by: Sequence[str]) -> "SurveyReport":
        return cls(revision, by)

    def data_tables(self) -> Mapping[str, Callable[..., ResultTable]]:
        return {
            "shares": self._shares,
            "answers": lambda: ResultTable.under_header(self.answer_rows()),
        }

    def _shares(self, by: object = None) -> ResultTable:
        if not isinstance(by, str | None):
            raise InputError('`by` is one trait, like by="age". Call it once for each.')
        traits = [self.trait(by)] if by else []
        rows: list[tuple[Any, ...]] = []
        for whole in self.questions:
            groups: list[tuple[list[str], QuestionTally]] = [([], whole)]
            if traits:
                table = self.breakdown(whole.asked, traits[0])
                groups = [([label], segment.tally) for label, segment in table.items()]
            rows += [
                (whole.asked.id, *labels, option, *vars(estimate).values(), tally.n)
                for labels, tally in groups
                for option, estimate in tally.shares.items()
            ]
        return ResultTable(["question", *traits, "option", "share", "low", "high", "n"], rows)

    def print_findings(self, out: Console) -> None:
        print_results(self, out)

    def workbook(self) -> bytes:
        return workbook(self)

    def chart_files(self) -> Iterable[tuple[str, bytes]]:
        return chart_files(self)

    def charts(self, request: ChartRequest) -> list[Json]:
        return list(question_charts(self, request))
