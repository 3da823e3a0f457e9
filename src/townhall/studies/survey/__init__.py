"""Surveys: everyone answers the same questions, each alone."""

from townhall.studies.survey.study import Survey

__all__ = ["Survey"]
