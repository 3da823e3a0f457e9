"""A message is put on a social feed, and people are polled before and after."""

from pathlib import Path

from townhall.core.clock import TickClock
from townhall.engine.kinds import Kind, register
from townhall.studies.feed.report import FeedReport
from townhall.studies.feed.restoring import restore_member
from townhall.studies.feed.study import Feed

__all__ = ["Feed"]

register(
    Kind(
        "feed",
        study=Feed,
        report=FeedReport,
        clock=TickClock(),
        restore_actor=restore_member,
        templates=Path(__file__).with_name("templates"),
    )
)
