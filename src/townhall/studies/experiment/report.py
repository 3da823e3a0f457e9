"""An experiment's report: the panel's scores, and the forecast from past tests."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

from townhall.journal import Revision
from townhall.reporting.bars import ChartRequest
from townhall.reporting.report import ResultTable
from townhall.reporting.view import Json, ViewSettings
from townhall.studies.experiment.events import Forecast, PastTestReplayed, PastTestScored
from townhall.studies.experiment.forecast import BlendedForecast
from townhall.studies.experiment.view import comparison_charts
from townhall.trials.charts import PAGE_HELPERS
from townhall.trials.report import TrialReport


class ExperimentReport(TrialReport):
    """Shows an experiment as a page, as tables and in the viewer."""

    page = "studies/experiment/report.html"
    page_helpers = PAGE_HELPERS
    view = ViewSettings(first_tab="charts")

    @classmethod
    def broken_down(cls, revision: Revision, by: Sequence[str]) -> "ExperimentReport":
        return cls(revision, by)

    @cached_property
    def forecast(self) -> BlendedForecast | None:
        """The forecast from past tests, if the study has any."""
        if not (self.comparisons and (forecasts := self.revision.all(Forecast))):
            return None
        past, replayed = self.revision.all(PastTestScored), self.revision.all(PastTestReplayed)
        return BlendedForecast(forecasts[0], past, replayed, self.comparisons[0])

    def findings(self) -> list[tuple[str, str]]:
        if not self.forecast:
            return super().findings()
        finding = "Forecast from past tests", self.forecast.verdict()
        return [finding, *self.panel_findings("The panel")]

    def details(self) -> dict[str, Any]:
        history = {"history": self.forecast.as_json()} if self.forecast else {}
        return super().details() | history

    def data_tables(self) -> Mapping[str, Callable[..., ResultTable]]:
        return {"scores": lambda: ResultTable.under_header(self.score_rows())}

    def charts(self, request: ChartRequest) -> list[Json]:
        return list(comparison_charts(self, request))
