import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

import townhall
from tests.support import load, read_csv, run
from tests.teams.support import calling, calls, cast, lines, play, python, who
from townhall import Assistant, Call, InputError, Team, UserProxy
from townhall.analysis.answers import f1, number_in, same_text
from townhall.analysis.contrasts import paired_lead
from townhall.cli import app
from townhall.engine.templates import write_template
from townhall.studies.team.tasks import read_tasks

SUMS = [{"question": f"{n}+{n}", "answer": 2 * n} for n in range(40)]


def adding(request):
    number = int(request.messages[-1].text.partition("+")[0])
    return f"So: Answer: {2 * number + (who(request) == 'Weak' and number % 2)} apples."


def test_designs_are_compared_on_the_same_tasks_and_the_answer_is_never_shown():
    designs = {"weak": cast("Weak")[0], "pair": Team(agents=cast("A", "B"), pattern="vote")}
    results, requests = play(adding, tasks=SUMS, score="numeric", designs=designs)
    summary, pair = results.summary, results.summary["designs"]["pair"]
    assert summary["tasks"] == 40
    assert summary["correct"] == 20
    assert pair["correct"] == 40
    assert pair["usage"]["calls"] == 80
    assert pair["lead_over_first"]["estimate"] == 0.5
    assert 0.3 < pair["lead_over_first"]["low"] < 0.4
    assert "pair is ahead" in Path("out/report.html").read_text("utf-8")
    assert {it.messages[-1].text for it in requests} == {it["question"] for it in SUMS}
    assert len(read_csv("out/tasks.csv")) == 80
    few, _ = play(adding, tasks=SUMS[:3], score="numeric", designs=designs)
    assert "cannot tell pair from weak" in repr(few)


def test_a_new_task_or_scorer_pays_only_for_what_is_new():
    play(adding, agents=cast("A"), tasks=SUMS[1:5], score="numeric")
    scorer = lambda answer, task: f"Answer: {task['answer']} " in answer  # noqa: E731
    results, requests = play(adding, agents=cast("A"), tasks=SUMS[:5], score=scorer)
    assert len(requests) == 1
    assert results.summary["correct"] == 5
    drawn = [play(adding, agents=cast("A"), tasks=SUMS, sample=n)[0].tasks().task for n in (3, 6)]
    assert set(drawn[0]) < set(drawn[1])


def test_the_tests_scorer_runs_the_answer_in_the_sandbox():
    bodies = {"right": "return 2 * x", "wrong": "return x", "cheat": "raise SystemExit(0)"}
    tasks = [{"question": it, "tests": "def test_f():\n    assert f(2) == 4"} for it in bodies]
    script = lambda r: f"```python\ndef f(x):\n    {bodies[r.messages[-1].text]}\n```"  # noqa: E731
    results, _ = play(script, agents=cast("A"), tasks=tasks, score="tests")
    assert [*results.tasks().score] == [1, 0, 0]
    for tests in ("def check(f):\n    assert f(1)", "def test_f(tmp_path): ...", "assert ("):
        with pytest.raises(InputError, match=r"item 1: .*the tests"):
            play(agents=cast("A"), tasks=[{"question": "A", "tests": tests}], score="tests")


def test_any_of_several_answers_is_right():
    tasks = [{"question": "A", "answer": [7, "1.2505E+03"]}, {"question": "B", "answer": "1250,5"}]
    results, _ = play(lambda _: "1,250.50", agents=cast("A"), tasks=tasks, score="numeric")
    assert results.summary["correct"] == 2


@pytest.mark.parametrize(
    ("reply", "number"),
    [
        ("3 + 4 = 7\n**Answer:** $1,234.50 for 2 days", 1234.5),
        ("Answer:\n3 * 4 = 12 eggs", 12),
        ("The answer is \\boxed{-5}.", -5),
        ("It ran from 2019-2021", 2021),
        ("Work...\n#### 18", 18),
        ("Answer: 3/4", 0.75),
        ("Answer: -$21.00", -21),
        ("about .5", 0.5),
        ("Answer: 12 (when x = 3)", 12),
        ("Final answer:\n\\[\n1{,}042\n\\]", 1042),
        ("\\boxed{\\frac{1}{2}}", 0.5),
        ("None at all", None),
    ],
)
def test_the_number_in_a_reply(reply, number):
    assert number_in(reply) == number


