import csv
import json
from pathlib import Path

import openpyxl
import pandas
import pyreadstat
import pytest

import townhall
from townhall.people import Population, gather, read_table

PETS = "Which pets do you have? Select all that apply."
MONKEY = [
    ["Respondent ID", "IP Address", "Age", PETS, "", "", "Rank these", "", "Sex"],
    ["", "", "Response", "Cat", "Dog", "Other (please specify)", "Tea", "Coffee", "Response"],
    ["901", "192.0.2.1", "18-29", "Cat", "Dog", "", "1", "2", "Female"],
    ["902", "192.0.2.2", "-", "", "", "a newt", "2", "1", "Male"],
    ["903", "192.0.2.3", "30-44", "", "", "", "", "", "-"],
]
QUALTRICS = [
    ["Status", "IPAddress", "ResponseId", "Q1", "Q2", "Q2_4_TEXT", "Q3_1", "Q3_2"],
    [
        *("Response Type", "IP Address", "Response ID", "Age", f"{PETS} - Selected Choice"),
        *(f"{PETS} - Other - Text", "You use - Bus", "You use - Train"),
    ],
    [
        json.dumps({"ImportId": name})
        for name in "status ipAddress _recordId QID1_TEXT QID2 QID2_4_TEXT QID3_1 QID3_2".split()  # noqa: SIM905
    ],
    ["Survey Preview", "", "R_0", "99", "Cat", "", "", ""],
    ["IP Address", "192.0.2.1", "R_1", "34", "Cat,Fish, tropical,Other", "a,b", "1", "1"],
    ["IP Address", "192.0.2.2", "R_2", "-99", "Cat", "", "", "1"],
]


def saved(rows, name="p.csv"):
    if name.endswith(".xlsx"):
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(name)
    else:
        with Path(name).open("w", newline="", encoding="utf-8") as stream:
            csv.writer(stream).writerows(rows)
    return Path(name)


@pytest.mark.parametrize("name", ["p.csv", "p.xlsx"])
@pytest.mark.parametrize("title", [[], [["My survey"], []]])
def test_two_header_rows(name, title):
    table = read_table(saved(title + MONKEY, name))
    assert table.column(0) == ["901", "902", "903"]
    assert table.names[3:7] == [
        *(PETS, f"{PETS} - Other (please specify)", "Rank these - Tea", "Rank these - Coffee")
    ]
    assert table.column(3) == ["Cat; Dog", "Other (please specify)", ""]
    assert table.labels == {3: ["Cat", "Dog", "Other (please specify)"]}
    assert table.column(2) == ["18-29", "", "30-44"]


@pytest.mark.parametrize("rows", [QUALTRICS, QUALTRICS[:2] + QUALTRICS[3:]])
def test_qualtrics_with_or_without_its_third_row(rows):
    table = read_table(saved(rows))
    assert table.names[3:] == ["Q1", "Q2", "Q2_4_TEXT", "Q3"]
    assert [row.cells[2:] for row in table.rows] == [
        ["R_1", "34", "Cat; Fish, tropical; Other", "a,b", "Bus; Train"],
        ["R_2", "", "Cat", "", "Train"],
    ]
    assert table.texts[4] == PETS
    assert table.texts[6] == "You use"
    assert table.find(PETS) == 4
    assert "previews" in table.notes[0]


def test_the_model_is_told_questions_and_no_addresses_and_no_answer_that_is_asked():
    panel = gather(Population(file=saved(QUALTRICS)), 0, withhold=["Q3", PETS])
    assert [(p.id, p.traits) for p in panel.people] == [
        ("R_1", {"age": "34"}),
        ("R_2", {"age": ""}),
    ]
    renamed = Population(file="p.csv", columns={"years": "Q1", "pets": "Q2"}, where={"Q3": "Bus"})
    assert gather(renamed, 0, withhold=["q2"]).people[0].traits == {"years": "34"}


@pytest.mark.parametrize("cells", [["1", "2", ""], ["1", "1", "0"], ["Yes", "Yes", "No"]])
def test_ticks_may_be_codes_or_words(cells):
    names = [f"{PETS} - {pet}" for pet in ("Cat", "Dog", "Eel")]
    table = read_table(saved([["age", *names], ["30", *cells], ["40", cells[2], *cells[1:]]]))
    assert table.names[1:] == [PETS]
    assert table.column(1) == ["Cat; Dog", "Dog"]


def test_a_minus_beside_a_plus_and_a_grid_are_kept():
    rows = [["rhesus", "Likes - Tea", "Likes - Jam"], ["+", "Yes", "No"], ["-", "No", "No"]]
    assert [row.cells for row in read_table(saved(rows)).rows] == rows[1:]


@pytest.mark.parametrize("name", ["p.sav", "p.zsav", "p.DTA"])
def test_spss_and_stata_come_with_their_labels(name):
    is_stata = name.endswith("DTA")
    refused = "a" if is_stata else 9
    frame = pandas.DataFrame(
        {"id": [7, 8, 9], "v1": [3, 1, refused], "keen": [5, 2, None], "town": ["Köln", "", "a"]}
    )
    labels = {"v1": {3: "Sad", 1: "Glad", refused: "Refused"}, "keen": {1: "No", 5: "Very"}}
    about = {"column_labels": {"v1": "How do you feel?"}, "variable_value_labels": labels}
    if is_stata:
        pyreadstat.write_dta(frame, name, missing_user_values={"v1": ["a"]}, **about)
    else:
        pyreadstat.write_sav(frame, name, missing_ranges={"v1": [9]}, compress="z" in name, **about)
    table = read_table(Path(name))
    assert [row.cells for row in table.rows] == [
        ["7", "Sad", "Very", "Köln"],
        ["8", "Glad", "2", ""],
        ["9", "", "", "a"],
    ]
    assert table.labels == {1: ["Glad", "Sad"], 2: ["No", "2", "Very"]}
    assert gather(Population(file=name), 0).people[0].traits["how do you feel?"] == "Sad"

    Path(name).write_bytes(Path(name).read_bytes()[:150])
    with pytest.raises(townhall.InputError, match="cannot be opened as SPSS or Stata"):
        read_table(Path(name))


