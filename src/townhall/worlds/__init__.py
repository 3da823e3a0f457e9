"""Worlds: who hears what, who acts next, and what time it is."""

from townhall.worlds.conversation import Conversation
from townhall.worlds.world import World

__all__ = ["Conversation", "World"]
