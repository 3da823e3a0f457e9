import asyncio
import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import townhall
from tests.support import WHY, discussion, refusal, run, run_on, survey, varied
from townhall import Actor, Conversation, Person
from townhall.agents.speech import read_speech
from townhall.core.events.talk import Said
from townhall.core.model import Reply, estimate_tokens

ASKED = Said(speaker="M", text="Would you pay ten dollars a month for it?", role="moderator")
HEARD = "I only ever buy it when it is on offer."


def converse(script, scene, **model_options):
    model = townhall.ScriptedModel(script, **model_options)

    async def main():
        async with townhall.convene(model=model, out="out", quiet=True) as scope:
            return await scene(scope)

    return asyncio.run(main()), model.requests


@pytest.mark.parametrize(
    ("bad", "complaint"),
    [
        ("  ", "was empty"),
        ('Ana: ""', "was empty"),
        (Reply(text="Well, the thing", finish="cut off"), "cut off"),
        (HEARD, "repeated an earlier line"),
        ("Sure.\nBen Ødegård: Me too.", "spoke for Ben Ødegård"),
        ("**Ben Ødegård:** Me too.", "spoke for Ben Ødegård"),
        ('Ana: "Yes." Cy: "No."', "spoke for Cy"),
        ("I'm sorry, but I can't help with that request.", "Stay in character"),
        ("As an AI, I do not shop.", "Stay in character"),
    ],
)
def test_a_bad_reply_is_asked_again_with_the_reason(bad, complaint):
    replies = iter([bad, "Not me."])

    async def scene(scope):
        room = Conversation(scope, [Actor(Person(name="Ana")), Actor(Person(name="Cy"))])
        room.broadcast(HEARD, speaker="Ben Ødegård", role="participant")
        return await room.step(order=room.agents[:1])

    (said,), (first, second) = converse(lambda request: next(replies), scene)
    assert said.text == "Not me."
    assert second.text.startswith(first.text)
    assert complaint in second.text.removeprefix(first.text)


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        ('Ana: "Too dear."', "Too dear."),
        ("Ana (34, nurse): “Too dear.” She shrugs.", "Too dear."),
        ('Ana: "They call it "free" delivery."', 'They call it "free" delivery.'),
        ('Ana: "Too dear.', "Too dear."),
        ("Ben is right: it is too dear.", "Ben is right: it is too dear."),
        ("I agree.", "I agree."),
        ("I would pay ten dollars a month for it.", "I would pay ten dollars a month for it."),
        ('"Cheap" is not the word.', '"Cheap" is not the word.'),
        ('Ana: "I like it," she says. "It saves time."', "I like it. It saves time."),
        ("As an AI researcher I like it.", "As an AI researcher I like it."),
    ],
)
def test_speech_is_freed_of_its_frame(reply, words):
    assert (
        read_speech(reply, "Ana", ["Ben"], [Said(speaker="Ben", text="I agree."), ASKED]) == words
    )


def test_goals_are_shared_thoughts_are_private_and_all_is_remembered():
    ana, ben = Actor(Person(name="Ana")), Actor(Person(name="李"))

    async def scene(scope):
        room = Conversation(scope, [ana, ben], goal="Pick a lunch")
        thought = await ana.think(scope / "alone", "What do you fancy?")
        await room.step()
        return thought, room

    (thought, room), (_, by_ana, by_ben) = converse(varied, scene)
    assert room.time == 2
    assert "Pick a lunch" in by_ana.text
    assert "Pick a lunch" in by_ben.text
    assert thought in by_ana.text
    assert thought not in by_ben.text
    assert room.transcript[0].text in by_ben.text
    assert [e.kind for e in ana.episodes] == ["goal", "cue", "thought", "cue", "said", "heard"]
    assert len(Path("out/transcript.jsonl").read_text("utf-8").splitlines()) == 2


def test_a_goal_outlives_condensing():
    async def scene(scope):
        room = Conversation(scope, [Actor(Person(name=n)) for n in "AB"], goal="Pick a lunch")
        for _ in range(20):
            await room.step()

    _, requests = converse(varied, scene, window=900)
    assert "Earlier, in short" in requests[-1].text
    assert requests[-1].text.count("Pick a lunch") == 1


@settings(max_examples=25)
@given(window=st.integers(520, 2500), people=st.integers(1, 5), rounds=st.integers(1, 12))
def test_prompts_fit_a_known_window_and_alternate(window, people, rounds):
    results, requests = run(discussion(people, rounds), tempfile.mkdtemp(dir="."), window=window)
    assert results.complete
    assert results.summary["missing"] == 0
    for request in requests:
        assert estimate_tokens(request.messages) + request.max_tokens <= window
        turns = ["user", "assistant"] * len(request.messages)
        assert [m.role for m in request.messages] == ["system", *turns[: len(request.messages) - 1]]
        assert request.messages[-1].role == "user"


@pytest.mark.parametrize("says_how_large", [True, False])
def test_an_unknown_window_is_learned_from_a_refusal_and_replayed(serve, says_how_large):
    def vague(body):
        too_long = sum(len(message["content"]) for message in body["messages"]) > 4000
        return refusal(400, "The context window was exceeded") if too_long else None

    server = serve(context_limit=1000) if says_how_large else serve(intercept=vague)
    study = discussion(4, rounds=15)
    results = run_on(server, study, "out")
    assert results.complete
    assert results.summary["missing"] == 0
    assert results.summary["themes"]
    assert 0 < results.spent.calls - results.summary["usage"]["calls"] < 30

    # Cut short at every few calls, it takes the same course and pays for nothing twice.
    calls = 0
    while not (piece := run_on(server, study, "pieces", max_calls=17)).complete:
        calls += piece.spent.calls
    assert calls + piece.spent.calls == results.spent.calls
    assert Path("pieces/transcript.jsonl").read_bytes() == Path("out/transcript.jsonl").read_bytes()


def test_a_prompt_that_cannot_fit_waits_for_a_larger_window(serve):
    study = survey(1, [{**WHY, "text": "Why? " * 400}])
    assert "does not fit" in run_on(serve(context_limit=300), study, "out").summary["problem"]
    assert run_on(serve(), study, "out").complete
    assert json.loads(Path("out/results.json").read_bytes())["missing"] == 0
