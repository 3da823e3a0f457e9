import asyncio
import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import townhall
from tests.support import cli, command
from tests.teams.support import calling, calls, cast, lines, numbered, play, speakers, using
from townhall import Assistant, Call, UserProxy


def answering(*answers):
    given, asked = iter(answers), []
    return asked, {"on_question": lambda question: asked.append(question) or next(given)}


@pytest.fixture
def sent():
    return []


@pytest.fixture
def send(sent):
    @townhall.tool(kind="external")
    def send(to: str, copies: int = 1) -> str:
        sent.append((to, copies))
        return "Sent."

    return send


def test_with_nobody_there_a_run_pauses_and_goes_on_when_answered():
    agents = [*cast("A"), UserProxy(name="Pat")]
    results, _ = play(agents=agents)
    (question,) = results.waiting
    assert results.complete is False
    assert question.who == "Pat"
    assert question.text == "A: A makes point 1"
    assert results.summary["waiting"][0]["id"] == question.id
    assert "Waiting for Pat" in Path("out/report.html").read_text("utf-8")
    results.answer("Shorter, please.")
    results, (request,) = play(agents=agents)
    assert request.messages[-1].text == "Pat: Shorter, please."
    results.answer("")
    results, requests = play(agents=agents)
    assert results.complete
    assert results.ended.answer == "A makes point 2"
    assert requests == []
    with pytest.raises(townhall.InputError, match="waiting for no answer"):
        results.answer("More")


def test_one_task_that_waits_holds_up_no_other():
    person = UserProxy(asks=lambda messages: "hard" in messages[0].text)
    settings = {"agents": [*cast("A"), person], "tasks": ["hard 1", "easy", "hard 2"]}
    results, _ = play(**settings)
    assert results.summary["missing"] == 2
    assert len(results.waiting) == 2
    with pytest.raises(townhall.InputError, match="which question"):
        results.answer("exit")
    for question in results.waiting:
        results.answer("exit", to=question.id)
    assert [*play(**settings)[0].tasks().ended] == ["final", "done", "final"]


def test_a_default_answers_for_nobody_and_a_condition_in_words_is_judged():
    def script(request):
        if request.options:
            return "Yes" if "point 1\n\nClaim: A is unsure" in request.text else "No"
        return numbered(request)

    results, _ = play(script, agents=[*cast("A"), UserProxy(asks="A is unsure", default="Guess.")])
    assert results.complete
    assert speakers() == ["A", "User", "A"]


def test_a_person_has_the_last_word_and_an_expert_is_called_only_when_stuck():
    people = [UserProxy(name="Expert", asks="stuck"), UserProxy(name="Pat", asks="end")]
    asked, options = answering("Once more.", "")
    play(options=options, agents=[*cast("A"), *people])
    assert [it.who for it in asked] == ["Pat", "Pat"]
    assert speakers() == ["A", "Pat", "A"]

    script = lambda request: "Got it. DONE" if "halves" in request.text else "I cannot."  # noqa: E731
    asked, options = answering("Try halves.", "")
    results, _ = play(script, "stuck", options, agents=[*cast("A", "B"), *people], until="DONE")
    assert [it.who for it in asked] == ["Expert", "Pat"]
    assert results.ended.answer == "Got it."


def test_an_assistant_calls_in_a_person():
    asked, options = answering("Use 3.14.")
    agent = Assistant(consults=[UserProxy(name="Expert")])
    play(calling(Call("ask_Expert", {"question": "Which pi?"})), options=options, agents=[agent])
    assert asked[0].text == "Assistant: Which pi?"
    assert calls() == [("ok", "Use 3.14.")]


def test_a_person_chooses_who_speaks():
    asked, options = answering("Cyy", "cy", "exit")
    play(options=options, agents=cast("Ana", "Bo", "Cy"), speaker="user")
    assert speakers() == ["Cy"]
    assert asked[2].options == ("Ana", "Bo")
    assert asked[1].text.startswith("Did you mean 'Cy'?")


def test_parallel_calls_wait_together_and_approval_can_depend_on_the_arguments(send, sent):
    tools = [townhall.tool(send, approve=lambda arguments: arguments["to"] != "me")]
    step = [Call("send", {"to": name}) for name in ("Ana", "me", "Bo")]
    results, _ = using(tools, step)
    assert sent == [("me", 1)]
    assert [it.arguments["to"] for it in results.waiting] == ["Ana", "Bo"]
    for question in results.waiting:
        (results.approve if question.arguments["to"] == "Bo" else results.refuse)(question)
    assert using(tools, step)[0].complete
    assert sent == [("me", 1), ("Bo", 1)]


def test_an_edit_does_not_fire_an_external_call_again_unasked(send, sent):
    def mail(role, to):
        agent = Assistant(role=role, tools=[townhall.tool(send, approve=False)])
        return play(calling(Call("send", {"to": to})), agents=[agent])[0]

    assert mail("One", "Ana").complete
    assert mail("Two", "Ana").complete
    results = mail("Three", "Anna")
    assert sent == [("Ana", 1)]
    assert 'called send(to="Ana")' in results.waiting[0].text
    results.refuse(results.waiting[0])
    assert mail("Three", "Anna").complete
    assert len(sent) == 1


