"""Character checks: test whether a model keeps each person in character."""

from townhall.studies.character.study import CharacterCheck

__all__ = ["CharacterCheck"]
