"""A run that the first release stored is as safe to edit as a new one."""

from pathlib import Path

import pytest

import townhall
from tests.released import features
from tests.released.stored import stored_runs
from tests.support import run
from tests.teams.support import calling, lines

pytestmark = pytest.mark.usefixtures("no_charts")


def edited(name, old, new):
    (stored,) = stored_runs(only=[name])
    stored.copy_here()
    file = Path(f"{name}.yaml")
    file.write_text(file.read_text("utf-8").replace(old, new), "utf-8")
    return features.load(name)


def test_a_waiting_chat_keeps_what_was_said():
    study = edited("team-chat", "{name: Writer}", "{name: Writer, role: Rhyme.}")
    before = [line["text"] for line in lines("team-chat")]
    for words in ("In French.", "In German."):
        townhall.Results("team-chat").answer(words)
        run(study, "team-chat", lambda request: "New.")
    after = [line["text"] for line in lines("team-chat")]
    assert after == [*before, "In French.", "New.", "In German.", "New."]


def test_an_undeclared_tool_is_not_called_again_unasked():
    study = edited("team-functions", "[shop.py:stock]}", "[shop.py:stock], role: Look twice.}")
    results, _ = run(study, "team-functions", calling(townhall.Call("stock", {"item": "Other"})))
    assert [question.tool for question in results.waiting] == ["stock"]
