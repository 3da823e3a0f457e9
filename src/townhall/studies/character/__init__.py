"""Character checks: test whether a model keeps each person in character."""

from townhall.engine.kinds import Kind, register
from townhall.studies.character.report import CharacterReport
from townhall.studies.character.study import CharacterCheck

__all__ = ["CharacterCheck"]

register(
    Kind(
        "character",
        study=CharacterCheck,
        report=CharacterReport,
    )
)
