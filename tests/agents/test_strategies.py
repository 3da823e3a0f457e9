import asyncio
import itertools
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import townhall
from tests.support import load, run, varied
from tests.teams.support import lines, play
from townhall import Assistant, Call, InputError
from townhall.agents.strategies.checks import find_examples
from townhall.core.events.memory import Reasoned, Remembered, Step
from townhall.engine.templates import write_template
from townhall.reporting.reasoning import WIDTH, draw_reasoning

NAMES = ["chain_of_thought", "self_consistency", "plan", "tree_of_thoughts", "react", "reflexion"]
NAMES += ["critique"]


def last(request):
    return request.messages[-1].text


def solve(script, strategy, options=None, **agent):
    results, requests = play(
        script, options=options, agents=[Assistant(strategy=strategy, **agent)]
    )
    assert results.complete, results.summary["problem"]
    return results.ended.answer, results._revision.all(Reasoned), requests


@pytest.mark.parametrize("strategy", [*NAMES, ["critique", "self_consistency", "plan"]], ids=str)
def test_any_agent_takes_any_strategy_and_resumes_for_free(strategy):
    people = [{"name": "Ana", "age": 30}]
    studies = [
        townhall.Team(agents=[Assistant(strategy=strategy)], task="Do it."),
        townhall.Team(agents=[Assistant(strategy=strategy, options=["Up", "Down"])], task="Go."),
        townhall.Discussion(people=people, topic="Tea?", rounds=1, strategy=strategy),
        townhall.Survey(people=people, questions=[{"id": "a", "text": "Why?"}], strategy=strategy),
    ]
    for number, study in enumerate(studies):
        whole, requests = run(study, f"whole{number}")
        _, before = run(study, f"cut{number}", max_calls=len(requests) // 2)
        resumed, after = run(study, f"cut{number}", concurrency=1)
        assert whole._revision.all(Reasoned)
        assert resumed._revision.events == whole._revision.events
        assert len(before) + len(after) == len(requests)
        assert townhall.estimate(
            study, model=townhall.ScriptedModel(varied), quiet=True
        ).usage.calls
    assert whole.answers()["a"][0].startswith("word")
    assert townhall.Results("whole1").ended.answer in ("Up", "Down")


def test_only_the_reply_is_remembered_or_heard():
    def script(request):
        return "SECRET" if "step by step" in last(request) else f"Reply {len(request.text)}"

    agents = [Assistant(name="A", strategy="Chain of Thought"), Assistant(name="B")]
    _, requests = play(script, agents=agents, max_turns=3)
    assert ["SECRET" in it.text for it in requests] == [False, True, False, False, True]
    assert "SECRET" not in Path("out/transcript.jsonl").read_text()


@pytest.mark.parametrize(
    ("replies", "winner", "drawn"),
    [("7 7.0 $7 9 9", "7", 3), ("1 2 2 3 2", "2", 5), ("1 2 1 1 2", "1", 4)],
)
def test_self_consistency_draws_only_samples_that_could_matter(replies, winner, drawn):
    def script(request):
        return replies.split()[int(next(it for it in request.path if "sample" in it)[-1]) - 1]

    answer, _, requests = solve(script, ["self_consistency", "direct"], temperature=0)
    assert answer == winner
    assert len(requests) == drawn
    assert {it.temperature for it in requests} == {0.8}


def test_a_plan_runs_independent_steps_together_and_is_mended_when_one_fails():
    together = asyncio.Barrier(2)
    first = [("Buy", []), ("Borrow", []), ("Mix", [1, 2, 3, 9]), ("Serve", [3])]

    async def script(request):
        if request.schema:
            steps = [("Stir", [])] if "Failed: Mix" in last(request) else first
            return {"steps": [{"do": do, "needs": needs} for do, needs in steps]}
        step = last(request).partition("Your step: ")[2].split("\n")[0]
        if step in ("Buy", "Borrow"):
            await asyncio.wait_for(together.wait(), 5)
        return "FAILED: no bowl" if step == "Mix" else f"did {step or 'all'}"

    answer, (plan,), requests = solve(script, "plan")
    assert [(it.after, it.state) for it in plan.steps] == [
        *[((), "plain")] * 2,
        ((0, 1), "failed"),
        ((2,), "dropped"),
        ((2,), "plain"),
        ((4,), "chosen"),
    ]
    assert "did Buy" not in requests[2].text
    assert "did Borrow" in requests[3].text
    assert answer == "did all"
    assert "did Stir" in requests[-1].text


def test_a_step_whose_tool_fails_has_failed_whatever_the_agent_says():
    def fetch() -> str:
        raise townhall.ToolError("It is down.")

    def script(request):
        if request.schema:
            return {"steps": [{"do": "Fetch", "needs": []}]}
        return Call("fetch") if "Your step" in last(request) else "All is well."

    _, (plan,), _ = solve(script, {"use": "plan", "replans": 2}, tools=[fetch])
    assert [it.state for it in plan.steps] == ["failed"] * 3 + ["chosen"]


@pytest.mark.parametrize(
    ("search", "keep", "answer"),
    [("breadth", 1, ""), ("breadth", 8, "aab"), ("depth", 2, "aab")],
)
def test_a_search_follows_the_users_functions_and_backs_out_of_dead_ends(search, keep, answer):
    way = {
        "use": "tree_of_thoughts",
        "propose": lambda task, steps: ["a", "b"],
        "evaluate": lambda task, steps: steps.count("b"),
        "solved": lambda task, steps: "".join(steps) == "aab" and "aab",
    }
    given, (tree,), requests = solve(varied, way | {"search": search, "keep": keep})
    assert given == answer
    assert requests == []
    assert [it.text for it in tree.steps if it.state == "chosen"] == list("aab") * (keep > 1)


def test_the_model_proposes_and_weighs_within_the_limit():
    def script(request):
        if request.options:
            return (
                "Yes"
                if last(request).count("good")
                == last(request).count("\n1. ") + last(request).count("\n2. ")
                else "No"
            )
        return {"options": ["bad", "good", "worse"]} if request.schema else last(request)

    answer, (tree,), _ = solve(script, {"use": "tree_of_thoughts", "keep": 1, "max_thoughts": 6})
    assert "1. good\n2. good\n\n" in answer
    assert tree.summary == "weighed 6 thoughts"


def test_react_thinks_before_each_step_and_searches_documents():
    Path("notes.txt").write_text("The steward is called Imelda.")

    def script(request):
        if not request.may_call:
            return "Found: her." if "Imelda" in request.text else "I need the name."
        return Call("search", {"query": "steward"}) if "Now call" in last(request) else "Imelda"

    answer, (chain,), _ = solve(script, "ReAct", documents="notes.txt")
    assert [it.label for it in chain.steps] == ["Thought", "Action", "Thought", "Answer"]
    assert answer == "Imelda"
    assert lines(role="tool")[0]["tool"] == "search"


DOUBLE = 'def double(x):\n    """\n    >>> double(3)\n    6\n    """'


def coder(request):
    if "Read the task again" in last(request):
        return "Multiply by two."
    return (
        f"```python\ndef double(x): return x {'* 2' if 'Multiply' in request.text else '+ 2'}\n```"
    )


def test_reflexion_learns_from_examples_keeps_the_lesson_and_is_compared_with_no_strategy():
    tasks = [{"question": DOUBLE + it, "tests": "assert double(51) == 102"} for it in ("", " #")]
    agent = Assistant(strategy={"use": "reflexion", "check": "tests"})
    results, requests = play(coder, agents=[agent], tasks=tasks, score="tests")
    assert list(results.tasks().score) == [1, 0, 1, 0]
    assert list(results.summary["designs"]) == ["Team", "Without reflexion"]
    chains = results._revision.all(Reasoned)
    assert [it.summary for it in chains] == ["passed in 2 attempts", "passed in 1 attempt"]
    assert "double(3) gives 5 but should give 6" in chains[0].steps[1].text
    assert not any("51" in it.text for it in requests)
    (retry,) = (it.text for it in requests if "Start afresh" in last(it))
    assert "double(3) gives 5" in retry
    assert "x + 2" not in retry


def test_reflexion_stops_in_a_loop_gives_its_best_and_keeps_no_useless_lesson():
    replies, checked = itertools.chain(["fair"], itertools.repeat("poor")), []

    def check(task, answer):
        checked.append(answer)
        return {"fair": 0.5, "poor": 0.1}[answer]

    def script(request):
        return "Try harder." if "no code" in last(request) else next(replies)

    answer, (chain,), requests = solve(script, {"use": "reflexion", "check": check, "attempts": 9})
    assert answer == "fair"
    assert checked == ["fair", "poor"]
    assert chain.summary == "went in circles in 4 attempts"
    assert "different approach" in last(requests[-2])
    assert not townhall.Results("out")._revision.all(Remembered)


def test_reflexion_can_be_judged_by_the_model():
    def script(request):
        if request.options:
            return "Yes" if "Answer: please" in request.text else "No"
        return "please" if "It is polite" in request.text else "now"

    assert solve(script, {"use": "reflexion", "check": "It is polite."})[0] == "please"


def test_examples_are_read_from_doctests_and_asserts():
    text = '>>> f(1)\n[2]\n>>> f(2) == 3\n>>> import os\n>>> f(\n"""\n'
    text += '  assert not f(0), "why"\nassert ('
    assert dict(find_examples(text)) == {"f(1)": "([2])", "f(2)": "(3)", "bool(not f(0))": "True"}


@pytest.mark.parametrize(("verdict", "answer"), [("Yes", "Better"), ("No", "Draft")])
def test_a_draft_is_revised_only_if_it_has_a_fault(verdict, answer):
    def script(request):
        return verdict if request.options else "Better" if "mended" in last(request) else "Draft"

    assert solve(script, "critique")[0] == answer


@pytest.mark.parametrize(
    ("strategy", "message"),
    [
        ("reflection", r"line 4.*Did you mean 'reflexion'"),
        ("{attempts: 3}", "name the strategy"),
        ("{use: reflexion, check: test}", "is not `tests`"),
        ("{use: plan, steps: 3}", "Did you mean 'max_steps'"),
        ("{use: reflexion, check: 'mine.py:check'}", "--allow code"),
    ],
)
def test_mistakes_are_explained(strategy, message):
    Path("mine.py").write_text("def check(task, answer): return True")
    with pytest.raises(InputError, match=message):
        load(f"kind: team\ntask: Go.\nagents:\n  - strategy: {strategy}")


def test_a_strategy_may_not_repeat_what_reaches_the_world():
    def send() -> str:
        return "Sent."

    with pytest.raises(InputError, match="would repeat"):
        Assistant(strategy="self_consistency", tools=[townhall.tool(send, kind="external")])


def test_an_agent_is_saved_with_its_strategy_and_memory():
    agent = Assistant(strategy=[{"use": "reflexion", "check": "tests"}, "plan"], memory=True)
    agent.save("coder.yaml")
    loaded = townhall.load_agent("coder.yaml")
    assert loaded.strategy == agent.strategy
    assert loaded.memory == agent.memory


def test_the_game_of_24_is_won_by_a_model_that_judges_well():
    team = townhall.load_study(write_template("game24", Path("mine")))
    game = team.score.target.__globals__

    def wins(step):
        return step.endswith(": 24)") or any(map(wins, game["moves"]("", [step])))

    def script(request):
        if not request.options:
            return "(13 - 9) * 6"
        numbers = re.split("make|=", last(request))[0]
        return "Yes" if wins(f": {numbers}") else "No"

    results, _ = run(team, "out", script)
    assert list(results.tasks().score) == [1, 0] * 3
    assert Path("out/report.html").read_text().count('<path d="') > 10


@given(st.lists(st.tuples(st.text(max_size=90), st.lists(st.integers(0, 99))), min_size=1))
def test_boxes_never_overlap_or_leave_the_drawing(parts):
    steps = [
        Step(text=text, after=tuple({it % at for it in after}) if at else ())
        for at, (text, after) in enumerate(parts)
    ]
    drawing = draw_reasoning(Reasoned(agent="A", strategy="plan", summary="", steps=tuple(steps)))
    assert len(drawing.boxes) + sum(number for _, number in drawing.omitted) == len(steps)
    for a in drawing.boxes:
        assert 0 <= a.x <= WIDTH - a.width
        assert a.y + a.height <= drawing.height
    for a, b in itertools.combinations(drawing.boxes, 2):
        assert a.y + a.height < b.y or a.x + a.width < b.x


def test_a_plan_sends_once_and_keeps_hand_offs_and_options_for_its_ending():
    sent = []

    def send() -> str:
        sent.append(1)
        return "Sent."

    def script(request):
        if request.schema:
            return {"steps": [{"do": "Send", "needs": []}, {"do": "Check", "needs": [1]}]}
        if request.options:
            return "Up"
        calls = request.tools and request.may_call and not request.messages[-1].results
        return Call(request.tools[-1].name) if calls else "Done."

    tools = [townhall.tool(send, kind="external", approve=False)]
    planner = Assistant(name="A", strategy="plan", tools=tools, handoffs=["B"])
    play(script, "handed", agents=[planner, Assistant(name="B")])
    assert sent == [1]
    assert [it["speaker"] for it in lines("handed", "agent")] == ["A", "B"]
    results, _ = play(script, "picked", agents=[Assistant(strategy="plan", options=["Up", "Down"])])
    texts = [it.text for it in results._revision.all(Reasoned)[0].steps]
    assert texts == ["Send\n→ Done.", "Check\n→ Done.", "Up"]


def test_a_teams_role_is_not_taken_for_the_task():
    seen = []
    way = {"use": "reflexion", "check": lambda task, answer: seen.append(task)}
    play(varied, agents=[Assistant(strategy=way)], role="Be brief.")
    assert seen == ["Do it."]


def test_what_an_answer_prints_hides_no_failure():
    code = "```python\ndef double(x): print('x' * 9000, end=' '); return 0\n```"
    agent = Assistant(strategy={"use": "reflexion", "check": "tests", "attempts": 2})
    results, _ = play(lambda _: code, agents=[agent], task=DOUBLE)
    assert results._revision.all(Reasoned)[0].steps[0].score == 0


@pytest.mark.parametrize("propose", [lambda *_: 5, lambda *_: (1 / it for it in [0])])
def test_a_faulty_proposer_stops_its_task_with_a_message(propose):
    agent = Assistant(strategy={"use": "tree_of_thoughts", "propose": propose})
    problem = play(varied, agents=[agent])[0].summary["problem"]
    assert "Give a list" in problem or "ZeroDivisionError" in problem
