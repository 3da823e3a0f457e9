"""Registering a kind of study, from a program or from an installed package."""

import ast
import os
import shutil
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import townhall
from tests.engine.plug_in import EXAMPLE, pitch_registered, temporary_kinds
from tests.support import cli, load, run, spawned
from townhall import extend
from townhall.engine.kinds import all_kinds


def install(name, entry_points):
    """Leave in `site/` what pip leaves of a package, and return an environment that finds it."""
    info = Path("site", f"{name}-1.dist-info")
    info.mkdir(parents=True)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
    lines = [f"{key} = {module}" for key, module in entry_points.items()]
    (info / "entry_points.txt").write_text("\n".join(["[townhall.kinds]", *lines]))
    path = filter(None, [os.environ.get("PYTHONPATH"), str(Path("site").resolve())])
    return os.environ | {"PYTHONPATH": os.pathsep.join(path)}


def test_an_installed_plug_in_runs_from_the_command_beside_a_broken_one(serve):
    project = tomllib.loads((EXAMPLE / "pyproject.toml").read_text("utf-8"))["project"]
    install("broken", {"broken": "no_such_module"})
    environment = install("pitch", project["entry-points"]["townhall.kinds"])
    shutil.copy(EXAMPLE / "pitch.py", "site")

    options = "--model", "m", "--base-url", serve().url, "--out", "out"
    done = spawned("run", EXAMPLE, *options, env=environment)

    assert done.returncode == 0, done.stderr
    assert "The plug-in 'broken' (no_such_module) could not be loaded" in done.stderr
    assert '"pitches"' in Path("out/results.json").read_text("utf-8")


def test_a_study_file_imports_nothing(monkeypatch):
    shutil.copy(EXAMPLE / "pitch.py", ".")
    monkeypatch.syspath_prepend(".")

    with pytest.raises(townhall.InputError, match="there is no kind 'pitch'"):
        townhall.load_study(EXAMPLE)


def test_a_run_opens_without_its_plug_in_and_says_why_it_cannot_be_forked():
    with pitch_registered():
        run(townhall.load_study(EXAMPLE), "out", lambda request: "Buy this tea.")

    with_plug_in = Path("out/results.json").read_bytes()
    assert cli("report", "out").returncode == 0
    assert "Buy this tea." in Path("out/report.html").read_text("utf-8")
    assert Path("out/set-aside/results.json").read_bytes() == with_plug_in
    with pytest.raises(townhall.InputError, match="'pitch', which is not registered"):
        townhall.fork("out", 1, out="fork")


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        (extend.Kind("survey", report=type("Mine", (extend.TranscriptReport,), {})), "has a kind"),
        (extend.Kind("My Kind"), "cannot be called"),
        (extend.Kind("poll", study=townhall.Survey), "does not say that it is of the kind"),
    ],
)
def test_a_kind_that_could_not_work_is_refused(kind, message):
    with temporary_kinds(), pytest.raises(townhall.InputError, match=message):
        extend.register(kind)


def test_a_templates_name_as_a_kind_points_to_the_kind():
    with pytest.raises(townhall.InputError, match="Did you mean 'discussion'"):
        load("kind: Focus group")


@given(st.integers(1, 40_000))
def test_every_clock_reads_what_it_writes(time):
    for kind in all_kinds():
        assert kind.clock.parse(kind.clock.format(time)) == time


def test_the_example_is_short_and_imports_only_public_names():
    source = (EXAMPLE / "pitch.py").read_text("utf-8")
    imports = [node for node in ast.walk(ast.parse(source)) if "Import" in type(node).__name__]
    ours = {line for line in map(ast.unparse, imports) if "townhall" in line}

    assert len(source.splitlines()) < 100
    assert ours == {"import townhall", "from townhall import extend"}
