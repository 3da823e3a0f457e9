"""Surveys: everyone answers the same questions, each alone."""

from pathlib import Path

from townhall.engine.kinds import Kind, register
from townhall.studies.survey.clock import QuestionClock
from townhall.studies.survey.report import SurveyReport
from townhall.studies.survey.study import Survey
from townhall.trials.restoring import restore_respondent

__all__ = ["Survey"]

register(
    Kind(
        "survey",
        study=Survey,
        report=SurveyReport,
        clock=QuestionClock(),
        restore_actor=restore_respondent,
        templates=Path(__file__).with_name("templates"),
    )
)
