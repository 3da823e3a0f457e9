"""Parts that are installed only on request."""

import importlib.util

from townhall.core.errors import InputError


def require(what: str, *modules: str, install: str = "") -> None:
    """`install` is what to give pip, if that is not the modules' own names."""
    if lacking := [it for it in modules if importlib.util.find_spec(it) is None]:
        raise InputError(
            f"{what} needs more packages. Install them with: "
            f"pip install {install or ' '.join(lacking)}"
        )
