"""How many threads and slots a model on this machine gets."""

import os

from townhall.core.errors import InputError


def slot_count() -> int:
    """Count the requests that the model answers at once. With one, replies repeat exactly."""
    return _read_count("TOWNHALL_SLOTS") or 1


def thread_count() -> int:
    """Count the physical cores that affinity and a container's quota really leave us.

    One thread too many makes llama.cpp several times slower.
    """
    if chosen := _read_count("TOWNHALL_THREADS"):
        return chosen
    import joblib

    return int(joblib.cpu_count(only_physical_cores=True))


def _read_count(variable: str) -> int | None:
    if not (chosen := os.environ.get(variable)):
        return None
    if not chosen.isdecimal() or not int(chosen):
        raise InputError(f"{variable} is {chosen!r}. Set it to a number such as 4.")
    return int(chosen)
