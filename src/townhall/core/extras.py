"""Check for optional packages, which are installed only on request."""

import importlib.util

from townhall.core.errors import InputError


def require(what: str, *modules: str, install: str = "", otherwise: str = "") -> None:
    """Raise an `InputError` that names the install command, if any of the modules is missing.

    `what` names the feature that needs them. `install` is what to give pip, if that is not the
    modules' own names. `otherwise` tells the user how to do without them.
    """
    missing = [module for module in modules if not is_installed(module)]
    if missing:
        raise InputError(
            f"{what} needs more packages. Install them with: "
            f"pip install {install or ' '.join(missing)}\n{otherwise}".rstrip()
        )


def is_installed(module: str) -> bool:
    """Tell whether a module can be found, without importing it."""
    try:
        return importlib.util.find_spec(module) is not None
    except ModuleNotFoundError:  # Its parent package is missing too.
        return False
