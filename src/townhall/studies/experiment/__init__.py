"""Experiments: people compare things, and the report says which is ahead and how surely."""

from townhall.studies.experiment.study import Experiment

__all__ = ["Experiment"]
