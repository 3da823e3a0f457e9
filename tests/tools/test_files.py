"""The tools that read and write the workspace."""

from pathlib import Path

import pytest

from tests.teams.support import calling, calls, play
from townhall import Assistant, Call

pytestmark = pytest.mark.usefixtures("no_charts")


@pytest.mark.parametrize(
    ("encoding", "outcome"), [("utf-8", "ok"), ("shift_jis", "failed"), ("utf-16", "failed")]
)
def test_a_file_is_not_replaced_in_another_encoding(encoding, outcome):
    Path("notes.txt").write_bytes("はい。".encode(encoding))
    write = Call("write_file", {"path": "notes.txt", "text": "いいえ。"})
    play(calling(write), agents=[Assistant(tools="files")], files="notes.txt")
    assert calls()[0][0] == outcome