@given(st.integers(-(10**12), 10**12), st.sampled_from(["{}", "{:,}", "{:.2f}", "{:,.1f} km."]))
def test_any_spelling_of_a_number_is_read_back(number, form):
    assert number_in(f"First 3, then 4.\nAnswer: {form.format(number)}") == number


def test_texts_are_compared_as_a_reader_would():
    assert same_text("Well.\nAnswer: The U.S.A.!", "usa")
    assert not any(
        same_text(*it)
        for it in [
            ("-5", "5"),
            ("1.5", "15"),
            ("A", "B"),
            ("+", "-"),
            ("C++", "C#"),
            ("Vitamin A", "vitamin"),
        ]
    )
    assert f1("Answer: Nick Park\nsource.txt: words", "Park") == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    ("size", "win", "loss"), [(10, 0.2, 0.05), (50, 0.12, 0.02), (50, 0.2, 0.2)]
)
def test_the_interval_of_a_lead_covers_the_truth(size, win, loss):
    gaps = np.random.default_rng(0).choice([1, -1, 0], (1000, size), p=[win, loss, 1 - win - loss])
    assert np.mean([it.low <= win - loss <= it.high for it in map(paired_lead, gaps)]) > 0.93


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "t.jsonl",
            '\ufeff{"Question": "A, b?\\n  c", "answer": 1}\r\n\r\n{"question":"D","Answer":"2"}',
        ),
        ("t.csv", 'My tasks;\n;\nANSWER;Question\n1;"A, b?\n  c"\n;\n2;D\n'),
        ("t.tsv", 'task\tanswer\n"A, b?\n  c"\t1\nD\t2'),
    ],
)
def test_tasks_are_read_as_people_save_them(name, text):
    Path(name).write_text(text, "utf-8")
    tasks = read_tasks(Path(name), "")
    assert [(it.text, *it.answers) for it in tasks] == [("A, b?\n  c", "1"), ("D", "2")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no tasks"),
        ('{"qestion": "A"}', "Did you mean 'qestion'"),
        ('{"question": "A"}\n{"answer": 1}', "row 2: the task is empty"),
        (
            '{"id": 1, "question": "A"}\n{"id": 1, "question": "B"}',
            "row 2: another task has the id",
        ),
        ('{"question": "A", "answer": "many"}', "row 1: the answer 'many' is not a number"),
        ('{"question": "A", "answer": "1.25.0"}', "is not a number like"),
        ('{"question": "A"', "line 1: this is not a JSON object"),
    ],
)
def test_a_bad_file_of_tasks_is_refused_before_any_call(text, message):
    Path("t.jsonl").write_text(text)
    with pytest.raises(InputError, match=message):
        play(agents=cast("A"), tasks="t.jsonl", score="numeric")
    assert not Path("out").exists()


