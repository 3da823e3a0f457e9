"""Discussions: focus groups, meetings that make something, and one-to-one interviews."""

from pathlib import Path

from townhall.engine.kinds import Kind, register
from townhall.studies.discussion.report import DiscussionReport
from townhall.studies.discussion.study import Discussion
from townhall.trials.restoring import restore_respondent

__all__ = ["Discussion"]

register(
    Kind(
        "discussion",
        study=Discussion,
        report=DiscussionReport,
        restore_actor=restore_respondent,
        templates=Path(__file__).with_name("templates"),
    )
)
