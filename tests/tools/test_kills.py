"""A team's process is killed at each of its steps in turn."""

import json
import multiprocessing
import os
import signal
import sqlite3
import sys
from collections import Counter
from pathlib import Path

import pytest

import townhall
from tests.support import run, survey
from tests.teams.support import calling, python
from townhall import Assistant, Call
from townhall.journal import Journal, schema

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
COUNTDOWN = []


def work(out, fatal):
    """Play the team, dying at the step numbered `fatal`. Each step is logged as it is reached."""
    # This is a global, since tools that are bound to another value would count as other tools.
    COUNTDOWN[:] = [number == fatal for number in reversed(range(100))]

    def step(name):
        with Path(f"{out}.log").open("a") as log:
            log.write(f"{name}\n")
        if COUNTDOWN.pop():
            os.kill(os.getpid(), signal.SIGKILL)

    @townhall.tool(kind="pure")
    def look(n: int) -> int:
        step(f"look {n}")
        return n

    @townhall.tool(kind="workspace")
    def append(workspace, line: str) -> None:
        with (workspace / "notes.txt").open("a") as notes:
            notes.write(f"{line}\n")
        step(f"append {line}")

    @townhall.tool(kind="external", approve=False)
    def send() -> None:
        step("send")

    script = calling(
        Call("append", {"line": "one"}),
        Call("look", {"n": 1}),
        python("open('copy.txt', 'a').write(open('notes.txt').read())"),
        Call("send"),
        Call("append", {"line": "two"}),
    )
    model = townhall.ScriptedModel(lambda r: step(f"model {len(r.messages)}") or script(r))
    team = townhall.Team(agents=[Assistant(tools=[look, append, send, "python"])], task="Work.")
    townhall.run(
        team, model=model, out=out, quiet=True, on_question=lambda q: step("asked") or True
    )


def forked(*arguments):
    process = multiprocessing.get_context("fork").Process(target=work, args=arguments)
    process.start()
    process.join()
    return process.exitcode


def outcome(out):
    files = {it.name: it.read_text() for it in Path(out, "workspace/1").iterdir()}
    return files, Path(out, "transcript.jsonl").read_text()


def test_after_a_kill_at_any_step_only_that_step_is_repeated():
    work("whole", None)
    steps = Path("whole.log").read_text().splitlines()
    assert len(steps) == 10
    assert outcome("whole")[0] == {"notes.txt": "one\ntwo\n", "copy.txt": "one\n"}
    for fatal, name in enumerate(steps):
        out = f"out{fatal}"
        assert forked(out, fatal) == -signal.SIGKILL
        work(out, None)
        again = Counter(Path(f"{out}.log").read_text().splitlines()) - Counter(steps)
        assert again == Counter([name, *["asked"] * (name == "send")])
        files, transcript = outcome(out)
        assert (files, transcript.replace('"tries": 2, ', "")) == outcome("whole")
        assert ('"tries"' in transcript) == (name == "send")


def test_a_run_of_the_first_format_opens_and_goes_on(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(schema, "MIGRATIONS", dict([*schema.MIGRATIONS.items()][:1]))
        patch.setattr(Journal, "keep_origin", lambda *_: None)
        run(survey(), "out")
    before = json.loads(Path("out/results.json").read_text())
    assert townhall.Results("out").summary == before
    results, requests = run(survey(), "out")
    assert results.summary == before
    assert requests == []
    assert sqlite3.connect("out/run.db").execute("SELECT count(*) FROM blobs").fetchone() == (0,)
