"""Tables as they are kept in other languages and by other survey tools."""

import csv
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import townhall
from townhall.analysis.groups import group
from townhall.analysis.missing_codes import find_missing_codes
from townhall.people.conditions import select
from townhall.people.mentions import may_hold_address


def draw(rows, **settings):
    with Path("t.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=";").writerows(rows)
    return townhall.draw({"file": "t.csv", **settings}, quiet=True).people


def selected(cells, condition):
    people = draw([("id", "x"), *enumerate(cells, 1)], columns=["x"], where={"x": condition})
    return [person.traits["x"] for person in people]


def told_with_note(note):
    usual = ["Stammkunde", "zahlt immer spät", "mag Bio und Regionales"] * 20
    rows = [(20 + row % 40, text) for row, text in enumerate([note, *usual])]
    return list(draw([("Alter", "Notiz"), *rows])[0].traits)


@pytest.mark.parametrize(
    "note",
    [
        "Lena Hoffmann, Am Markt 12, 50667 Köln",
        "dostawa: Długa 5/12, 00-238 Warszawa",
        "Lieferung an Unter den Linden 77",
        "wohnt Im Winkel 3a hinten",
        "woont op Oudezijds Voorburgwal 197 in Amsterdam",
        "lives at 9 Primrose Bank with her son",
        "昭和36年3月12日生まれ",
        "S36.3.12生",
        "Frau Hoffmann ist schwanger",
        "was referred by Maria Lopez",
        "佐藤さんの紹介で入会したとのこと",
    ],
)
def test_one_personal_note_withholds_the_column(note):
    assert told_with_note(note) == ["alter"]


@pytest.mark.parametrize(
    "note",
    [
        "hat 2 Kinder und 1 Hund",
        "Kunde seit März 2019",
        "Mother of 2, aged 41, who runs 5 miles",
        "Commutes via Leeds 3 days a week",
        "子供が2人いて、週3回来店する",
    ],
)
def test_a_note_with_ordinary_numbers_is_told(note):
    assert told_with_note(note) == ["alter", "notiz"]


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("Kunde", "Koch Bauer Richter Wolf Koch"),
        ("Kto", "Kasia Gosia Kasia Wojtek Gosia"),
        ("x", "Kasia Gosia Kasia Wojtek Gosia"),
        ("担当", "さくら ゆうと さくら はると ゆうと"),
        ("City", "Agnieszka Krzysztof Wojciech Jennifer Matthew"),
        ("Child", "2019-04-02 2020-08-11 2017-01-30"),
    ],
)
def test_a_small_table_with_a_doubtful_column_is_asked_about(header, names):
    with pytest.raises(townhall.InputError, match=r"columns: \[age\]"):
        draw([(header, "age"), *((name, 30 + row) for row, name in enumerate(names.split()))])


def test_a_few_repeated_names_of_advisers_are_withheld():
    rows = [(name, 30) for name in ["Kasia", "Gosia", "Wojtek"] * 20]
    assert list(draw([("Berater", "age"), *rows])[0].traits) == ["age"]


AGES = ["25", "-99", "55", "-77", "61"]


def test_a_range_does_not_take_in_missing_codes():
    with pytest.raises(townhall.InputError, match="-77 and -99, which may mean no answer"):
        selected(AGES, "under 30")


@pytest.mark.parametrize(
    ("cells", "condition", "expected"),
    [
        (AGES, "0-29", ["25"]),
        (AGES, "over 50", ["55", "61"]),
        (AGES, "under 30 or -77 or -99", ["25", "-99", "-77"]),
        (["25", "-99", "-12", "40"], "under 0", ["-99", "-12"]),
        (["unter 30", "30 bis 39", "40 bis 49", "über 50"], "30-49", ["30 bis 39", "40 bis 49"]),
        (["bis 999 €", "1.000 bis unter 2.000 €", "ab 2.000 €"], "2000+", ["ab 2.000 €"]),
        (["18-29 lat", "30-44 lata", "powyżej 44 lat"], "poniżej 30", ["18-29 lat"]),
        (["650,-", "1.800,-", "7.000,-", "850,-"], "under 900", ["650,-", "850,-"]),
        (["20代", "30代", "40代", "60代以上"], "under 40", ["20代", "30代"]),
        (["650万円", "8000円", "1億円"], "under 9000", ["8000円"]),
        (["300万円未満", "300～500万円未満", "500万円以上"], "3000000+", None),
        (["バス、電車", "バス", "電車、自転車", "自転車"], "バス", ["バス; 電車", "バス"]),
        (["はい、よく", "はい、時々", "いいえ"], "はい、よく", ["はい、よく"]),
    ],
)
def test_a_condition_selects_what_it_says(cells, condition, expected):
    assert selected(cells, condition) == (expected or cells[1:])


def test_a_range_that_cuts_a_decade_is_refused():
    with pytest.raises(townhall.InputError, match="'30代' is only partly within"):
        selected(["20代", "30代", "40代"], "under 35")


@pytest.mark.parametrize(
    ("cells", "codes"),
    [
        ("100 -99", "-99"),
        ("25 31 48 60 999", "999"),
        ("25 31 -1", "-1"),
        ("-1 0 1", ""),
        ("25 31 48 60 99", ""),
    ],
)
def test_missing_codes_are_told_from_amounts(cells, codes):
    assert find_missing_codes(cells.split()) == codes.split()


def test_a_breakdown_keeps_a_missing_code_out_of_its_bands():
    assert group(["-99", *map(str, range(20, 29))])["-99"] == [0]


SALES = [(["Nord", "Süd"][row % 2], 20 + row, 100 + 13 * row) for row in range(30)]


@pytest.mark.parametrize("label", ["Gesamtergebnis", "総計", "Ogółem", "Jumla kuu"])
def test_a_row_of_a_mean_and_a_sum_is_nobody(label):
    total = (label, 34.5, sum(row[2] for row in SALES))
    assert len(draw([("Region", "Alter", "Umsatz"), *SALES, total])) == 30


def test_a_last_person_from_a_new_region_stays():
    assert len(draw([("Region", "Alter", "Umsatz"), *SALES, ("West", 34.5, 300)])) == 31


def test_a_row_of_means_under_the_ids_is_nobody():
    assert len(draw([("id", "age"), (1, 20), (2, 30), (3, 40), ("平均", 30)])) == 3


@pytest.mark.parametrize("status", ["スパム", "アンケートのプレビュー", "Umfragevorschau"])
def test_a_translated_qualtrics_status_is_understood(status):
    rows = [("Status", "ResponseId", "age"), ("IPアドレス", "R_1", 30), (status, "R_2", 40)]
    assert [person.id for person in draw(rows)] == ["R_1"]


PIECES = [*"0123456789 .,-~/万代円²٣A", " bis ", "unter ", "以上", "未満", "Markt"]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_value_can_be_compared_and_searched(value):
    assert select("under 30", [value]).isdisjoint(select("over 30", [value])) or "," in value
    assert not may_hold_address(value) or any(map(str.isalpha, value))
