"""The settings that any agent played by a model takes: what it remembers and how it reasons."""

from townhall.agents.strategies import Strategies
from townhall.core.data import Data
from townhall.memory.saved import StartingMemories
from townhall.memory.settings import MemorySetting, MemorySettings


class AgentConfig(Data):
    """The memory and reasoning settings of an agent that a model plays."""

    memory: MemorySetting = None
    """Gives the agent a long-term memory, from which it recalls what is relevant."""
    strategy: Strategies = ()
    """How the agent reasons before it replies, such as `chain_of_thought`. In a list, each strategy
    gets its replies from those after it.
    """

    @property
    def needs_memory(self) -> bool:
        """Whether it has a long-term memory, for what happens or for a strategy's lessons."""
        return bool(self.memory) or any(strategy.keeps_lessons for strategy in self.strategy)

    def read_starting_memories(self) -> StartingMemories | None:
        """Read what the long-term memory starts with. Return None if the agent needs none."""
        if not self.needs_memory:
            return None
        return StartingMemories.of(self.memory or MemorySettings(), episodic=bool(self.memory))
