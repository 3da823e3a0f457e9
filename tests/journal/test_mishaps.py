"""Whatever befalls the disk or the server, finished work is kept."""

import asyncio
import contextlib
import os
import shutil
import sqlite3
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import townhall
from tests.support import cli, refusal, run, run_on, spawned, survey, write_study
from townhall.journal import schema
from townhall.journal.history import snapshot
from townhall.journal.repair import repair
from townhall.models import retrying

pytestmark = pytest.mark.usefixtures("no_charts")
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX limits and permissions")
STUDY, PAGE = survey(60), 4096


def answers(folder):
    return Path(folder, "answers.csv").read_bytes()


@posix
def test_a_full_disk_stops_the_run_and_the_same_command_ends_it(serve, tmp_path):
    import resource

    run_on(serve(), STUDY, "whole")
    server = serve()
    line = ["run", write_study(tmp_path, STUDY), "--model", "m", "--base-url", server.url]
    line += ["--out", "out", "--concurrency", 4]
    full = spawned(*line, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, [2**19] * 2))
    assert full.returncode == 3
    assert "Traceback" not in full.stderr
    assert "the disk has room" in " ".join(full.stderr.split())
    assert 8 < server.stats.requests < 120
    assert cli(*line).returncode == 0
    assert server.stats.duplicate_requests <= 4
    assert answers("out") == answers("whole")


@contextlib.contextmanager
def read_only_copy(source):
    with tempfile.TemporaryDirectory() as top:
        Path(top).chmod(0o755)
        folder = shutil.copytree(source, Path(top, "run"))
        for it in (*folder.iterdir(), folder):
            it.chmod(0o555)
        user = os.geteuid()
        os.seteuid(user or 65534)  # Permissions do not hold for root.
        try:
            yield folder
        finally:
            os.seteuid(user)
            folder.chmod(0o755)


@posix
def test_a_read_only_folder_can_be_read_and_says_how_to_go_on():
    summary = run(survey(), "out")[0].summary
    with read_only_copy("out") as folder:
        assert townhall.Results(folder).summary == summary
        with pytest.raises(townhall.InputError, match=r"Cannot write to .* copy its folder"):
            run(survey(4), folder)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    _, requests = run(STUDY, folder := tmp_path_factory.mktemp("whole"))
    return folder, len(requests)


def spoilt(whole, change):
    folder = Path(tempfile.mkdtemp(dir="."))
    (folder / "run.db").write_bytes(change((whole[0] / "run.db").read_bytes()))
    return folder


@settings(max_examples=25)
@given(where=st.floats(0, 0.999), filling=st.sampled_from([b"\0", b"\xff", b"x"]))
def test_a_spoilt_page_costs_no_more_than_it_held(whole, where, filling):
    def change(data):
        at = int(where * len(data)) // PAGE * PAGE
        return data[:at] + filling * PAGE + data[at + PAGE :]

    folder = spoilt(whole, change)
    before = (folder / "run.db").read_bytes()
    assert repair(folder).original.read_bytes() == before
    results, requests = run(STUDY, folder)
    assert results.complete
    assert answers(folder) == answers(whole[0])
    assert len(requests) < whole[1] / 3


@pytest.mark.parametrize(
    "change",
    [
        lambda data: bytes(100) + data[100:],
        lambda data: data[: len(data) * 2 // 3],
        lambda data: data.replace(b'{"person":"17"', b'{"person":"18"'),
    ],
    ids=["header", "cut short", "one digit"],
)
def test_damage_names_the_command_that_mends_it(whole, change):
    folder = spoilt(whole, change)
    with pytest.raises(townhall.InputError, match="townhall repair"):
        run(STUDY, folder)
    assert "Kept " in cli("repair", folder).stdout
    assert len(run(STUDY, folder)[1]) < whole[1] / 2
    assert answers(folder) == answers(whole[0])
    assert "Nothing is wrong" in cli("repair", folder).stdout


def test_a_halted_survey_does_not_begin_those_whom_it_cannot_ask(whole):
    summary = run(STUDY, "out", max_calls=10, concurrency=2)[0].summary
    assert summary["people"] == 60
    assert summary["missing"] == 110
    assert "10" in summary["problem"]
    with contextlib.closing(sqlite3.connect("out/run.db")) as db:
        assert db.execute("SELECT count(*) FROM units").fetchone()[0] < 20
    assert run(STUDY, "out", max_calls=0)[0].summary["missing"] == 110
    assert len(run(STUDY, "out")[1]) == whole[1] - 10
    assert answers("out") == answers(whole[0])


def test_a_later_format_takes_over_an_earlier_journal(whole, monkeypatch):
    folder = spoilt(whole, bytes)
    monkeypatch.setitem(schema.MIGRATIONS, "later", "CREATE TABLE later (a)")
    with snapshot(folder) as db:
        assert db.execute("SELECT count(*) FROM later").fetchone() == (0,)
    assert (folder / "run.db").read_bytes() == (whole[0] / "run.db").read_bytes()
    assert run(STUDY, folder)[1] == []
    with contextlib.closing(sqlite3.connect(folder / "run.db")) as db:
        assert db.execute("SELECT count(*) FROM later").fetchone() == (0,)


def test_a_server_that_hangs_ends_the_run_with_its_work_kept(serve):
    run_on(server := serve(), survey(2), "out")
    summary = run_on(serve(latency=30), survey(4), "out", timeout=0.05).summary
    assert summary["complete"] is False
    assert summary["missing"] == 4
    assert "--timeout" in summary["problem"]
    assert run_on(server, survey(4), "out").complete
    assert server.stats.duplicate_requests == 0


def test_a_server_that_is_down_for_a_minute_is_waited_for(serve, monkeypatch):
    """The waits are the real ones at their shortest, on a clock that only they move."""
    waited, sleep = [], asyncio.sleep
    monkeypatch.setattr(retrying, "FIRST_WAIT", 0.25)
    monkeypatch.setattr(retrying.random, "uniform", min)
    monkeypatch.setattr(asyncio, "sleep", lambda seconds: waited.append(seconds) or sleep(0))
    server = serve()

    def down(body):
        return refusal(503, "Down.") if len(server.bodies) > 2 and sum(waited) < 60 else None

    server.intercept = down
    assert run_on(server, survey(), "out", concurrency=1).complete
    assert sum(waited) >= 60
