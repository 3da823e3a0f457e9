import json
from html.parser import HTMLParser
from pathlib import Path

import pytest

import townhall
from tests.support import COLOURS, discussion, read_csv, run, survey, themes, varied

HTML = '</title></text><script>alert(1)</script><img src=x onerror="alert(1)">{{ 7 * 7 }}'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = set(), [], ""
        self.feed(Path(path).read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


def hostile(request):
    if request.schema:
        return themes(HTML, {"words": HTML, "line": 1})
    return varied(request) if request.options else f"=1+1 {HTML} {varied(request)}"


@pytest.mark.parametrize("kind", ["survey", "discussion", "character"])
def test_markup_stays_text_and_the_report_needs_no_network(kind):
    common = {"title": HTML, "people": [{"name": HTML, HTML: HTML}, {"name": "B", HTML: "x"}]}
    questions = [
        {"text": f"{HTML}?", "options": [HTML, "<b>No"]},
        {"text": f"{HTML}!", "themes": [HTML]},
    ]
    if kind == "survey":
        run(townhall.Survey(questions=questions, by=[HTML], **common), "out", hostile)
    elif kind == "character":
        run(townhall.CharacterCheck(**common), "out", hostile)
    else:
        run(townhall.Discussion(topic=HTML, **common), "out", hostile)
    page = Page("out/report.html")
    assert HTML in page.text
    assert not page.tags & {"script", "img", "link"}
    assert not [name for name, _ in page.attributes if name.startswith("on") or name == "src"]
    assert all(value.startswith("#") for name, value in page.attributes if name == "href")


def test_a_formula_stays_text_in_the_csv():
    person = {"id": "@x", "=name": "=SUM(A1)", "debt": "-12.5", "phone": "+44 20", "city": "Köln"}
    run(townhall.Survey(people=[person], questions=[{"id": "-q", "text": "Why?"}]), "out", hostile)
    (row,) = read_csv("out/answers.csv")
    assert row.pop("'-q").startswith("'=1+1")
    assert row == {
        "id": "'@x",
        "'=name": "'=SUM(A1)",
        "debt": "-12.5",
        "phone": "'+44 20",
        "city": "Köln",
    }
    assert Path("out/answers.csv").read_bytes().startswith(b"\xef\xbb\xbf")


def test_control_codes_never_reach_the_terminal(capsys):
    model = townhall.ScriptedModel(lambda r: varied(r) if r.schema else "[red]Hi\x1b[2J\x07")
    townhall.run(discussion(1, 1), model=model, out="out")
    assert ": [red]Hi\n" in capsys.readouterr().out


def test_the_finding_comes_first_and_the_method_last():
    run(survey(40, title="Colours"), "out", lambda r: "Red" if r.options else "Because.")
    page = Page("out/report.html")
    parts = ("simulated", "“Red” leads with 100%", "Because.", "Method")
    assert sorted(parts, key=page.text.index) == list(parts)
    assert "svg" in page.tags


def test_results_json_has_the_fixed_shape():
    run(survey(4, [COLOURS]), "out", lambda request: {"Red": 1, "Green": 1, "Blue": 2})
    results = json.loads(Path("out/results.json").read_bytes())
    fixed = {"format": 1, "kind": "survey", "complete": True, "people": 4, "missing": 0}
    assert results.items() >= fixed.items()
    question = results["questions"]["colour"]
    assert question["n"] == 4
    assert question["basis"] == "simulated"
    blue = question["options"]["Blue"]
    assert blue["low"] < blue["share"] == 0.5 < blue["high"]


@pytest.mark.parametrize("study", [survey(), discussion()])
@pytest.mark.parametrize("calls", [0, 4])
def test_partial_outputs_are_marked(study, calls):
    results, _ = run(study, "out", max_calls=calls)
    assert "Partial results" in Page("out/report.html").text
    assert results.summary["missing"] > 0


def test_no_stale_file_is_left_when_the_kind_changes():
    run(survey(), "out")
    run(discussion(), "out")
    assert not Path("out/answers.csv").exists()
    assert len(townhall.Results("out", revision=1).answers()) == 3


def test_a_users_own_file_is_neither_deleted_nor_overwritten():
    Path("answers.csv").write_text("age\n30\n")
    for rounds in (1, 2):
        run(discussion(rounds=rounds), ".")
    with pytest.raises(townhall.InputError, match="overwrite"):
        run(townhall.Survey(people="answers.csv", questions=["Why?"]), ".")
    assert Path("answers.csv").read_text() == "age\n30\n"
