"""What stands around and among a table's records, and the formats that hold one."""

import json
from pathlib import Path

import openpyxl
import pandas
import pyreadstat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import townhall
from tests.support import COLOURS, run
from townhall.people import Population, from_frame, gather, read_table
from townhall.people.traits import read_trait
from townhall.studies.team.tasks import read_tasks

HEADER = "name,age,city,spend\n"
BODY = "Ana,34,Leeds,10\nBo,58,York,25\nCy,41,Leeds,7\n"
CUSTOMERS = [["name", "age"], *([f"Person {n}", 20 + n] for n in range(10))]
ORDERS = [["order", "item", "sum"], *([n, "Tea", 3] for n in range(40))]


def saved(content, name="p.csv"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return Path(name)


def workbook(merged=(), formats=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    for cells in merged:
        sheet.merge_cells(cells)
    for place, number_format in dict(formats).items():
        sheet[place].number_format = number_format
    book.save("p.xlsx")
    return Path("p.xlsx")


def cells(table):
    return [row.cells for row in table.rows]


@pytest.mark.parametrize(
    ("encoding", "rows"),
    [
        ("cp1251", "имя;город\nИван;Москва\nОльга;Казань\n"),
        ("cp1250", "imię;miasto\nŁukasz;Łódź\nMałgorzata;Kraków\n"),
        ("cp1254", "ad;yaş;şehir\nAyşe;34;İstanbul\nÇağrı;41;İzmir\n"),
        ("cp1253", "όνομα;πόλη\nΓιώργος;Αθήνα\n"),
        ("gbk", "姓名;城市\n张伟;北京\n李娜;上海\n"),
        ("big5", "姓名;城市\n陳怡君;台北\n林志明;高雄\n"),
        ("cp932", "名前;職業\n田中;看護師\n"),
        ("cp949", "이름;직업\n김민수;간호사\n"),
        ("utf-8", "BMI;town\n22;Köln\n"),
    ],
)
def test_a_table_in_a_local_code_page(encoding, rows):
    table = read_table(saved(rows.encode(encoding)))
    assert [table.names, *cells(table)] == [line.split(";") for line in rows.splitlines()]


def test_the_run_says_which_code_page_it_took():
    (note,) = read_table(saved("имя;город\nИван;Москва\n".encode("cp1251"))).notes
    assert "read as Windows-1251: it has 'имя'" in note


@pytest.mark.parametrize(
    "footer",
    [
        "Source: CRM\n",
        "Source: CRM, May, 2024, all shops, net\n",
        "\nConfidential\n",
        "\nNotes\nAges are rounded\n* estimated\n",
        "Quelle: CRM,,,\nStand Mai,,,\n",
        "n=3\n",
        "\n数据来源\n",
        ",Exported by Ann on Monday\n",
        "Total,,,42\n",
        "Total (3 people),,,42\nAverage,44.3,,14\n\nSource: CRM\n",
        "Yhteensä,133,,42\n",
        ",,,42\n",
    ],
)
def test_a_footer_is_left_out_and_said(footer):
    table = read_table(saved(HEADER + BODY + footer))
    assert table.column(0) == ["Ana", "Bo", "Cy"]
    assert "left out row" in table.notes[0]


@pytest.mark.parametrize(
    "text",
    [
        HEADER + BODY + "Di Fox\n",
        HEADER + BODY + "\nDi,29,,\n",
        HEADER + BODY + "Suma,29,Bath,3\n",
        HEADER + "Di,unknown,Bath,3\n" + BODY,
        "rating,age\nGood,30\nPoor,50\nAverage,40\n",
        "petrol,age\nShell,30\nTotal,41\nEsso,50\nTotal,22\n",
        "comment,age\nI like the new shop,30\nIt is far too dear,\n",
        "job\nnurse\n\ncook\n",
    ],
)
def test_a_person_who_only_looks_odd_stays(text):
    assert (
        len(read_table(saved(text)).rows) == len(text.strip().replace("\n\n", "\n").split("\n")) - 1
    )


@pytest.mark.parametrize(
    "units",
    [",years,,EUR", ",Jahre,,", "(text),(years),(text),(€)", ",vuotta,,", "text,years,text,$"],
)
def test_a_row_of_units_is_left_out_and_said(units):
    table = read_table(saved(f"{HEADER}{units}\n{BODY}"))
    assert table.column(0) == ["Ana", "Bo", "Cy"]
    assert table.notes == ["p.csv: left out row 2 (units)."]


def test_a_first_row_that_could_be_a_header_or_a_person_is_asked_about():
    with pytest.raises(townhall.InputError, match="row 2: it has words where the others"):
        read_table(saved(f"{HEADER}Nimi,Ikä,Kaupunki,Kulutus\n{BODY}"))


@pytest.mark.parametrize("footer", ["Exported,2024-03-01\n", "\nRows,3\n"])
def test_a_word_under_ids_starts_a_footer(footer):
    assert read_table(saved(f"id,age,job\n1,34,vet\n2,35,cook\n{footer}")).column(0) == ["1", "2"]


@pytest.mark.parametrize("text", ["spend\n1,5\n2,5\n", "travel\nBus;Train\nBus\nCar;Bus\n"])
def test_one_column_whose_values_hold_a_separator(text):
    table = read_table(saved(text))
    assert [*table.names, *table.column(0)] == text.split()


def test_subtotals_and_a_repeated_header_are_nobody():
    text = f"{HEADER}{BODY}North Total,,,42\n{HEADER}Di,29,Bath,3\nEd,30,Bath,4\nSouth Total,,,7\n"
    assert read_table(saved(f"{text}Grand Total,,,49\n")).column(0) == [
        *("Ana", "Bo", "Cy", "Di", "Ed")
    ]


def test_merged_cells_are_filled_and_a_merged_heading_is_nobody():
    rows = [["region", "job", "age"], ["Shops"], ["North", "nurse", 30], [None, "cook", 40]]
    table = read_table(workbook(merged=["A2:C2", "A3:A4"], People=[*rows, ["South", "vet", 50]]))
    assert table.column(0) == ["North", "North", "South"]
    assert "filled 1 merged cell" in table.notes[1]


def test_merged_cells_and_formats_away_from_the_corner():
    rows = [[], [None, "zip", "age"], [None, 2131, 30], [None, None, 40]]
    file = workbook(merged=["B3:B4"], formats={"B3": "00000"}, People=rows)
    assert cells(read_table(file)) == [["02131", "30"], ["02131", "40"]]


def test_a_header_merged_over_two_rows():
    rows = [["job", "Spend", None], [None, 2023, 2024], ["nurse", 1, 2], ["cook", 3, 4]]
    table = read_table(workbook(merged=["A1:A2", "B1:C1"], People=rows))
    assert table.names == ["job", "Spend - 2023", "Spend - 2024"]
    assert table.column(0) == ["nurse", "cook"]


@pytest.mark.parametrize(
    ("value", "number_format", "shown"),
    [
        (2131, "00000", "02131"),
        (21311234, r"00000\-0000", "02131-1234"),
        (3.1, "0.00", "3.10"),
        (1.23456, "0.00", "1.23456"),
        (0.075, "0.0%", "7.5%"),
        (1234.5, "#,##0.00", "1234.5"),
    ],
)
def test_a_number_is_read_as_its_format_shows_it_but_never_rounded(value, number_format, shown):
    file = workbook(formats={"B2": number_format}, People=[["job", "x"], ["cook", value]])
    assert read_table(file).column(1) == [shown]


def test_several_sheets_with_tables_are_asked_about():
    file = workbook(Customers=CUSTOMERS, Orders=ORDERS)
    with pytest.raises(townhall.InputError, match=r"Customers, Orders\. .*`sheet: Customers`"):
        run(townhall.Survey(people=file, questions=[COLOURS]), "out")
    assert len(gather(Population(file=file, sheet="customers"), 0).people) == 10


def test_notes_and_empty_sheets_are_not_asked_about():
    notes = [["By", "Ann"], ["On", "Monday"]]
    table = read_table(workbook(Notes=notes, Intro=[["Hello"], ["Read on"]], A=CUSTOMERS, B=[]))
    assert table.notes == ["p.xlsx: read the sheet A, and not Notes, Intro."]


def test_the_columns_that_are_needed_settle_the_sheet():
    file = workbook(Orders=ORDERS, Quiz=[["question", "answer"], ["Why?", "So"]])
    assert [task.text for task in read_tasks(file, "")] == ["Why?"]


def test_four_byte_floats():
    frame = pandas.DataFrame({"x": [5.1, 4.9, 52345.6, None], "y": "a"}).astype({"x": "float32"})
    frame.to_stata("p.dta", write_index=False)
    panel = gather(Population(file="p.dta", columns=["x"], where={"x": ">= 5.1"}), 0)
    assert [person.traits["x"] for person in panel.listing] == ["5.1", "52345.6"]
    assert [person.traits["x"] for person in from_frame(frame)] == ["5.1", "4.9", "52345.6", ""]


def test_spss_shows_leading_zeros():
    pyreadstat.write_sav(pandas.DataFrame({"zip": [2131]}), "p.sav", variable_format={"zip": "N5"})
    assert read_table(Path("p.sav")).column(0) == ["02131"]


@pytest.mark.parametrize("seconds", [1e15, -1e12, 1e300])
@pytest.mark.parametrize("kind", ["DATE11", "DATETIME20"])
def test_an_spss_date_out_of_range(seconds, kind):
    frame = pandas.DataFrame({"age": [30], "born": [seconds]})
    pyreadstat.write_sav(frame, "p.sav", variable_format={"born": kind})
    with pytest.raises(townhall.InputError, match=r"a date that is out of range.* in born"):
        read_table(Path("p.sav"))


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("name", ["p.json", "p.jsonl"])
def test_a_json_array(name, indent):
    people = [{"job": "nurse", "age": 34}, {"job": "cook"}]
    table = read_table(saved(json.dumps(people, indent=indent), name))
    assert cells(table) == [["nurse", "34"], ["cook", ""]]


@pytest.mark.parametrize(
    "document",
    [{"cast": [{"job": "cook"}]}, {"count": 1, "data": [{"job": "cook"}]}, {"job": "cook"}],
)
def test_a_json_object(document):
    assert cells(read_table(saved(json.dumps(document), "p.json"))) == [["cook"]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[\n{"age": 3},\n{"age": }]', "line 3: this is not JSON"),
        ('[{"age": 3}, 4]', "item 2: this is not a JSON object"),
        ('{"age": {"0": 3}, "job": {"0": "cook"}}', 'orient="records"'),
        ("[]", "no rows"),
    ],
)
def test_json_that_is_no_list_of_records(text, message):
    with pytest.raises(townhall.InputError, match=message):
        read_table(saved(text, "p.json"))


CELLS = st.sampled_from(
    [
        *(
            "",
            "",
            "1",
            "650",
            "1.800",
            "1,2",
            "1,2,3",
            "0,5",
            "-",
            "n/a",
            "5%",
            "$1.250",
            "1e+99",
            "٣",
        ),
        *("id", "question", "Total", "Average", "Source: x", "(kg)", "a;b", "A, b", "A", ",", '"'),
        *("V1", "V2", "ResponseID", "R_1", "Status", "Response", '{"ImportId"', "Timestamp", "#"),
        *("Other", "Network ID", "Submit Date (UTC)", "Q - a", "Q - b", "01/02/2024", "a\nb"),
    ]
)


@settings(max_examples=300)
@given(st.lists(st.lists(CELLS, max_size=5), max_size=7), st.sampled_from(",;\t"))
def test_any_text_gives_a_table_or_a_message(rows, separator):
    quoted = ([f'"{cell}"' if "," in cell else cell for cell in row] for row in rows)
    file = saved("\n".join(map(separator.join, quoted)))
    try:
        table = read_table(file)
    except townhall.InputError:
        return
    for index, name in enumerate(table.names):
        assert len(read_trait(table, index, name, [])) == len(table.rows)
