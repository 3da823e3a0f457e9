"""How many threads a model on this machine gets."""

import os

from townhall.core.errors import InputError


def thread_count() -> int:
    """Count the physical cores that affinity and a container's quota really leave us.

    One thread too many makes llama.cpp several times slower.
    """
    if chosen := os.environ.get("TOWNHALL_THREADS"):
        if not chosen.isdecimal() or not int(chosen):
            raise InputError(f"TOWNHALL_THREADS is {chosen!r}. Set it to a number such as 4.")
        return int(chosen)
    import joblib

    return int(joblib.cpu_count(only_physical_cores=True))
