"""Events of a character check."""

from typing import Literal

from townhall.core.events.base import Event, event
from townhall.core.events.lines import (
    Legend,
    Speech,
    TranscriptLine,
)


@event("Checked", progress=True)
class CharacterChecked(Event):
    """Someone was tested for staying in character."""

    person: str
    test: Literal["own voice", "holds firm"]
    prompt: str
    reply: str
    chance: float
    """The judge's probability that they passed. It is 0 if they gave no usable reply."""

    def line(self, legend: Legend) -> TranscriptLine:
        return Speech(legend.person(self.person), self.reply, self.prompt, about=self.test)
