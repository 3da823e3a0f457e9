from pathlib import Path

import pytest

import townhall

STUDY = """\
kind: survey
title: Café
people:
  file: p.csv
  columns: [age, sex]
  sample: 2
questions:
  - {id: 007, text: How happy are you?, options: [Yes, No, On, 007, null, 1.50]}
  - id: why
    text: Why?
"""


def load(text, encoding="utf-8", **options):
    Path("p.csv").write_text("age,sex\n30,F\n40,M\n")
    Path("study.yaml").write_bytes(text.encode(encoding))
    study = townhall.load_study("study.yaml", **options)
    study.prepare_and_check(0)
    return study.model_dump()


def test_text_stays_text():
    question = load(STUDY)["questions"][0]
    assert question["id"] == "007"
    assert question["options"] == ("Yes", "No", "On", "007", "null", "1.50")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (STUDY.replace("\n", "\r\n"), "cp1252"),
        (STUDY, "utf-16"),
        (STUDY, "utf-8-sig"),
        (STUDY.replace("é", "e\u0301").replace("  ", "\u00a0 "), "utf-8"),
        (STUDY.replace("kind: survey", "Kind: Survey").replace("text:", "TEXT:"), "utf-8"),
        ("---\n# A comment\n" + STUDY.replace("sample: 2", "sample: '2'\n  weight:"), "utf-8"),
    ],
)
def test_a_study_saved_or_typed_otherwise_is_the_same(text, encoding):
    assert load(text, encoding) == load(STUDY)


@pytest.mark.parametrize(
    ("right", "wrong", "line", "words"),
    [
        ("questions:", "qestions:", 7, "Did you mean 'questions'?"),
        ("kind: survey", "kind: servey", 1, "Did you mean 'survey'?"),
        ("kind: survey", "knd: survey", 1, "'kind'"),
        ("sample: 2", "sampel: 2", 6, "Did you mean 'sample'?"),
        ("sample: 2", "sample: two", 6, "a whole number"),
        ("sample: 2", "sample: 0", 6, "greater than or equal to 1"),
        ("sample: 2", "weight: sx", 6, "Did you mean 'sex'?"),
        ("options:", "optoins:", 8, "Did you mean 'options'?"),
        ("[age, sex]", "[age, sexx]", 5, "Did you mean 'sex'?"),
        ("p.csv", "pp.csv", 4, "Did you mean 'p.csv'?"),
        ("title: Café", "by: [agee]", 2, "Did you mean 'age'?"),
        ("    text: Why?", "    text: Why?\n    sees: [07]", 11, "Did you mean '007'?"),
        ("    text: Why?", "", 9, "text: it is missing"),
        ("id: why", "id: 007", 9, "used twice"),
        ("id: why", "id: ID", 9, "reserved"),
        ("No, On", "No, No", 8, "given twice"),
        ("title: Café", "title: A\ntitle: B", 3, "given twice"),
        ("How happy", "Well, how happy", 8, "in quotes"),
        ("text: Why?", "text: Say: why?", 10, "quotes"),
        ("text: Why?", "text: Why is it #1?", 10, "comment"),
        ("[Yes, No,", "[$1,000, No,", 8, "the comma after '$1'"),
        ("  sample: 2", "\tsample: 2", 6, "tab"),
        ("[age, sex]", "[age, sex", 5, "Close every bracket"),
    ],
)
def test_a_mistake_has_its_line_and_remedy(right, wrong, line, words):
    with pytest.raises(townhall.InputError) as raised:
        load(STUDY.replace(right, wrong))
    assert str(raised.value).startswith(f"study.yaml, line {line}: ")
    assert words in str(raised.value)


def test_several_mistakes_are_reported_together():
    with pytest.raises(townhall.InputError, match=r"line 6: .*\n.*line 8: "):
        load(STUDY.replace("sample", "sampel").replace("options", "optoins"))


BOMB = "a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(12))


@pytest.mark.parametrize(
    "text", [BOMB, "a: &a [*a]", "a: " + "[" * 5000, "#" * (3 << 20)], ids=range(4)
)
def test_a_file_past_a_limit_is_refused(text):
    with pytest.raises(townhall.InputError, match="limit"):
        load(text)


def test_people_may_be_written_in_the_file():
    people = "people:\n  - {Name: Ana, Age: 034, weight: '1,5', goals: Retire, pets: [cat, dog]}\n"
    (ana,) = load(f"kind: discussion\ntopic: Tea?\n{people}")["people"]
    assert ana["name"] == "Ana"
    assert ana["weight"] == 1.5
    assert ana["goals"] == ("Retire",)
    assert ana["traits"] == {"age": "034", "pets": "cat, dog"}


def test_a_study_reads_outside_its_folder_only_if_allowed(tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside") / "private.csv"
    outside.write_text("age,sex\n1,F\n")
    Path("link.csv").symlink_to(outside)
    for name in (str(outside), "link.csv"):
        with pytest.raises(townhall.InputError, match=r"line 4: .* --allow read:"):
            load(STUDY.replace("p.csv", name))
        assert load(STUDY.replace("p.csv", name), allow=[f"read:{outside.parent}"])


def test_a_mistake_in_python_is_worded_the_same():
    with pytest.raises(townhall.InputError, match="Did you mean 'options'"):
        townhall.Survey(people="p.csv", questions=[{"text": "Why?", "optoins": ["a", "b"]}])
