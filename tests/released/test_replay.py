"""A run that an earlier release stored continues without a new model request.

A finished unit is skipped whole, so running a finished study again proves little. These tests
first mark every unit unfinished. Each call is then rebuilt by today's code, and is found in the
journal only if its prompt, path, seed and settings are exactly those of the release.
"""

import contextlib
import shutil
import sqlite3
from pathlib import Path

import pytest

import townhall
from tests.released.make import STUDIES, model
from townhall.core.prompts import load_prompts

STORED = Path(__file__).parent / "format-1"
pytestmark = pytest.mark.usefixtures("no_charts")


@pytest.fixture(autouse=True)
def _copy_of_stored_runs():
    shutil.copytree(STORED, ".", dirs_exist_ok=True)


def mark_unfinished(folder):
    with contextlib.closing(sqlite3.connect(Path(folder, "run.db"))) as db, db:
        db.execute("UPDATE units SET finished = 0, checksum = NULL")


def new_requests(name):
    """Run a stored study again in its folder, and return the requests that reached the model."""
    scripted = model()
    study = townhall.load_study(f"{name}.yaml")
    assert townhall.run(study, model=scripted, out=name, quiet=True).complete
    return [request.text for request in scripted.requests]


@pytest.mark.parametrize("name", STUDIES)
def test_a_finished_run_makes_no_request(name):
    assert new_requests(name) == []


@pytest.mark.parametrize("name", STUDIES)
def test_an_unfinished_run_finds_every_call_in_its_journal(name):
    mark_unfinished(name)
    assert new_requests(name) == []


def test_a_changed_prompt_is_noticed(monkeypatch):
    prompts = load_prompts("townhall.agents", "actor")
    monkeypatch.setitem(prompts, "system", f"{prompts['system']} Be brief.")
    mark_unfinished("discussion")
    assert new_requests("discussion") != []
