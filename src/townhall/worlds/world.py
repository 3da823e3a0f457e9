"""The contract for a world: who hears what, who acts next and what time it is."""

from collections.abc import Sequence
from typing import Protocol

from townhall.core.agent import Agent
from townhall.core.events.talk import Role, Said


class World(Protocol):
    """A place where agents take turns to speak. `Conversation` is the usual one.

    Code that only gives out turns and reads the transcript, as a team's chat does, works with any
    class that has these members. A town and a feed are not of this type: they run on their own
    clocks, and nothing outside them gives out turns.
    """

    time: int
    """The current round, counted from 1. Whoever gives out turns with `turn` advances it."""

    @property
    def agents(self) -> Sequence[Agent]:
        """The agents who are present."""

    @property
    def transcript(self) -> Sequence[Said]:
        """Everything that has been said so far, oldest first."""

    def broadcast(self, text: str, *, speaker: str = "Moderator", role: Role = "moderator") -> Said:
        """Record a message, and deliver it to the agents who can hear it."""

    async def turn(self, agent: Agent, cue: str = "", *, role: Role = "participant") -> Said | None:
        """Let one agent speak, and deliver its message. Return None if it passes.

        `cue` is a private direction to that agent for this turn.
        """

    async def step(self) -> Sequence[Said]:
        """Play one round in the world's own order, advance `time` and return the new messages."""
