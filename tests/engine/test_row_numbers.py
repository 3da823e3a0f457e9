"""An intervention is never aimed at someone by their row's number."""

from pathlib import Path

import pytest

import townhall
from tests.support import run


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (townhall.Usability, {"bot": {"name": "Support"}, "tasks": [{"do": "Ask for help."}]}),
        (townhall.Dataset, {"task": "A review.", "fields": {"text": "The review"}, "records": 2}),
    ],
)
def test_a_row_number_is_refused(kind, settings):
    Path("people.csv").write_text("age\n30\n40\n")
    whisper = {"to": "2", "whisper": "I am in a hurry."}
    study = kind(people="people.csv", interventions=[whisper], **settings)
    with pytest.raises(townhall.InputError, match="only a row's number"):
        run(study, "out")
