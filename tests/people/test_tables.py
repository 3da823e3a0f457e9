import csv
import datetime
import io
import json
from pathlib import Path

import openpyxl
import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st

import townhall
from townhall.people import Population, gather

ROWS = [
    ["id", "name", "age", "city", "zip", "joined", "spend", "w"],
    ["007", "Zoë Müller", "34", "Köln", "01067", "2024-03-15", "1234.5", "1.25"],
    ["8", "José", "61", "Porto; Gaia, PT", "4400", "2023-11-02", "80.25", "0.75"],
    ["9", "None", "45", "NA", "10115", "2022-01-30", "", "1"],
]


def table(rows=ROWS, separator=",", ending="\n"):
    stream = io.StringIO()
    csv.writer(stream, delimiter=separator, lineterminator=ending).writerows(rows)
    return stream.getvalue()


def panel(data, name="p.csv", seed=0, **settings):
    Path(name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return gather(Population(file=name, **settings), seed)


def read(data, name="p.csv", columns=ROWS[0][1:7]):
    return panel(data, name, weight="w", columns=columns).people


def test_a_clean_table():
    first, _, last = read(table())
    assert first.id == "007"
    assert first.name == "Zoë Müller"
    assert first.weight == 1.25
    assert first.traits == dict(zip(ROWS[0][2:7], ROWS[1][2:7], strict=True))
    assert last.name == "None"
    assert last.traits["city"] == "NA"
    assert "spend" not in last.describe()


@given(
    separator=st.sampled_from(",;\t|"),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    above=st.sampled_from(
        [[], [["Customers"]], [["Report, May"], []], [["By", "Ann"], ["On", "Monday"]]]
    ),
    spend=st.sampled_from(
        ["1234.5", "1,234.50", "1.2345E+03", "1234,5", "1.234,50", "1\u00a0234,5"]
    ),
    dates=st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y"]),
    case=st.sampled_from([str, str.upper, " {} ".format]),
    empty=st.sampled_from([[], [""] * 8, [" "]]),
    empty_at=st.integers(1, 4),
)
def test_any_ordinary_way_of_saving_reads_the_same(
    separator, ending, encoding, above, spend, dates, case, empty, empty_at
):
    mark = "," if spend.rstrip("0").endswith(",5") else "."
    rows = [list(map(case, ROWS[0]))]
    for *start, joined, spent, weight in ROWS[1:]:
        spent = spend if spent == "1234.5" else spent.replace(".", mark)
        date = datetime.date.fromisoformat(joined).strftime(dates)
        rows.append([*start, date, spent, weight.replace(".", mark)])
    rows.insert(empty_at, empty)
    assert read(table(above + rows, separator, ending).encode(encoding)) == read(table())


def test_a_workbook_with_a_cover_a_title_and_totals():
    book = openpyxl.Workbook()
    book.active.append(["See the next sheet"])
    sheet = book.create_sheet("People")
    for row in (["Customers"], [], ROWS[0]):
        sheet.append(row)
    for id_, name, age, city, code, joined, spend, weight in ROWS[1:]:
        numbers = [float(spend) if spend else None, float(weight)]
        sheet.append(
            [id_, name, int(age), city, code, datetime.date.fromisoformat(joined), *numbers]
        )
    sheet.append(["Total", None, None, None, None, None, 1314.75, 3])
    book.save(stream := io.BytesIO())
    assert read(stream.getvalue(), "p.XLSX") == read(table())
    with pytest.raises(townhall.InputError, match="Did you mean 'People'"):
        panel(stream.getvalue(), "p.xlsx", sheet="Peple")


def test_json_lines_and_data_frames():
    records = [{k: v for k, v in zip(ROWS[0], row, strict=True) if v} for row in ROWS[1:]]
    records[0] |= {"age": 34.0, "w": 1.25}
    assert read("\n\n".join(map(json.dumps, records)), "p.jsonl") == read(table())
    study = townhall.Discussion(people=pandas.DataFrame(records), topic="Tea?")
    assert list(study.people) == panel(table()).people


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "job\nnurse, retired\ncook\n".replace("nurse, retired", '"nurse, retired"'),
            {"job": "nurse, retired"},
        ),
        ("My people\n\njob\nnurse\ncook\n", {"job": "nurse"}),
        (",job\n0,nurse\n1,cook\n", {"job": "nurse"}),
        ("sep=;\njob;height\nnurse;5'10\"\n", {"job": "nurse", "height": "5'10\""}),
        ('job,note\n"nurse","a\nb"\n', {"job": "nurse", "note": "a b"}),
    ],
)
def test_small_and_odd_tables(text, expected):
    assert panel(text).people[0].traits == expected


def test_utf_8_is_never_taken_for_windows_text():
    line = '{"name": "岛溉犊龚", "city": "Köln", "member": "Yes"}\n{"name": "José"}\n'
    assert panel(line, "p.jsonl", columns="name").people[0].name == "岛溉犊龚"


