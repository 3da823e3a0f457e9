"""The `schema` command."""

import json


def schema() -> None:
    """Print the JSON Schema of a study file, for an editor."""
    from townhall.api.study_schema import study_schema

    print(json.dumps(study_schema(), separators=(",", ":")))
