"""Agents: everything that can listen and act in a world."""

from townhall.agents.actor import Actor

__all__ = ["Actor"]
