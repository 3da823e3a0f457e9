"""Load the example plug-in for a test, and leave no trace of it afterwards."""

import contextlib
import runpy
from pathlib import Path
from unittest import mock

from townhall.core.events.base import EVENT_TYPES
from townhall.engine import kinds

EXAMPLE = Path(__file__).parents[2] / "examples" / "pitch"


@contextlib.contextmanager
def temporary_kinds():
    kinds.all_kinds()  # Ours are registered only once, so they must not be undone.
    with mock.patch.dict(kinds._KINDS), mock.patch.dict(EVENT_TYPES):
        yield


@contextlib.contextmanager
def pitch_registered():
    with temporary_kinds():
        runpy.run_path(str(EXAMPLE / "pitch.py"), run_name="pitch")
        yield
