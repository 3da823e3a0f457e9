"""Discussions: focus groups, meetings that make something, and one-to-one interviews."""

from townhall.studies.discussion.study import Discussion

__all__ = ["Discussion"]
