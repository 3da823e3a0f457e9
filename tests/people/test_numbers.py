"""Numbers, codes and lists in a table: told as the user sees them, compared only when plain."""

import json
from decimal import Decimal
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import townhall
from tests.support import COLOURS, run
from townhall.people import Population, gather
from townhall.studies.experiment.history import PastTests, read_history

INCOMES = ["650", "950", "1.800", "7.000"]
UNSETTLED = ["650", "950", "1.825", "7.125"]


def saved(cells, separator=";", **others):
    """Write a table with the column x, and any others."""
    columns = {"id": range(1, len(cells) + 1), "x": cells, **others}
    rows = [columns, *zip(*columns.values(), strict=True)]
    lines = (separator.join(f'"{cell}"' for cell in row) for row in rows)
    Path("p.csv").write_text("\n".join(lines), "utf-8")
    return "p.csv"


def told(file, **settings):
    panel = gather(Population(file=file, columns=["x"], **settings), 0)
    return [person.traits["x"] for person in panel.listing]


@pytest.mark.parametrize(
    ("separator", "cells", "expected"),
    [
        (";", INCOMES, ["650", "950", "1800", "7000"]),
        ("\t", INCOMES, ["650", "950", "1800", "7000"]),
        (";", [*INCOMES, "keine Angabe"], ["650", "950", "1800", "7000", "keine Angabe"]),
        (";", ["650 €", "1.800 €", "12,50 €"], ["650 €", "1800 €", "12.50 €"]),
        (";", ["4,5", "3", "2,25"], ["4.5", "3", "2.25"]),
        (",", ["1,234", "650"], ["1234", "650"]),
        (",", ["1,23,456", "650"], ["123456", "650"]),
        (",", ["23.456", "31.002"], ["23.456", "31.002"]),
        (",", ["34.0", "61.0", "n/a"], ["34", "61", ""]),
        (",", ["1.5", "0,75"], ["1.5", "0.75"]),
    ],
)
def test_what_the_column_or_the_separator_settles(separator, cells, expected):
    assert told(saved(cells, separator)) == expected


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(("other", "expected"), [("0,75", "1825"), ("0.75", "1.825")])
def test_another_column_settles_the_mark(separator, other, expected):
    assert told(saved(UNSETTLED, separator, share=[other] * 4))[2] == expected


@pytest.mark.parametrize("separator", ",;")
@pytest.mark.parametrize(
    "cells",
    [
        ["1,2", "2,10", "3"],
        ["1,2,3", "2,4", "3"],
        ["3.10", "3.9", "3.1"],
        ["3.10", "3.11"],
        ["02131", "10115"],
        ["$1,800", "$12.50"],
        ["192.168.100.200", "10.0.0.1"],
    ],
)
def test_codes_are_told_as_typed(cells, separator):
    assert told(saved(cells, separator)) == cells


@pytest.mark.parametrize(
    ("cells", "condition", "expected"),
    [
        (INCOMES, "under 900", ["650"]),
        (["650 €", "1.800 €"], "over 900", ["1800 €"]),
        (["3.10", "3.1", "3.9"], "3.10", ["3.10"]),
        (["12.50", "3.25"], "12.5", ["12.50"]),
        (["1,2,3", "2,4", "3"], "2", ["1,2,3", "2,4"]),
        (["25%", "7,5%"], "under 10%", ["7.5%"]),
        (UNSETTLED, "1.825", ["1.825"]),
    ],
)
def test_a_condition_on_numbers(cells, condition, expected):
    assert told(saved(cells), where={"x": condition}) == expected


@pytest.mark.parametrize(
    "settings",
    [
        {"where": {"x": "under 900"}},
        {"quotas": {"x": {"under 900": "50%", "900+": "50%"}}, "sample": 2},
        {"rake": {"x": {"under 900": "50%", "900+": "50%"}}},
        {"rake": "shares.csv"},
        {"targets": {"x": {"under 900": "50%"}}},
        {"fragments": [{"traits": {"mood": "glad"}, "where": {"x": "under 900"}}]},
        {"weight": "x"},
    ],
    ids=lambda settings: next(iter(settings)),
)
def test_an_ambiguous_column_is_never_compared(settings):
    Path("shares.csv").write_text("variable,value,share\nx,under 900,50%\nx,900+,50%\n")
    with pytest.raises(townhall.InputError, match=r"'1\.825' could be 1\.825 or 1825.* 1\.825,00"):
        told(saved(UNSETTLED), **settings)


def test_only_if_does_not_compare_an_ambiguous_column():
    question = {**COLOURS, "only_if": {"x": "under 900"}}
    people = {"file": saved(UNSETTLED), "columns": ["x"]}
    with pytest.raises(townhall.InputError, match="cannot be compared as numbers"):
        run(townhall.Survey(people=people, questions=[question]), "out")


