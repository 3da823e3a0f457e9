"""A message is put on a social feed, and people are polled before and after."""

from townhall.studies.feed.study import Feed

__all__ = ["Feed"]
