"""Events of a team at work. Those of one task follow its `Began`."""

from collections.abc import Mapping
from dataclasses import field
from typing import Any, Literal

from townhall.core.approvals import Decision, parse_arguments
from townhall.core.errors import InputError
from townhall.core.events.base import Event, event

Outcome = Literal["ok", "failed", "invalid", "refused"]
Reason = Literal[
    "done", "condition", "result", "limit", "circles", "final", "agreement", "vote", "failed"
]


@event("Posed")
class Posed(Event):
    """A task is part of the study."""

    task: str
    text: str
    expected: str = ""
    """No agent is shown it."""
    scored: bool = False


@event("Began")
class Began(Event):
    """A team took up a task."""

    task: str
    design: str


@event("Used", step=True)
class Used(Event):
    """An agent called a tool, and this is what it was told."""

    agent: str
    tool: str
    arguments: Any
    result: str
    outcome: Outcome = "ok"
    tries: int = 1
    """How often an external call was begun. Each may have taken effect."""


@event("Waiting")
class Waiting(Event):
    """A person is being asked. Until a `Responded` has the same id, the task waits."""

    id: str
    who: str
    text: str
    form: Literal["reply", "approval"] = "reply"
    options: tuple[str, ...] = ()
    """If there are any, the answer should be one of them."""
    tool: str = ""
    arguments: dict[str, Any] = field(default_factory=dict)
    """Of the call that is to be approved."""
    repeats: bool = False
    """Whether that call may do again what an earlier one did."""

    def approve(self, arguments: Mapping[str, Any] | str | None = None) -> Decision:
        """Return the decision that approves this call. `arguments` replace all of its own."""
        self._check_is_approval()
        if arguments is None:
            return Decision(approved=True)
        if self.repeats:
            raise InputError("A call that may be a repeat cannot be changed. Approve or refuse it.")
        return Decision(approved=True, arguments=parse_arguments(arguments))

    def refuse(self, reason: str = "") -> Decision:
        """Return the decision that refuses this call. The agent is told the `reason`."""
        self._check_is_approval()
        return Decision(approved=False, reason=str(reason).strip())

    def _check_is_approval(self) -> None:
        if self.form != "approval":
            raise InputError(f"{self.id} is a question for {self.who}, not a call. Use `answer`.")


@event("Responded")
class Responded(Event):
    """A person answered, or the study's default stood in for them."""

    id: str
    who: str
    text: str
    tool: str = ""
    """The one that they were asked to approve, if any."""
    by_default: bool = False


@event("Retrieved")
class Retrieved(Event):
    """An agent was given passages of its documents to read."""

    agent: str
    sources: tuple[str, ...]


@event("Cited")
class Cited(Event):
    """An agent quoted its documents, and the quotation was looked up."""

    agent: str
    quote: str
    source: str = ""
    """Empty if no passage that it read has these words."""


@event("Ended")
class Ended(Event):
    """A team's conversation ended."""

    reason: Reason
    detail: str
    """The reason in a sentence."""
    answer: str = ""
    result: dict[str, Any] | None = None
    room: str = ""
    """Empty for the outermost team."""


@event("Scored", progress=True)
class Scored(Event):
    """A team is through with a task."""

    task: str
    design: str
    answer: str
    """The part of the team's answer that a scorer reads."""
    score: float | None = None
    """From 0 to 1; None if the task is not scored."""
    note: str = ""
