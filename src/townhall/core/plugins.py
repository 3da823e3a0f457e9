"""Import the modules that register kinds of study and their events: ours, and installed ones.

Shared code names no kind, so it calls `load_kinds` before it looks a kind or an event up. Nothing
that a study file or a journal says decides what is imported.
"""

import functools
import importlib
import warnings
from importlib.metadata import entry_points

ENTRY_POINT_GROUP = "townhall.kinds"
_BUILT_IN = "townhall.api.kinds"


@functools.cache
def load_kinds() -> None:
    """Register Townhall's own kinds, and those of every installed plug-in, once in a process.

    A plug-in that fails to import is reported with a warning, so that other studies still run.
    """
    importlib.import_module(_BUILT_IN)
    for entry_point in entry_points(group=ENTRY_POINT_GROUP):
        try:
            importlib.import_module(entry_point.module)
        except Exception as error:
            warnings.warn(
                f"The plug-in {entry_point.name!r} ({entry_point.value}) could not be loaded: "
                f"{error!r}. Repair or uninstall its package.",
                stacklevel=2,
            )
