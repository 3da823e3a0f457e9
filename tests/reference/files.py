"""The files that are generated from the source, each with the function that returns its text."""

import json
from pathlib import Path

from tests.reference.command_page import command_page
from tests.reference.python_page import python_page
from tests.reference.study_page import study_page
from townhall.api.study_schema import study_schema

ROOT = Path(__file__).parents[2]


def schema_file():
    return json.dumps(study_schema(), separators=(",", ":")) + "\n"


GENERATORS = {
    "docs/reference/python.md": python_page,
    "docs/reference/command.md": command_page,
    "docs/reference/study-file.md": study_page,
    "study.schema.json": schema_file,
}