@pytest.mark.parametrize(("typed", "expected"), [("1.825,00", "7125"), ("1.8250", "7.125")])
def test_the_remedy_settles_the_column(typed, expected):
    assert told(saved(["650", typed, "7.125"]))[2] == expected


@pytest.mark.parametrize(
    ("separator", "cells", "condition", "message"),
    [
        (",", INCOMES, "under 900", r"could be 1\.8 or 1800"),
        (",", ["1,2", "2,10", "2"], "2", "or a list of codes"),
        (";", INCOMES, "under 1.000", r"1\.000 could be 1 or 1000"),
        (";", ["0-999", "1.000 - 1.999"], "under 1000", "not plain whether '1.000 - 1.999'"),
        (",", ["34", "about 30"], "under 40", "not plain whether 'about 30'"),
        (",", ["25%", "5%"], "over 0.2", "percentages"),
    ],
)
def test_a_comparison_that_could_go_wrong_is_refused(separator, cells, condition, message):
    with pytest.raises(townhall.InputError, match=message):
        told(saved(cells, separator), where={"x": condition})


@given(
    numbers=st.lists(st.decimals(-(10**7), 10**7, places=3), min_size=1, max_size=6),
    marks=st.sampled_from([".,", ",.", ", ", ".'"]),
    places=st.sampled_from([0, 1, 2, 3]),
    is_grouped=st.booleans(),
)
def test_a_number_is_read_rightly_or_left_as_typed(numbers, marks, places, is_grouped):
    numbers = [round(number, places) for number in numbers]
    spelling = str.maketrans(".,", marks)
    cells = [f"{number:{',' if is_grouped else ''}f}".translate(spelling) for number in numbers]
    for number, cell, text in zip(numbers, cells, told(saved(cells, "\t")), strict=True):
        assert text == cell or Decimal(text) == number


@pytest.mark.parametrize("joiner", [";", ", ", ",", "; ", "|"])
def test_a_multi_select_in_one_cell(joiner):
    chosen = [["Bus", "Train"], ["Bus"], ["Bike", "Bus"], ["Car"]]
    file = saved([joiner.join(options) for options in chosen], ",")
    assert told(file, where={"x": "Bus"}) == ["Bus; Train", "Bus", "Bike; Bus"]


def test_an_option_may_hold_a_comma_or_start_with_a_small_letter():
    cells = ["Bus, Car, van or taxi", "Bus", "Bus, e-scooter", "Rail (train, Tube), Bus"]
    assert told(saved(cells, ",")) == [
        *("Bus; Car, van or taxi", "Bus", "Bus; e-scooter", "Rail (train, Tube); Bus")
    ]


@pytest.mark.parametrize(
    "cells",
    [
        ["Yes", "Yes, often", "Yes, sometimes", "No"],
        ["Portland, OR", "Salem, OR", "Portland, ME"],
        ["Married", "Married, spouse absent"],
        ["Under $5,000", "$5,000 to $9,999"],
    ],
)
def test_other_commas_make_no_multi_select(cells):
    assert told(saved(cells, ",")) == cells


def test_a_list_of_values_means_any_of_them_and_a_comma_is_not_guessed():
    file = saved(["Bus;Train", "Bus", "Train", "Car"], ",")
    assert told(file, where={"x": ["Bus", "Train"]}) == ["Bus; Train", "Bus", "Train"]
    with pytest.raises(townhall.InputError, match="Write 'Bus or Train', or 'Bus; Train'"):
        told(file, where={"x": "Bus, Train"})


def test_a_list_in_json_is_a_multi_select():
    Path("p.json").write_text(json.dumps([{"x": ["Bees", "jam"]}, {"x": ["Tea"]}]))
    assert told("p.json", where={"x": "jam"}) == ["Bees; jam"]


def history(results):
    """Read 20 tests of two texts, with a subtotal after each, in a file with semicolons."""
    rows = (f"T{n};a;{results[0]}\nT{n};b;{results[1]}\nTotal;;{results[2]}\n" for n in range(20))
    Path("h.csv").write_text("test;text;result\n" + "".join(rows), "utf-8")
    return read_history(PastTests(file="h.csv"), [])


def test_past_results_in_euros_with_subtotals():
    last = history(["650 €", "1.800 €", "2.450 €"])[-1]
    assert [(arm.text, arm.result) for arm in last.arms] == [("a", 650), ("b", 1800)]


def test_ambiguous_past_results_are_not_ranked():
    with pytest.raises(townhall.InputError, match=r"could be 1\.825 or 1825"):
        history(["650", "1.825", "2.475"])


def test_a_pilots_ambiguous_numbers_are_not_averaged():
    people = [{"id": str(number), "age": 30} for number in range(1, 5)]
    question = {"id": "x", "text": "How much?", "type": "number"}
    survey = townhall.Survey(people=people, questions=[question], observed=saved(UNSETTLED))
    with pytest.raises(townhall.InputError, match=r"could be 1\.825 or 1825"):
        run(survey, "out")