def test_an_export_with_no_responses():
    with pytest.raises(townhall.InputError, match="no rows"):
        read_table(saved(QUALTRICS[:4]))


@pytest.mark.parametrize(
    ("status", "is_kept"),
    [
        *((status, False) for status in ("9", "12", "17", "40", "Survey Preview Spam")),
        *((status, False) for status in ("Imported Spam", "Offline Survey Preview")),
        *((status, True) for status in ("0", "4", "16", "Imported", "Offline")),
    ],
)
def test_every_qualtrics_status(status, is_kept):
    table = read_table(saved([*QUALTRICS[:3], [status, *QUALTRICS[3][1:]], *QUALTRICS[4:]]))
    assert ("R_0" in table.column(2)) == is_kept


def test_qualtrics_with_its_extra_header_rows_deleted():
    table = read_table(saved([QUALTRICS[0], *QUALTRICS[3:]]))
    assert table.column(3) == ["34", ""]


def test_a_status_of_the_users_own_marks_no_preview():
    rows = [["response_id", "status", "age"], ["a", "1", "30"], ["b", "2", "40"]]
    assert len(read_table(saved(rows)).rows) == 2


@pytest.mark.parametrize("between", [" - Selected Choice ", " "])
def test_qualtrics_as_spss(between):
    frame = pandas.DataFrame(
        {
            "Status": [1, 0, 16],
            "ResponseId": ["R_0", "R_1", "R_2"],
            "Q1": [99, 34, -99],
            "Q2_1": [1, 1, -99],
            "Q2_2": [None, 1, 1],
        }
    )
    texts = {"Q1": "Age", "Q2_1": f"You use{between}Bus", "Q2_2": f"You use{between}Train"}
    statuses = {0: "IP Address", 1: "Survey Preview", 16: "Offline"}
    labels = {"Status": statuses, "Q2_1": {1: "Bus"}, "Q2_2": {1: "Train"}}
    pyreadstat.write_sav(frame, "p.sav", column_labels=texts, variable_value_labels=labels)
    people = gather(Population(file="p.sav", columns=["Q1", "Q2"]), 0).listing
    assert [(person.id, person.traits) for person in people] == [
        ("R_1", {"age": "34", "you use": "Bus; Train"}),
        ("R_2", {"age": "", "you use": "Train"}),
    ]


@pytest.mark.parametrize("name", ["p.csv", "p.sav"])
def test_qualtrics_in_its_legacy_layout(name):
    codes = ["V1", "V2", "V3", "V7", "Q1", "Q2_1", "Q2_2", "LocationAccuracy"]
    texts = ["ResponseID", "ResponseSet", "Name", "Status", "Age", "You use-Bus", "You use-E-bike"]
    rows = [
        ["R_a", "Default", "Doe", "0", "34", "1", "1", "-1"],
        ["R_b", "Default", "Roe", "0", "-99", "1", "", "-1"],
        ["R_c", "Default", "", "1", "99", "", "", "-1"],
    ]
    if name.endswith(".sav"):
        frame = pandas.DataFrame(rows, columns=codes)
        pyreadstat.write_sav(frame, name, column_labels=[*texts, codes[-1]])
    else:
        saved([codes, [*texts, codes[-1]], *rows])
    assert [(person.id, person.told()) for person in gather(Population(file=name), 0).listing] == [
        ("R_a", {"age": "34", "you use": "Bus; E-bike"}),
        ("R_b", {"age": "", "you use": "Bus"}),
    ]


def test_typeform_repeats_its_headers():
    own = ["Start Date (UTC)", "Submit Date (UTC)", "Network ID"]
    rows = [
        ["#", "Job?", "Other", "Pet?", "Other", "Why?", "Why?", "Tea", "Tea", *own],
        ["a1", "Cook", "", "", "Newt", "Fun", "", "Tea", "", "2024-01-01", "2024-01-01", "9f"],
        ["b2", "", "Vet", "Cat", "", "", "Pay", "", "Tea", "2024-01-02", "2024-01-02", "8e"],
    ]
    first, second = gather(Population(file=saved(rows)), 0).listing
    assert first.id == "a1"
    assert second.traits["why?"] == "Pay"
    assert first.traits == {
        "job?": "Cook",
        "job? - other": "",
        "pet?": "",
        "pet? - other": "Newt",
        "why?": "Fun",
        "tea": "Tea",
        "tea (2)": "",
    }


@pytest.mark.parametrize("joiner", [";", ", "])
def test_google_forms_lists_the_ticked_boxes(joiner):
    chosen = [["Bus", "Train"], ["Bus", "Bike"], ["Car"]]
    rows = [["2024/01/02 3:08:44 PM GMT+1", joiner.join(options)] for options in chosen]
    file = saved([["Timestamp", "Travel"], *rows])
    panel = gather(Population(file=file, columns=["travel"], where={"travel": "Bus"}), 0)
    assert [person.traits["travel"] for person in panel.listing] == ["Bus; Train", "Bus; Bike"]
