"""Prompts are kept in a `prompts.toml` beside the code that uses them."""

import functools
import tomllib
from importlib import resources


def load_prompts(package: str | None, section: str) -> dict[str, str]:
    """Read one table of templates. Fill them with `str.format`, which leaves values as text."""
    return _tables(str(package))[section]


@functools.cache
def _tables(package: str) -> dict[str, dict[str, str]]:
    return tomllib.loads((resources.files(package) / "prompts.toml").read_text("utf-8"))
