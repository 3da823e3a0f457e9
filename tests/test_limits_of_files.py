"""A file past a limit is refused by name, and one within it is read whole."""

import io
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import docx
import openpyxl
import PIL.Image
import pypdf
import pytest
from pypdf.generic import DecodedStreamObject

from townhall import InputError
from townhall.engine import yaml_text
from townhall.memory import documents
from townhall.memory.images import read_image
from townhall.people import Person, Population, formats, gather, read_table
from townhall.people.margins import read_margins
from townhall.people.personas import read_personas
from townhall.studies.extraction.transcripts import read_transcript
from townhall.studies.feed.graph import read_edges
from townhall.studies.team.tasks import read_tasks
from townhall.tools.openapi.reading import read_description


def saved(name, content):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return Path(name)


def workbook(**cells):
    book = openpyxl.Workbook()
    for place, value in cells.items():
        book.active[place] = value
    book.save("p.xlsx")
    return Path("p.xlsx")


def word(body):
    docx.Document().save(blank := io.BytesIO())
    with zipfile.ZipFile(blank) as old, zipfile.ZipFile("a.docx", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"<w:body>", f"<w:body>{body}".encode()))
    return Path("a.docx")


TABLES = {
    "rows.csv": ("\n" * 5_001_000, "5,000,000 rows"),
    "columns.csv": ("a," * 50_001 + "b\n1\n", "50,000 columns"),
    "ragged.csv": ("a," * 49_999 + "b\n" + "1,2\n" * 1001, "50,000,000 cells"),
    "value.csv": ("a,b\n1,2\n3," + "x" * 100_001, "row 3, a value is over the limit"),
    "line.csv": ("a,b\n1," + "x" * 200_000, "line 2: a value is over the limit"),
    "line.jsonl": ('{"a": [' + "1," * 2_500_000 + "1]}", "line 1 is over the limit"),
    "deep.jsonl": ('{"a": 1}\n{"a": ' + "[" * 600 + "]" * 600 + "}", "row 2, .* 20 levels"),
}


@pytest.mark.parametrize("name", TABLES)
def test_a_table_past_a_limit(name):
    with pytest.raises(InputError, match=TABLES[name][1]):
        read_table(saved(name, TABLES[name][0]))


def test_cells_are_counted_before_they_are_read_and_without_empty_rows_at_the_end(monkeypatch):
    monkeypatch.setattr(formats, "MOST_CELLS", 100)
    assert read_table(saved("p.csv", "a,b\n1,2\n3,\n" + ",,,\n" * 50)).column(1) == ["2", ""]
    with pytest.raises(InputError, match="limit of 100 cells"):
        read_table(saved("p.csv", 'a,b\n"never" closed\n' + "1,2\n" * 100))


def test_a_reader_with_a_lower_limit_stops_at_it():
    rows = "".join(f"v{n},a,1\n" for n in range(10_200))
    with pytest.raises(InputError, match="limit of 10,000 rows"):
        read_margins(saved("m.csv", f'variable,value,share\n{rows}"never closed'))
    with pytest.raises(InputError, match="limit of 2 rows"):
        read_table(saved("p.csv", "a,b\n1,2\n3,4\n5,6\n"), most=2)


def test_a_wide_table_and_a_long_address_are_read():
    names = ",".join(f"c{n}" for n in range(5000))
    (person,) = gather(Population(file=saved("p.csv", f"{names}\n{'1,' * 5000}\n")), 0).people
    assert len(person.traits) == 5000
    address = "http://" + "a." * 20_000
    assert read_table(saved("p.csv", f"a,b\n1,{address}\n")).column(1) == [address]


def test_a_workbook_with_a_stray_cell_or_a_table_away_from_the_corner():
    with pytest.raises(InputError, match=r"50,000,000 cells\. Delete any stray cell"):
        read_table(workbook(A1="age", A2=30, XFD1048576=1))
    table = read_table(workbook(XFD900000="age", XFD900001=30))
    assert table.names == ["age"]
    assert table.rows == [(900_001, ["30"])]


@pytest.mark.skipif(sys.platform != "linux", reason="It caps the address space.")
def test_a_sheet_that_memory_cannot_hold_does_not_end_the_process(monkeypatch):
    start = subprocess.Popen

    def capped(command, **options):
        return start(["sh", "-c", 'ulimit -v 1000000 && exec "$@"', "sh", *command], **options)

    monkeypatch.setattr(subprocess, "Popen", capped)
    with pytest.raises(InputError, match="more cells than memory holds"):
        read_table(workbook(A1="age", XFD5000=1))


