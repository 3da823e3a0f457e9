"""The settings that any agent played by a model takes: what it remembers and how it reasons."""

from townhall.agents.strategies import Strategies
from townhall.core.data import Data
from townhall.memory.saved import MemorySeed
from townhall.memory.settings import MemorySetting, MemorySettings


class AgentConfig(Data):
    memory: MemorySetting = None
    strategy: Strategies = ()

    @property
    def needs_memory(self) -> bool:
        return bool(self.memory) or any(it.keeps_lessons for it in self.strategy)

    def read_memory_seed(self) -> MemorySeed | None:
        """Read what a mind starts with."""
        if not self.needs_memory:
            return None
        return MemorySeed.of(self.memory or MemorySettings(), episodic=bool(self.memory))
