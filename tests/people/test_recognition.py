"""What a later study takes from an earlier run: its people's memories, and its roster."""

from pathlib import Path

import pytest

import townhall
from tests.support import run
from townhall.core.events.common import Joined
from townhall.engine.earlier import read_earlier_roster

FIRST = ["30,w,Ärztin,10", "41,w,Lehrerin,20", "52,m,Maurer,30", "63,m,Rentner,40"]


def survey(rows, **settings):
    lines = [f"{number},{row}" for number, row in enumerate(rows, 1)]
    Path("t.csv").write_text("\n".join(["Nr,Alter,Geschlecht,Beruf,Umsatz", *lines]), "utf-8")
    return townhall.Survey(people={"file": "t.csv", "key": "Nr"}, questions=["News?"], **settings)


def carry_to(rows):
    run(survey(FIRST, memory=True), "first")
    results, _ = run(survey(rows, memory={"carry": "first"}), "second")
    return results


@pytest.mark.parametrize(
    "rows",
    [FIRST[::-1], ["42,w,Lehrerin,25", "31,w,Ärztin,15", "64,m,Rentner,45", "53,m,Maurer,35"]],
)
def test_a_key_that_was_renumbered_after_sorting_is_refused(rows):
    with pytest.raises(townhall.InputError, match="someone else's"):
        carry_to(rows)


def test_people_with_a_key_may_grow_older_and_change_jobs():
    later = ["32,w,Pilotin,99", "43,w,Lehrerin,10", "54,m,Rentner,7", "65,m,Rentner,0"]
    assert carry_to(later).complete


def test_only_the_roster_of_an_earlier_run_is_read():
    run(survey(FIRST), "first")
    earlier = read_earlier_roster(survey(FIRST), 0, Path("first"))
    assert [type(event) for event in earlier.events] == [Joined] * 4


def test_the_roster_of_another_study_is_not_read():
    run(survey(FIRST), "first")
    assert read_earlier_roster(survey(FIRST, title="Other"), 0, Path("first")) is None
