"""Experiments: people compare things, and the report says which is ahead and how surely."""

from pathlib import Path

from townhall.engine.kinds import Kind, register
from townhall.studies.experiment.report import ExperimentReport
from townhall.studies.experiment.study import Experiment
from townhall.trials.restoring import restore_respondent

__all__ = ["Experiment"]

register(
    Kind(
        "experiment",
        study=Experiment,
        report=ExperimentReport,
        restore_actor=restore_respondent,
        templates=Path(__file__).with_name("templates"),
    )
)
