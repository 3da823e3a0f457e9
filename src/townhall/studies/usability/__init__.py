"""People try tasks on a website, a chat bot or a command line."""

from pathlib import Path

from townhall.engine.kinds import Kind, register
from townhall.studies.usability.report import UsabilityReport
from townhall.studies.usability.study import Usability

__all__ = ["Usability"]

register(
    Kind(
        "usability",
        study=Usability,
        report=UsabilityReport,
        templates=Path(__file__).with_name("templates"),
    )
)
