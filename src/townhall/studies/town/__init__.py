"""A town lives for a morning or for days, and the news in it is followed."""

from townhall.studies.town.study import Town

__all__ = ["Town"]
