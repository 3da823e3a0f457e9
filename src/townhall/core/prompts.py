"""Prompts are kept in a `prompts.toml` beside the code that uses them."""

import functools
import tomllib
from importlib import resources


def load_prompts(package: str | None, section: str) -> dict[str, str]:
    """Return one table of a package's `prompts.toml`, as templates for `str.format`."""
    return _read_tables(str(package))[section]


@functools.cache
def _read_tables(package: str) -> dict[str, dict[str, str]]:
    return tomllib.loads((resources.files(package) / "prompts.toml").read_text("utf-8"))
