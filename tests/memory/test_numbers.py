"""A deleted number goes however it was punctuated when it was repeated."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import townhall
from townhall.memory.numbers import numbers_in, spellings_in

pytestmark = pytest.mark.usefixtures("no_charts")


def chat_and_delete(said, reply, task="Hello"):
    def script(request):
        return reply if said in request.text else "Good morning."

    def run():
        clerk = townhall.Assistant(name="Clerk", memory={"consolidate_every": 0})
        team = townhall.Team(agents=[clerk, townhall.UserProxy(name="Ana")], task=task)
        return townhall.run(team, model=townhall.ScriptedModel(script), out="out", quiet=True)

    run().answer(f"My number is {said}.")
    run().answer("exit")
    run()
    memories = townhall.Memories("out")
    memories.delete(*[row["id"] for row in memories.list() if "My number" in row["text"]])
    return list(townhall.Results("out").transcript()["text"])


@pytest.mark.parametrize(
    ("said", "echo"),
    [
        ("529.982.247-25", "52998224725"),
        ("52998224725", "529.982.247-25"),
        ("4111 1111 1111 1111", "4111111111111111"),
        ("4111111111111111", "4111-1111-1111-1111"),
        ("(11) 98765-4321", "5511987654321"),
        ("+5511987654321", "98765-4321"),
        ("07700 900123", "44 7700 900 123"),
        ("DE89 3704 0044 0532 0130 00", "DE89370400440532013000"),
        ("５２９９８２２４７２５", "529\u00a0982\u00a0247\u00a025"),
    ],
)
def test_a_number_is_erased_in_another_spelling(said, echo):
    lines = chat_and_delete(said, f"We have noted {echo} for you.")
    files = [file for file in Path("out").rglob("*") if file.is_file()]
    assert "We have noted [deleted] for you." in lines
    assert not [file.name for file in files if echo.encode() in file.read_bytes()]


def test_another_number_stays():
    lines = chat_and_delete("529.982.247-25", "We noted 52998224725 under order 20260114.")
    assert "We noted [deleted] under order 20260114." in lines


def test_a_number_that_the_study_gave_stays():
    lines = chat_and_delete("20-26-01-14", "We noted 20260114.", task="Order 20260114 is late")
    assert "We noted 20260114." in lines


@given(st.lists(st.text("0123456789", min_size=2, max_size=4), min_size=3, max_size=6), st.data())
def test_any_punctuation_of_a_number_is_found(groups, data):
    spelling = data.draw(st.sampled_from([" ", "-", ".", "/", ") ", " - "])).join(groups)
    numbers = numbers_in(f"It is {''.join(groups)}.")
    assert spelling in spellings_in(f"Noted: {spelling}, thanks.", numbers)
