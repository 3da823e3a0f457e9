"""Work on copies of the runs that earlier releases stored."""

import contextlib
import importlib.util
import shutil
import sqlite3
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.released import features, make
from townhall.tools.sandbox import bubblewrap

HERE = Path(__file__).parent
READS = {features.CARRIED: "discussion-memory", features.INTERVIEW: "town-talk"}
READS |= {"extraction": "discussion", "fork": "discussion"}
READS |= {fork: parent for fork, (parent, _, _) in features.FORKS.items()}
"""The other run that each needs beside it."""
NEEDS_PACKAGE = {"team-chemistry": "rdkit", "team-mcp": "mcp"}
NEEDS_SHELL = ("team-build", "team-change")


@dataclass(frozen=True)
class StoredRun:
    folder: Path
    """A `format-N` or `features-N`."""
    name: str

    def __str__(self):
        return f"{self.folder.name}/{self.name}"

    def copy_here(self):
        """Copy the run to the working folder, with every study, file and run that it reads."""
        copy_inputs(self.folder)
        name = self.name
        while name:
            shutil.copytree(self.folder / name, name)
            name = READS.get(name)

    def model_options(self):
        return features.model_options(self.name)

    def run_again(self, **options):
        """Repeat the call that made the run. Return its results and the model's requests."""
        if self.folder.name.startswith("features"):
            return features.run(self.name, **options)
        model = make.model()
        return make.run(self.name, model=model, **options), model.requests


def stored_runs(*, only=(), without=()):
    runs = [StoredRun(db.parent.parent, db.parent.name) for db in sorted(HERE.glob("*/*/run.db"))]
    return [run for run in runs if run.name in (only or [run.name]) and run.name not in without]


def copy_inputs(folder):
    def runs_in(parent, names):
        return [name for name in names if Path(parent, name, "run.db").exists()]

    shutil.copytree(folder, ".", dirs_exist_ok=True, ignore=runs_in)


def skip_unless_runnable(name):
    if name in NEEDS_SHELL and bubblewrap.fault():
        pytest.skip("bubblewrap does not work here")
    if name in NEEDS_PACKAGE and not importlib.util.find_spec(NEEDS_PACKAGE[name]):
        pytest.skip(f"{NEEDS_PACKAGE[name]} is not installed")


def query(run, sql):
    with contextlib.closing(sqlite3.connect(Path(run, "run.db"))) as db, db:
        return db.execute(sql).fetchall()


def mark_unfinished(run):
    query(run, "UPDATE units SET finished = 0, checksum = NULL")


def journaled_calls(run):
    """Return the path of each call of a model, a tool or a function, by its key."""
    return dict(query(run, "SELECT key, path FROM effects WHERE path != 'bookkeeping'"))
