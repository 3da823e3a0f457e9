import contextlib
import datetime
import sqlite3
import wave
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import townhall
from tests.teams.support import calling, calls, play, using
from townhall import Assistant, Call, ToolError
from townhall.tools.experts import hub
from townhall.tools.experts.calculator import calculate, convert_units, date_after, days_between

SUMS = st.recursive(
    st.integers(0, 999).map(str),
    lambda it: st.tuples(it, st.sampled_from("+-*"), it).map(lambda it: f"({' '.join(it)})"),
    max_leaves=8,
)


@given(SUMS)
def test_the_calculator_agrees_with_python(expression):
    assert calculate(expression) == str(eval(expression))


@pytest.mark.parametrize(
    ("expression", "value"),
    [("1,200 × 3 =", "3600"), ("2^10", "1024"), ("max(1,200)", "200"), ("0.1 + 0.2", "0.3")],
)
def test_arithmetic_as_people_write_it(expression, value):
    assert calculate(expression) == value


@pytest.mark.parametrize("expression", ["9**9**9", "1/0", "__import__('os')", "'a' * 9", "x +"])
def test_anything_else_fails_at_once(expression):
    using(["calculator"], Call("calculate", {"expression": expression}))
    assert calls()[0][0] == "failed"


@given(st.dates(datetime.date(1900, 1, 1), datetime.date(2100, 1, 1)), st.integers(-9999, 9999))
def test_dates_go_there_and_back(date, days):
    later = date_after(str(date), days).split()[-1]
    assert days_between(str(date), later) == f"{days} days"


def test_a_month_after_the_31st_is_the_end_of_the_next():
    assert date_after("2024-01-31", months=1) == "Thursday, 2024-02-29"


def test_units():
    assert convert_units(10, "miles", "km") == "16.09344 km"
    assert convert_units(212, "degrees Fahrenheit", "C") == "100 C"
    assert convert_units(0, "Celsius", "Kelvin") == "273.15 Kelvin"
    assert convert_units(1, "Mcal", "Joules") == "4184000 Joules"
    for unit in ("kg", "m**9**9", "smoots"):
        with pytest.raises(ToolError):
            convert_units(1, "m", unit)


def query(sql):
    return Call("query_tables", {"sql": sql})


@pytest.mark.parametrize(
    "text",
    [
        "Rider,Miles Ridden,Day\nAna,1.5,2025-05-23\nBen,10,2025-06-01\nAna,2,2025-05-24\n",
        "Rides\n\nRIDER;miles ridden;day\nAna;1,5;23.05.2025\n\n"
        "Ben;10;01.06.2025\nAna;2;24.05.2025",
    ],
)
def test_a_table_is_queried_however_it_was_saved(text):
    Path("My rides.csv").write_text(text)
    sql = "SELECT sum(miles_ridden) n, max(day) d FROM my_rides WHERE rider = 'ana'"
    using([{"use": "sql", "tables": "My rides.csv"}], query(sql))
    assert calls() == [("ok", "n | d 3.5 | 2025-05-24")]


def test_prices_add_up_codes_stay_whole_and_like_names_are_told_apart():
    Path("t.csv").write_text(
        'Code,Change ($),Change (%)\n4006381333931,"$1,200.50",3\n4006381333932,$4.25,4\n'
    )
    sql = "SELECT min(code) a, sum(change) b, sum(change_2) / count(*) c FROM t"
    using([{"use": "sql", "tables": "t.csv"}], query(sql))
    assert calls() == [("ok", "a | b | c 4006381333931 | 1204.75 | 3.5")]


def test_a_database_can_only_be_read_and_an_edit_to_it_is_noticed():
    def add(script):
        with contextlib.closing(sqlite3.connect("shop.db")) as db:
            db.executescript(script)

    add("PRAGMA journal_mode = WAL; CREATE TABLE t (n); INSERT INTO t VALUES (1)")
    tools = [{"use": "sql", "tables": "shop.db"}]
    asked = map(query, ["DELETE FROM t", "ATTACH 'x.db' AS x", "SELECT sum(n) n FROM t"])
    using(tools, *(asked := list(asked)))
    assert [it for it, _ in calls()] == ["failed", "failed", "ok"]
    assert not Path("x.db").exists()
    add("INSERT INTO t VALUES (2)")
    using(tools, *asked)
    assert calls()[-1] == ("ok", "n 3")


def test_a_file_that_is_no_database_is_named():
    Path("shop.db").write_text("Not a database at all, but long enough to be taken for one. " * 9)
    with pytest.raises(townhall.InputError, match=r"cannot use shop\.db"):
        Assistant(tools=[{"use": "sql", "tables": "shop.db"}])


def test_experts_read_the_workspace_and_get_sound_at_their_own_rate(monkeypatch):
    def pipeline(given, **settings):
        if isinstance(given, str):
            return [{"label": "NEGATIVE" if "broken" in given else "POSITIVE", "score": 0.9}]
        return {"text": f" {len(given)} samples"}

    monkeypatch.setattr(hub, "require", lambda *_: None)
    monkeypatch.setattr(hub, "_load_model", lambda *_: pipeline)
    Path("review.txt").write_text("It came broken.")
    with wave.open("note.wav", "wb") as sound:
        sound.setparams((2, 2, 44_100, 0, "NONE", ""))
        sound.writeframes(bytes(4 * 44_100))
    script = calling(
        Call("sentiment", {"text": "review.txt"}),
        Call("transcribe", {"path": "note.wav"}),
        Call("transcribe", {"path": "review.txt"}),
    )
    play(script, agents=[Assistant(tools=["experts"])], files=["review.txt", "note.wav"])
    assert [it for _, it in calls()[:2]] == ["negative (90%)", "16000 samples"]
    assert "16-bit WAV" in calls()[2][1]


def test_an_expert_reads_a_file_from_windows(tmp_path):
    (tmp_path / "note.txt").write_text("Zoë’s café", "cp1252")
    assert hub._read_text(tmp_path, "note.txt") == "Zoë’s café"