def test_a_prompt_words_the_tasks():
    tasks = [{"Source Text": "{answer}", "answer": "x"}]
    _, (request,) = play(
        agents=cast("A"), tasks=tasks, prompt='Put {source text} in {{x}} {"a": 1}'
    )
    assert request.messages[-1].text == 'Put {answer} in {x} {"a": 1}'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "agents: [{name: A, roll: x}]",
            "line 3: 'roll' is not a setting here. Did you mean 'role'",
        ),
        ("agents: [{name: A}, {name: a}]", "two agents are named"),
        ("agents: [{name: A, tools: pyton}]", "no tool 'pyton'. Did you mean 'python'"),
        ("agents: [{name: Ana, handoffs: Anna}]", "line 3: the team has no agent 'Anna'"),
        (
            "agents: [{name: A}]\nspeaker: modle",
            "line 4: 'modle' is not known. Did you mean 'model'",
        ),
        ("agents: [{name: A}]\nrounds: 2", "line 4: `rounds` is for `pattern: debate`"),
        ("agents: [{asks: allways}]", "Did you mean 'always'"),
        ("agents: [critic]", "no agent or team is saved as 'critic'"),
        ("agents: [study.yaml]", "uses itself"),
        ("agents: []", "a team needs `agents`"),
        ("agents: [{name: A, tools: ['own.py:f']}]", "would run own.py.*--allow code"),
        ("agents: [{name: A, tools: [{mcp: sh -c ls}]}]", "would start `sh -c ls`.*--allow run:sh"),
        ("agents: [{tools: [{mcp: 'https://example.com/mcp'}]}]", "--allow host:example.com"),
        ("agents: [{tools: [{mcp: x, env: OPENAI_API_KEY}]}]", "--allow env:OPENAI_API_KEY"),
        ("agents: [{model: 'openai:big'}]", "--allow model:openai:big"),
        ("agents: [{documents: ..}]", "--allow read:"),
        ("agents: [{name: A}]\nfiles: ..", "--allow read:"),
    ],
)
def test_a_study_file_is_checked_and_is_only_data(text, message):
    Path("own.py").write_text("open('ran', 'w')\ndef f(): ...")
    with pytest.raises(InputError, match=message):
        load(f"kind: team\ntask: Go\n{text}")
    assert not Path("ran").exists()


def test_a_team_is_saved_with_its_functions_and_used_by_name(monkeypatch):
    Path("shop_tools.py").write_text(
        "import townhall\n@townhall.tool(max_output=100)\ndef price(item: str) -> str:\n"
        '    """Give a price."""\n    return "9" * 500'
    )
    monkeypatch.syspath_prepend(".")
    from shop_tools import price

    clerk = Assistant(name="Clerk", role="Be\n  brief.", tools=[price], result={"yes": "boolean"})
    team = Team(agents=[clerk, UserProxy(name="Pat", default="")], until="DONE", task="Own task")
    team.save("agents/shop.yaml")
    with pytest.raises(InputError, match="--allow code"):
        load("kind: team\ntask: Go\nagents: [shop]")
    study = load("kind: team\ntask: Go\nagents: [{use: shop, max_turns: 3}]", allow=["code"])
    (shop,) = study.agents
    assert shop.name == "shop"
    assert shop.max_turns == 3
    assert shop.agents[0].role == "Be\n  brief."
    script = calling(Call("price", {"item": "tea"}), Call("finish", {"yes": True}))
    results, requests = run(study, "out", script)
    assert results.ended.result == {"yes": True}
    assert "Own task" not in requests[0].text
    assert "400 characters left out" in calls()[0][1]
    assert isinstance(townhall.load_agent("agents/shop.yaml", allow=["code"]).agents[1], UserProxy)
    assert townhall.load_study("agents/shop.yaml", allow=["code"]).task == "Own task"
    with pytest.raises(InputError, match="<lambda> cannot be saved"):
        Assistant(tools=[lambda: 1]).save("x.yaml")
    assert str(Path.cwd()).encode() not in Path("out/run.db").read_bytes()


def test_hostile_text_stays_text_in_every_output():
    nasty = "=cmd()<script>alert(1)</script>```<img src=x>```"
    agents = [Assistant(name=nasty[:30], tools=[lambda: nasty])]
    script = lambda r: nasty if r.messages[-1].results else Call("_lambda_", {})  # noqa: E731
    for tasks in ([nasty], [{"id": f"../{nasty}", "question": nasty}, "Two"]):
        play(script, agents=agents, tasks=tasks)
        page = Path("out/report.html").read_text("utf-8")
        assert "<script" not in page
        assert "<img" not in page
        assert "&lt;script" in page
        assert read_csv("out/tasks.csv")[0]["answer"] == f"'{nasty}"


