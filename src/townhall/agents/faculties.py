"""The settings that any agent played by a model takes: what it remembers and how it reasons."""

from townhall.agents.strategies import Strategies
from townhall.core.data import Data
from townhall.memory.saved import Past
from townhall.memory.settings import MemorySetting, Remembering


class Faculties(Data):
    memory: MemorySetting = None
    strategy: Strategies = ()

    @property
    def _has_mind(self) -> bool:
        return bool(self.memory) or any(it.keeps_lessons for it in self.strategy)

    def _past(self) -> Past | None:
        """Read what a mind starts with."""
        if not self._has_mind:
            return None
        return Past.of(self.memory or Remembering(), episodic=bool(self.memory))
