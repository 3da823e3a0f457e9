"""A file of tasks, saved in any ordinary way, is scored as a clean one is."""

import json
from pathlib import Path

import pytest

import townhall
from tests.support import run
from townhall.studies.team.tasks import read_tasks


def correct(text, name="t.csv"):
    """Score a team that answers each question with the number in it."""
    Path(name).write_text(text, "utf-8")
    team = townhall.Team(agents=[townhall.Assistant()], tasks=name, score="numeric")
    run(team, "out", lambda request: "Answer: " + request.text.rpartition("Say ")[2].split("?")[0])
    results = json.loads(Path("out/results.json").read_text("utf-8"))
    return results["correct"], results["tasks"]


@pytest.mark.parametrize(
    "text",
    [
        "question;answer\nSay 1250.5?;1.250,5\nSay 2000?;2.000\n",
        "question;answer\nSay 1250.5?;1 250,5 €\nSay 1.25?;1,250\n",
        "question;answer\nSay 650?;650\nSay 1800?;1.800\n",
        'question,answer\nSay 1250?,"1,250"\nSay 1.125?,1.125\n',
        "question,answer\nSay 3?,3\nSay 4?,4\nTotal,7\n",
        "id,question,answer\n1,Say 3?,3\n2,Say 4?,4\nTotal,,7\n\nExported by Ann on Monday\n",
        "Quiz\n\nquestion,answer\n,(number)\nSay 3?,3\nSay 4?,4\nSource: our textbook\n",
    ],
)
def test_a_table_of_tasks(text):
    assert correct(text) == (2, 2)


@pytest.mark.parametrize("missing", ["n/a", "NaN", "#DIV/0!"])
def test_a_missing_number_is_not_scored(missing):
    assert correct(f"question,answer\nSay 3?,{missing}\nSay 1.5?,１．５\n") == (1, 2)


def test_a_json_array_of_tasks():
    tasks = [{"question": "Say 3?", "answer": 3}, {"question": "Say 1250?", "answer": "1,250"}]
    assert correct(json.dumps(tasks, indent=2), "t.json") == (2, 2)


def test_an_ambiguous_answer_is_not_scored_by_a_guess():
    with pytest.raises(townhall.InputError, match=r"row 2: the answer '1,250' could be 1250 or"):
        correct("question;answer\nSay 1250?;1,250\nSay 3?;3\n")


def test_a_last_task_with_no_answer_is_a_task_and_what_is_left_out_is_said():
    Path("t.csv").write_text("question,answer\nAdd up 2 and 3,5\nWrite a poem on rain,\nTotal,5\n")
    tasks = read_tasks(Path("t.csv"), "", notes=(notes := []))
    assert [task.text for task in tasks] == ["Add up 2 and 3", "Write a poem on rain"]
    assert notes == ["t.csv: left out row 4 (a total or a footnote)."]
