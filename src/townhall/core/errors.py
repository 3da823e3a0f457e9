"""The exceptions that Townhall raises, grouped by what the user can do about them."""

from townhall.core.model import Usage

BLIND_REMEDY = "Choose a model that can with --model, or describe each image in `text` instead."
"""What to do about a study with images, when the model cannot see them."""
LACKING = "The journal lacks a result, and this run has no model to ask: it is offline."
"""Why an offline run stops."""


class TownhallError(Exception):
    """An error whose message is written for the user and says what to do."""


class InputError(TownhallError):
    """A mistake in a study, a table, an option or a key. Fix it and run again."""


class Unfit(InputError):
    """The check before a run found that the model cannot do what the study needs."""


class JournalError(TownhallError):
    """The disk is full or failing. What was committed is kept, and the same command continues."""


class ModelError(TownhallError):
    """A call to a model gave no usable result."""


class CallFailed(ModelError):
    """A call got no result this time. Nothing is journaled, so the next run tries it again."""


class Halted(CallFailed):
    """No more calls will be made until the run is continued.

    A limit was reached, the user stopped the run, or the server is gone.
    """


class Paused(CallFailed):
    """A person's answer is needed, and nobody is there. The rest of the run goes on."""


class Denied(Halted):
    """The server does not accept the key or does not know the model."""


class Transient(CallFailed):
    """A failure that may be temporary, so the same request is worth sending again."""

    def __init__(self, message: str, *, wait: float | None = None, billed: bool = False) -> None:
        super().__init__(message)
        self.wait = wait
        """Seconds that the server asked us to wait."""
        self.billed = billed
        """Whether the server may have done the work, and charged for it, all the same."""


class RateLimited(Transient):
    """The server wants fewer requests."""


class Unreachable(Transient):
    """No connection could be made."""


class TimedOut(Transient):
    """The server took the request and said nothing."""


class Adapted(Transient):
    """The server rejected a feature of the request, and the retry will do without it."""

    def __init__(self, message: str, usage: Usage | None = None) -> None:
        super().__init__(message, billed=usage is not None)
        self.usage = usage
        """The tokens and cost of the reply, if one came and was discarded."""


class Overflow(CallFailed):
    """The request is longer than the model's context window."""

    def __init__(self, window: int | None = None, assumed: bool = False) -> None:
        size = f" of {window:,} tokens" if window else ""
        super().__init__(
            f"A prompt does not fit the model's window{size}, even with no history. "
            "Shorten the question or the person's description, or give the model a larger window "
            "and state it with --window."
        )
        self.window = window
        self.assumed = assumed
        """Whether `window` is our default limit, because the model's real window is unknown."""

    def __reduce__(self) -> tuple[type, tuple[int | None, bool]]:
        return Overflow, (self.window, self.assumed)


class Unanswered(ModelError):
    """The model refused, or gave no readable reply however often it was asked.

    A later run asks again only if the server was to blame, or with `retry_missing`.
    """
