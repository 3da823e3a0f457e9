"""Parts that are installed only on request."""

import importlib.util

from townhall.core.errors import InputError


def require(what: str, *modules: str, install: str = "", otherwise: str = "") -> None:
    """`install` is what to give pip, if that is not the modules' own names."""
    if lacking := [it for it in modules if not _is_installed(it)]:
        raise InputError(
            f"{what} needs more packages. Install them with: "
            f"pip install {install or ' '.join(lacking)}\n{otherwise}".rstrip()
        )


def _is_installed(module: str) -> bool:
    try:
        return importlib.util.find_spec(module) is not None
    except ModuleNotFoundError:  # Even the package that would hold it is lacking.
        return False
