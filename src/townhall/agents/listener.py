"""A base class for agents that keep the conversation as a plain list of messages."""

from dataclasses import dataclass

from townhall.core.events.base import Event
from townhall.core.events.talk import Said

TASK = "Task"
"""The speaker's name on the message that gives a team its task."""


class Direction(Said):
    """A message that tells a team how to work. It is not the task, and is never recorded."""


@dataclass(frozen=True, kw_only=True)
class Correction(Said):
    """Tells an agent that its latest message, `was`, has been replaced by `text`, as in a fork."""

    was: str
    """The original text of the message."""


class Listener:
    """Keeps every message that it hears or says in `messages`. A subclass adds `act`."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.messages: list[Said] = []

    def listen(self, event: Event) -> None:
        """Keep a message. A correction takes the place of the message that it corrects."""
        if isinstance(event, Correction) and self.messages and self.messages[-1].text == event.was:
            self.messages.pop()
        if isinstance(event, Said):
            self.messages.append(event)

    def adopt(self, goal: str) -> None:
        """Keep a goal, as a message from the moderator."""
        self.messages.append(Said(speaker=TASK, text=goal, role="moderator"))

    def _record_reply(self, text: str) -> str:
        """Keep the agent's own reply, unless it is empty, and return it."""
        if text:
            self.messages.append(Said(speaker=self.name, text=str(text), role="agent"))
        return text

    def _messages_with_cue(self, cue: str) -> list[Said]:
        """Return the messages, followed by the direction for this turn if there is one."""
        direction = Said(speaker=TASK, text=cue, role="moderator")
        return [*self.messages, direction] if cue else self.messages
