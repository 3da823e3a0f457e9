"""Load an agent or a team from the file that it was saved in."""

from collections.abc import Iterable
from pathlib import Path

from townhall.core.inputs import Permissions
from townhall.teams.member import Member, parse_settings
from townhall.teams.saved import load_file


def load_agent(path: str | Path, *, allow: Iterable[str] = ()) -> Member:
    """Read an agent or a team that was saved with its `save` method.

    The file is trusted as little as a study file is. `allow` grants it what `--allow` does.
    """
    return load_file(Path(path), Permissions.of(Path(path).parent, allow), parse_settings)
