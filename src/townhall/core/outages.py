"""Tell an error that says a service is down from one that says a call was wrong.

Libraries share no base class for this, so their errors are known by name and by HTTP status.
"""

import errno
import re
import socket
import sqlite3
from collections.abc import Iterator

_UNREACHABLE = re.compile(
    r"Connect(ion)?(Error|Failure)|Transport(Error|Exception)|NetworkError|MaxRetryError"
    r"|RateLimit|TooManyRequests|ServiceUnavailable"
)
"""Names of exceptions which say that a service could not be reached or turned the call away."""
_INTERRUPTED = re.compile(
    r"Time[dD]?[oO]ut(Error|Exception)?$|Disconnected|ConnectionReset|ConnectionAborted|BrokenPipe"
    r"|IncompleteRead|ChunkedEncodingError|RemoteProtocolError|^ReadError"
)
"""Names of exceptions which say that a call timed out or was cut off."""
_ERRNOS = errno.ENETDOWN, errno.ENETUNREACH, errno.EHOSTDOWN, errno.EHOSTUNREACH
_TURNED_AWAY, _LOST_UPSTREAM = (401, 408, 429, 503), (500, 502, 504)


def is_outage(error: BaseException) -> bool:
    """Tell whether the same call may well work later."""
    return was_interrupted(error) or any(map(_is_unreachable, _causes(error)))


def was_interrupted(error: BaseException) -> bool:
    """Tell whether a request went out and its answer was lost, so that it may have taken effect."""
    return any(
        _is_named(cause, _INTERRUPTED) or _status(cause) in _LOST_UPSTREAM
        for cause in _causes(error)
    )


def _is_unreachable(error: BaseException) -> bool:
    return (
        _is_named(error, _UNREACHABLE)
        or _status(error) in _TURNED_AWAY
        or isinstance(error, socket.gaierror)
        or (isinstance(error, OSError) and error.errno in _ERRNOS)
        or (isinstance(error, sqlite3.OperationalError) and "is locked" in str(error))
    )


def _is_named(error: BaseException, pattern: re.Pattern[str]) -> bool:
    return any(pattern.search(kind.__name__) for kind in type(error).__mro__)


def _status(error: BaseException) -> object:
    """Return the HTTP status that an error or its response holds, or None."""
    holders = error, getattr(error, "response", None)
    statuses = (
        getattr(holder, name, None) for holder in holders for name in ("status_code", "status")
    )
    return next((status for status in statuses if isinstance(status, int)), None)


def _causes(error: BaseException) -> Iterator[BaseException]:
    """Yield an error and those that it wraps. One that was only being handled does not count."""
    pending: list[object] = [error]
    seen: set[int] = set()
    while pending:
        if isinstance(cause := pending.pop(), BaseException) and id(cause) not in seen:
            seen.add(id(cause))
            yield cause
            pending += [cause.__cause__, *cause.args]
            pending += cause.exceptions if isinstance(cause, BaseExceptionGroup) else ()