def test_a_persona_past_its_size():
    with pytest.raises(InputError, match="limit of 5 MB"):
        read_personas([saved("a.agent.json", " " * (6 << 20))])


def test_aliases_of_a_long_text_count_by_their_length():
    for anchored in ("x" * 90_000, f"{{? {'x' * 90_000} : 1}}"):
        with pytest.raises(InputError, match=r"line 2: with its aliases .* 10,000,000 characters"):
            yaml_text.read_yaml(saved("s.yaml", f"a: &a {anchored}\nb: [{'*a, ' * 120}]"))


def test_yaml_is_not_parsed_past_its_limit(monkeypatch):
    monkeypatch.setattr(yaml_text, "MOST_VALUES", 5)
    with pytest.raises(InputError, match="line 6: this exceeds the limit"):
        yaml_text.read_yaml(saved("s.yaml", "- a\n" * 9 + "- [never closed"))


def test_a_saved_page_is_read_whole_or_refused():
    def read(middle):
        return documents.read_lines(saved("a.html", f"<p>Start</p>{middle}<p>End</p>"))

    assert read(f'<img src="data:{"A" * (11 << 20)}">') == ["Start", "End"]
    assert read("<div>" * 300) == ["Start", "End"]
    with pytest.raises(InputError, match="2,048 levels"):
        read("<div>" * 3000)
    with pytest.raises(InputError, match="1,000,000 tags"):
        read("<p>" * 1_000_000)


def test_a_word_file_with_too_many_tags_or_a_merged_cell():
    with pytest.raises(InputError, match="1,000,000 tags"):
        documents.read_lines(word("<w:p/>" * 1_000_000))
    text = "<w:p><w:r><w:t>Tea</w:t></w:r></w:p>"
    cell = f'<w:tc><w:tcPr><w:gridSpan w:val="1000"/></w:tcPr>{text}</w:tc>'
    assert documents.read_lines(word(f"<w:tbl><w:tr>{cell * 2}</w:tr></w:tbl>")) == ["Tea | Tea"]


def test_a_pdf_page_that_unpacks_to_too_much():
    writer, drawing = pypdf.PdfWriter(), DecodedStreamObject()
    drawing.set_data(b" " * (11 << 20))
    writer.add_blank_page(9, 9).replace_contents(drawing.flate_encode())
    writer.write("a.pdf")
    with pytest.raises(InputError, match="page 1 unpacks to over the limit of 10 MB"):
        documents.read_lines(Path("a.pdf"))


def test_a_huge_image_is_refused_without_a_warning(recwarn):
    PIL.Image.new("1", (10_000, 10_000)).save("a.png")
    with pytest.raises(InputError, match="64,000,000 pixels"):
        read_image(Path("a.png"))
    assert not [it for it in recwarn if it.category is PIL.Image.DecompressionBombWarning]


def test_long_lines_and_many_captions_in_a_transcript():
    (said,) = read_transcript(saved("t.txt", "Signed" + "_" * 100_000))
    assert not said.speaker
    assert read_transcript(saved("t.vtt", "0 --> 1\n" + "<v " * 100_000))
    with pytest.raises(InputError, match="1,000,000 characters"):
        read_transcript(saved("t.vtt", "0 --> 1\n" + f"Ana: {'a' * 100}\n" * 10_000))


def test_dashes_under_the_header_are_nobody():
    table = read_table(saved("p.csv", "job,age,pay\n,-,-\nnurse,30,5\n"))
    assert table.column(0) == ["nurse"]
    assert "left out row 2" in table.notes[0]


def test_an_empty_cell_among_edges_is_nobody():
    panel = gather(tuple(Person(id=it) for it in "123"), 0)
    assert read_edges(saved("e.csv", "1,2,\n2,,\n2,1,\n"), panel) == [[1], [0], []]


def test_a_task_has_one_spelling_of_its_accents():
    (task,) = read_tasks(saved("t.jsonl", json.dumps({"question": "Cafe\u0301?"})), "")
    assert task.text == "Caf\u00e9?"


@pytest.mark.parametrize("form", ["[{}]", "{{<<: [{}]}}"])
def test_an_openapi_description_of_aliases_is_refused(form):
    levels = (f"a{n + 1}: &a{n + 1} " + form.format(", ".join([f"*a{n}"] * 9)) for n in range(12))
    with pytest.raises(InputError, match="aliases written out"):
        read_description(saved("api.yaml", "\n".join(["a0: &a0 {a: b}", *levels, "paths: {}"])))