def test_rows_that_only_look_odd_are_people_and_a_footnote_is_not():
    found = panel("id,,age,pay\n1,a,n/a,-\n2,b\0,30,5\n3,c,40,6\n4\nExported by Ann on Monday\n")
    assert [person.id for person in found.people] == ["1", "2", "3", "4"]
    assert "row 6" in found.notes[0]


def test_what_is_ambiguous_is_not_guessed():
    found = panel("id;joined;spend\n1;01/02/2024;1.234\n2;03/04/2024;2.500\n")
    assert found.people[0].traits == {"joined": "01/02/2024", "spend": "1.234"}
    assert "could be 2024-02-01 or 2024-01-02" in found.notes[0]
    assert "could be 1.234 or 1234" in found.notes[1]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("p.csv", "", "no rows"),
        ("p.csv", "id,w\n", "no rows"),
        ("p.csv", "id,w\n1,1\n1,2\n", "row 3: id '1' is also on row 2"),
        ("p.csv", "id,w\n1,1\n\n,2\n", "row 4: the id is empty"),
        ("p.csv", "id;w\n1;1,5\n2;heavy\n", "row 3: the weight is 'heavy'"),
        ("p.csv", "id,w\n1,1\n2,-1\n", "row 3: the weight is '-1'"),
        ("p.csv", "id,w\n1,1\n2,\n", "row 3: the weight is ''"),
        ("p.csv", "id;w\n1;1,250\n2;2\n", "could be 1250 or 1.25"),
        ("p.csv", "id,city,w\n1,Leeds,1\n2,Porto, PT,1\n3,York,1\n", "row 3: it has more cells"),
        ("p.csv", 'id,w,city\n1,1,"Leeds\n2,1,York\n', "line 2: a quote"),
        ("p.csv", "id,age,Age,w\n1,2,3,1\n", "2 columns named"),
        ("p.jsonl", '{"w": 1}\n{"w": \n', "line 2: this is not a JSON object"),
        ("p.xlsx", "id,w\n1,1\n", "cannot be opened as a workbook"),
    ],
)
def test_a_bad_table_names_the_place_and_the_cause(name, text, message):
    with pytest.raises(townhall.InputError, match=message):
        read(text, name, None)


@given(st.integers(), st.integers(1, 29))
def test_a_sample_depends_on_ids_and_seed_and_grows_by_adding(seed, size):
    rows = [[i, i % 7] for i in range(30)]

    def drawn(rows, size):
        return [p.id for p in panel(table([["id", "age"], *rows]), seed=seed, sample=size).people]

    assert len(set(drawn(rows, size))) == size
    assert drawn(rows, size) == drawn(rows[::-1], size) == drawn(rows, size + 1)[:-1]


CUSTOMERS = """Customer No.,Full Name,E-mail,Phone,Mobile,Street,Segment,Joined
C-1,Ana Ray,ana@example.com,(555) 555-0100,iPhone,12 Mill Lane,Family,2025-03-01
C-2,Bo Lin,bo@example.com,+44 20 7946 0000,Pixel,3 High St,FAMILY,15/03/2025
C-3,Cy Fox,,555-0102,iPhone,9 Elm Road,Family,2024-12-24
"""


def test_a_customer_list_keeps_its_contact_details_from_the_model_unless_they_are_named():
    drawn = panel(CUSTOMERS)
    assert drawn.traits() == ["mobile", "segment", "joined"]
    assert "'E-mail' (an email address)" in drawn.notes[0]
    assert "set it as `key`" in drawn.notes[1]
    assert drawn.people[1].traits["joined"] == "2025-03-15"
    assert [it[1:3] for it in drawn.profile() if it.trait == "segment"] == [("Family", 3)]
    assert panel(CUSTOMERS, columns=["name", "Phone"]).traits() == ["name", "phone"]


@pytest.mark.parametrize(
    ("header", "cell", "is_told"),
    [
        *((it, "555-555-0100", False) for it in ("Cell", "Tel_No", "Contact number", "WhatsApp")),
        ("PhoneNumber", "+1 (555) 555 0100", False),
        ("Address line 1", "12 Mill Lane", False),
        ("Years at address", "3 years", True),
        ("Street parking cost", "3.50", True),
        ("Last phone upgrade", "2025-03-01", True),
        ("Mobile bill", "12500.00", True),
        ("Automobile value", "1250000", True),
        ("How should we address traffic?", "Add 2 bus lanes", True),
    ],
)
def test_only_contact_details_are_taken_for_them(header, cell, is_told):
    drawn = panel(f"age,{header}\n30,{cell}\n40,{cell}\n")
    assert drawn.traits() == ["age", *[header.lower()] * is_told]
