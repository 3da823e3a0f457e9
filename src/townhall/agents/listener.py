"""The part of an agent that keeps the conversation as it was said."""

from dataclasses import dataclass

from townhall.core.events.base import Event
from townhall.core.events.talk import Said

TASK = "Task"
"""The speaker of what a team is asked to do."""


class Direction(Said):
    """Tells a team how to go about its task, and is not the task. It is never on the record."""


@dataclass(frozen=True, kw_only=True)
class Correction(Said):
    """Tells an agent that it said this, in place of what it has just said."""

    was: str


class Listener:
    def __init__(self, name: str) -> None:
        self.name = name
        self.messages: list[Said] = []

    def listen(self, event: Event) -> None:
        if isinstance(event, Correction) and [it.text for it in self.messages[-1:]] == [event.was]:
            self.messages.pop()
        if isinstance(event, Said):
            self.messages.append(event)

    def adopt(self, goal: str) -> None:
        self.messages.append(Said(speaker=TASK, text=goal, role="moderator"))

    def _said(self, text: str) -> str:
        if text:
            self.messages.append(Said(speaker=self.name, text=str(text), role="agent"))
        return text

    def _prompted(self, cue: str) -> list[Said]:
        """Give the messages, ending with the direction for this turn if there is one."""
        direction = Said(speaker=TASK, text=cue, role="moderator")
        return [*self.messages, direction] if cue else self.messages
