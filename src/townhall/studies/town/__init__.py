"""A town lives for a morning or for days, and the news in it is followed."""

from pathlib import Path

from townhall.core.clock import TimeOfDay
from townhall.engine.kinds import Kind, register
from townhall.studies.town.report import TownReport
from townhall.studies.town.restoring import restore_resident
from townhall.studies.town.study import Town

__all__ = ["Town"]

register(
    Kind(
        "town",
        study=Town,
        report=TownReport,
        clock=TimeOfDay(),
        restore_actor=restore_resident,
        templates=Path(__file__).with_name("templates"),
    )
)
