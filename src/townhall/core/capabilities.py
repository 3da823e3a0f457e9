"""What an agent may offer beyond the four members that every `Agent` has.

Each capability is a protocol, so an agent takes part by defining the member and inherits nothing.
A world asks `supports(agent, Voter)`, and does without the capability if the answer is no.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Protocol, TypeGuard, TypeVar

from townhall.core.agent import Say
from townhall.core.events.teams import Ended
from townhall.core.model import Choice
from townhall.core.scope import Scope

Capability = TypeVar("Capability")


class Speaker(Protocol):
    """The least that an object needs in order to be given a turn."""

    @property
    def name(self) -> str:
        """The name under which its messages are recorded."""

    async def act(self, scope: Scope, cue: str = "") -> str:
        """Return its message for this turn."""


class MaySitOut(Protocol):
    """An agent that can stay out of a chat's order of turns."""

    @property
    def takes_turns(self) -> bool:
        """False if a chat must never give it a turn."""


class MayBeHuman(Protocol):
    """An agent whose messages may all be written by a human."""

    @property
    def is_person(self) -> bool:
        """True if a human writes them all. In a chat of hand-offs, replies then go to it."""


class RelaysHuman(Protocol):
    """An agent that passes on a human's words in some of its turns."""

    @property
    def spoke_in_person(self) -> bool:
        """True if a human wrote its latest message, which then does not use up a turn."""


class HasLastWord(Protocol):
    """An agent that can keep a chat from ending.

    Its messages become the chat's answer only if no other agent has spoken.
    """

    async def last_word(self, scope: Scope, ended: Ended) -> str:
        """Return a message that continues the chat, or an empty string to let it end."""


class GivesResult(Protocol):
    """An agent that can supply the typed result that a chat ended without."""

    async def conclude(self, scope: Scope) -> Say | None:
        """Return a `Say` that holds the result, or None if it has no result to give."""


class Voter(Protocol):
    """An agent that can choose among options, as it does in the vote after a debate."""

    async def choose(self, scope: Scope, question: str, options: Sequence[str]) -> Choice:
        """Return its probability for each option."""


class PlaysPerson(Protocol):
    """An agent that plays a person. It hears `Intervened` events, and not a narrator's words."""

    @property
    def person(self) -> object:
        """The `Person` whom it plays."""


def supports(agent: object, capability: Callable[..., Capability]) -> TypeGuard[Capability]:
    """Return whether the agent has every member of the protocol `capability`.

    This stands in for `isinstance`, which from Python 3.12 misses the members that a wrapper
    around an agent passes on through `__getattr__`. The protocol is annotated as a callable
    because mypy refuses a protocol where `type[...]` is expected.
    """
    return all(hasattr(agent, member) for member in _list_members(capability))


@functools.cache
def _list_members(protocol: object) -> tuple[str, ...]:
    return tuple(name for name in vars(protocol) if not name.startswith("_"))
