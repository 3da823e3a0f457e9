"""An agent's context and long-term memory, and the reading and searching of documents."""

from townhall.memory.episodes import Episode, Memory

__all__ = ["Episode", "Memory"]