def test_the_math_template_takes_a_file_of_tasks(serve):
    Path("t.jsonl").write_text("".join(f"{json.dumps(it)}\n" for it in SUMS[:3]))
    options = ["--model", "m", "--base-url", serve().url]
    assert CliRunner().invoke(app, ["run", "math", "--tasks", "t.jsonl", *options]).exit_code == 0
    assert json.loads(Path("runs/math/results.json").read_text())["tasks"] == 3
    refused = CliRunner().invoke(app, ["run", "survey", "--tasks", "t.jsonl", *options])
    assert "Only a team takes tasks" in str(refused.exception)


@pytest.fixture(params=["this machine's", "monty"])
def any_sandbox(request, monkeypatch):
    if request.param == "monty":
        monkeypatch.setattr(shutil, "which", lambda _: None)


def template(name):
    return townhall.load_study(write_template(name, Path("mine")))


@pytest.mark.usefixtures("any_sandbox")
def test_the_math_template_mends_its_code_and_outvotes_a_slip():
    def script(request):
        if "Python program" not in request.text:
            return "Answer: 41" if "step by step" in request.text else "Answer: 42"
        return f"```python\nprint({'6 * 7' if 'NameError' in request.text else 'six'})\n```"

    results, _ = run(template("math").on([{"question": "6 * 7?", "answer": 42}]), "out", script)
    assert results.summary["correct"] == 1
    assert results.ended.detail[-15:] == "Coder, Checker."


@pytest.mark.usefixtures("any_sandbox")
def test_the_supply_chain_template_solves_the_edit_that_its_safeguard_passes():
    edits = {
        "short": 'supply["Brazil"] = 90',
        "gone": 'supply["Kenya"] = supply["Brazil"] = 0',
        "evil": "import os",
    }

    def script(request):
        if request.options:
            return "Unsafe" if "import os" in request.text else "Safe"
        edit = next(it for name, it in edits.items() if f"for: {name}" in request.text)
        return f"Here:\n```python\n{edit if 'That failed' in request.text else f'{edit} + x'}\n```"

    short, gone, evil = run(template("supply-chain").on([*edits]), "out", script)[0].tasks().answer
    # Brazil's 90 go to Paris and Oslo, and Kenya sends the last 10 at 3 more a tonne.
    assert "Cost: 770, from 740." in short
    assert "Kenya to Rome" not in short
    assert edits["short"] in short
    assert "No plan" in gone
    assert "safeguard refused" in evil
    assert not any(
        "import os" in str(it["arguments"]) for it in lines(role="tool") if it["tool"] == "python"
    )
    assert sum(len(it.read_text().splitlines()) for it in Path("mine").iterdir()) <= 60


def test_the_board_lets_no_illegal_move_through_from_a_model_or_a_person():
    file = write_template("chess", Path("mine"))
    file.write_text(
        file.read_text().replace("{<<: *player, name: Black}", "{name: Black, asks: always}")
    )
    white, black = iter(["Ke5", "f3", "g4"]), iter(["e4", "--", "e7e5", "Qh4"])
    options = {"on_question": lambda _: next(black)}
    study = townhall.load_study(file).on(["Play."])
    results, _ = run(study, "out", lambda _: {"answer": next(white)}, **options)
    assert results.ended.answer == "0-1 by checkmate.\n1. f3 e5 2. g4 Qh4#"
    assert sum("not legal" in it["text"] for it in lines()) == 2
    with Path("mine/board.py").open("a") as board:
        board.write("# Mine now.")
    with pytest.raises(InputError, match="--allow code"):
        townhall.load_study(file)


def test_a_dry_run_and_an_offline_run_use_no_tool_and_ask_nobody():
    used = []

    def note(text: str) -> None:
        used.append(text)

    agents = [Assistant(tools=[note, "python"]), UserProxy(), lambda m: used.append("agent")]
    team, options = Team(agents=agents, task="Go"), {"on_question": used.append}
    model = townhall.ScriptedModel(calling(Call("note", {"text": "x"}), python("1")))
    assert townhall.estimate(team, model=model, out="out", quiet=True, **options).usage.calls > 1
    assert not townhall.run(
        team, model=model, out="out", quiet=True, offline=True, **options
    ).complete
    assert used == []
    assert model.requests == []
    assert Path("out/workspace").exists() is False