def test_a_call_that_needs_approval_is_not_made_again_when_its_function_is_edited(sent):
    def pay() -> str:
        sent.append("first")
        return "Paid."

    def mended() -> str:
        sent.append("second")
        return "Paid!"

    mended.__name__ = "pay"
    for function in (pay, mended):
        using([townhall.tool(function, approve=True)], Call("pay"), on_question=lambda _: True)
    assert sent == ["first"]


def test_a_call_that_was_made_again_is_asked_and_recorded_as_such(sent):
    @townhall.tool(approve=True)
    def pay() -> str:
        if sent.append(1) or len(sent) == 1:
            raise townhall.TryLater
        return "Paid."

    asked, options = answering(True, True)
    for _ in range(2):
        using([pay], Call("pay"), **options)
    assert [it.repeats for it in asked] == [False, True]
    assert lines(role="tool")[0]["tries"] == 2
    assert "begun 2 times" in Path("out/report.html").read_text("utf-8")


def test_a_repeat_costs_nothing_while_it_waits_or_if_it_is_declined():
    @townhall.tool(kind="external", approve=False, price=2)
    def buy() -> None:
        raise townhall.TryLater

    options = [{}, {}, answering(False)[1]]
    runs = [using([buy], Call("buy"), **it)[0] for it in options]
    assert [it.spent.cost or 0 for it in runs] == [2, 0, 0]
    assert calls()[0][0] == "refused"


def test_a_call_that_may_have_fired_is_asked_about_wherever_its_task_moves():
    fired = []

    @townhall.tool(kind="external", approve=False, timeout=0.01)
    async def mail(to: str) -> None:
        fired.append(to)
        if to == "Bo":
            raise townhall.TryLater
        await asyncio.sleep(60 * (to == "Slow"))

    def script(request):
        to = "Slower" if request.messages[-1].results else request.messages[-1].text
        return "Done." if "mail gave" in request.text else Call("mail", {"to": to})

    play(script, agents=[Assistant(tools=[mail])], tasks=["Bo"])
    results, _ = play(script, agents=[Assistant(tools=[mail])], tasks=["Amy", "Bo", "Slow"])
    assert sorted(fired) == ["Amy", "Bo", "Slow"]
    assert [it.arguments["to"] for it in results.waiting] == ["Bo", "Slower"]


def test_a_default_last_word_is_had_once():
    play(agents=[*cast("A"), UserProxy(asks="end", default="Check it.")], options={"max_calls": 9})
    assert speakers() == ["A", "User", "A"]


def test_code_waits_for_approval_if_its_runner_says_so():
    agents = [*cast("A"), UserProxy(runs="python", approve=True)]
    results, _ = play(lambda _: "```python\nprint(6 * 7)\n```", agents=agents, max_turns=2)
    results.approve(results.waiting[0])
    play(agents=agents, max_turns=2)
    assert lines()[-1]["text"] == "The code printed:\n42"


def test_a_program_streams_the_events_and_answers_as_they_come(send, sent):
    async def follow():
        model = townhall.ScriptedModel(calling(Call("send", {"to": "Ana"})))
        team, kinds = townhall.Team(agents=[Assistant(tools=[send])], task="Mail."), []
        async for event in townhall.stream(team, model=model, out="out", wait=True):
            if isinstance(event, townhall.Waiting):
                assert sent == []
                townhall.Results("out").approve(event)
            kinds.append(type(event))
        return kinds

    kinds = [it for it in asyncio.run(follow()) if it.__name__ in townhall.__all__]
    assert kinds == [townhall.Said, townhall.Waiting, townhall.Used, townhall.Said, townhall.Ended]
    assert sent == [("Ana", 1)]
    assert townhall.Results("out").complete


def test_closing_a_stream_stops_the_run_and_it_can_be_continued():
    team = townhall.Team(agents=cast("A", "B"), task="Talk.", max_turns=50)

    async def follow():
        events = townhall.stream(team, model=model, out="out")
        async with contextlib.aclosing(events):
            async for event in events:
                if isinstance(event, townhall.Said) and event.speaker == "B":
                    return

    model = townhall.ScriptedModel(numbered)
    asyncio.run(follow())
    assert not townhall.Results("out").complete
    assert townhall.run(team, model=model, out="out", quiet=True).complete
    assert len(model.requests) <= 51


STUDY = "kind: team\ntask: Hello\nagents: [{name: A}, {name: Pat, asks: always}]"


def test_the_command_pauses_and_says_how_to_answer(serve):
    Path("study.yaml").write_text(STUDY)
    running = ("run", "study.yaml", "--out", "out", "--model", "m", "--base-url", serve().url)
    paused = cli(*running)
    (question,) = json.loads(Path("out/results.json").read_text())["waiting"]
    assert paused.returncode == 3
    assert f"townhall answer out --to {question['id']}" in paused.stderr
    assert cli("answer", "out", "exit").returncode == 0
    assert cli(*running).returncode == 0


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_person_at_the_terminal_is_asked_there(serve):
    Path("study.yaml").write_text(STUDY)
    ours, theirs = os.openpty()
    running = command(
        "run", "study.yaml", "--out", "out", "--model", "m", "--base-url", serve().url
    )
    with subprocess.Popen(running, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        os.write(ours, "¿Por qué?\n\n".encode())
        with contextlib.suppress(OSError):
            while os.read(ours, 4096):
                pass
    os.close(ours)
    assert process.returncode == 0
    assert lines()[2]["text"] == "¿Por qué?"
