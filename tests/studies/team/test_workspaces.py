"""A run's `workspace/` folder holds the files of its latest revision, and no others."""

import contextlib
import shutil
import sqlite3
from pathlib import Path

import pytest

from tests.support import run, survey
from townhall import Assistant, Call, Team

pytestmark = pytest.mark.usefixtures("no_charts")


def script(request):
    """Write the agent's role to a file, unless the role is to idle."""
    role = next(role for role in ("Apples", "Pears", "Idle") if role in request.text)
    if role == "Idle" or "Wrote" in request.text:
        return "Done."
    return Call("write_file", {"path": f"{role}.txt", "text": role})


def work(role, tasks=("one",), **settings):
    agent = Assistant(role=role, tools="files", max_steps=1)
    records = [{"id": task, "question": f"Write {task}."} for task in tasks]
    return run(Team(agents=[agent], tasks=records, max_turns=1, **settings), "run", script)[0]


def files(folder="run/workspace"):
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob("*.txt"))


def forget_records():
    """Make the run like one from the release, which kept no note of whose files a folder has."""
    Path("run/workspace/.townhall").write_text("")
    with contextlib.closing(sqlite3.connect("run/run.db")) as db, db:
        db.execute("DELETE FROM lessons WHERE model LIKE 'note of unit %'")


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("Apples", "Pears", ["one/Apples.txt"]),
        ("Apples", "Idle", ["one/Apples.txt"]),
        ("Idle", "Pears", []),
    ],
)
def test_undoing_an_edit_brings_its_files_back(first, second, expected):
    work(first)
    work(second)
    results = work(first)
    assert files() == expected
    assert results.spent.calls == 0
    assert not Path("run/set-aside").exists()


def test_the_users_changes_to_the_other_revision_are_set_aside():
    work("Apples")
    work("Pears")
    Path("run/workspace/one/mine.txt").write_text("Mine.")
    work("Apples")
    assert files() == ["one/Apples.txt"]
    assert files("run/set-aside/workspace") == ["one/Pears.txt", "one/mine.txt"]


def test_the_users_changes_stay_in_place_if_the_task_is_the_same():
    work("Apples")
    Path("run/workspace/one/mine.txt").write_text("Mine.")
    work("Apples", ["one", "two"])
    assert files() == ["one/Apples.txt", "one/mine.txt", "two/Apples.txt"]


@pytest.mark.parametrize("is_old", [False, True])
def test_a_removed_task_takes_its_folder_with_it(is_old):
    work("Apples", ["one", "two", "three"])
    if is_old:
        forget_records()
    Path("run/workspace/three/mine.txt").write_text("Mine.")
    shutil.copytree("run/workspace/two", "run/workspace/my-copy")
    work("Apples")
    assert files() == ["my-copy/Apples.txt", "one/Apples.txt"]
    assert files("run/set-aside/workspace") == ["three/Apples.txt", "three/mine.txt"]


def test_a_task_that_is_put_back_gets_its_folder_back():
    work("Apples", ["one", "two"])
    work("Apples")
    work("Apples", ["one", "two"])
    assert files() == ["one/Apples.txt", "two/Apples.txt"]


def test_folders_follow_a_design_that_is_added_and_removed():
    rival = Assistant(role="Pears", tools="files", max_steps=1)
    work("Apples", name="ours")
    work("Apples", name="ours", designs={"rival": rival})
    assert files() == ["one/ours/Apples.txt", "one/rival/Pears.txt"]
    work("Apples", name="ours")
    assert files() == ["one/Apples.txt"]
    assert not Path("run/set-aside").exists()


def test_an_older_runs_task_does_not_keep_another_revisions_files():
    work("Apples")
    forget_records()
    work("Pears")
    work("Apples")
    assert files() == []


def test_another_kind_of_study_clears_a_teams_folders():
    work("Apples")
    run(survey(), "run")
    assert files() == []
