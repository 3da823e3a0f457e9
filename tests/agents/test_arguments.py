"""An argument of a natural but wrong type is understood or refused, and never ignored."""

import asyncio
import inspect

import pytest

import townhall
from tests.support import varied
from townhall import Actor, Conversation, InputError, Person, Said, Say


def play(scene):
    """Call `scene(scope, room, ana)`. Give the room, and the prompts that were sent."""
    model = townhall.ScriptedModel(varied)

    async def main():
        async with townhall.convene(model=model, out="out", quiet=True) as scope:
            ana, ben = Actor(Person(name="Ana")), Actor(Person(name="Ben"))
            room = Conversation(scope, iter([ana, ben]))
            if inspect.isawaitable(result := scene(scope, room, ana)):
                await result
            return room

    return asyncio.run(main()), [request.text for request in model.requests]


def test_an_actor_hears_a_plain_string():
    async def scene(scope, room, ana):
        ana.listen("The canteen is closed.")
        await ana.act(scope)

    _, (prompt,) = play(scene)
    assert "The canteen is closed." in prompt


def test_an_agent_serves_for_its_name():
    room, _ = play(lambda scope, room, ana: room.broadcast("Hi.", speaker=ana, to=room.agents[1]))
    assert [(said.speaker, said.to) for said in room.transcript] == [("Ana", "Ben")]


def test_names_serve_for_an_order_and_a_string_for_a_cue():
    room, prompts = play(lambda scope, room, ana: room.step(order=["Ben", "Ana"], cue="Be brief."))
    assert [said.speaker for said in room.transcript] == ["Ben", "Ana"]
    assert ["Be brief." in prompt for prompt in prompts] == [True, True]


LINE = Said(speaker="Ben", text="Hi.")


@pytest.mark.parametrize(
    ("parameter", "scene"),
    [
        ("event", lambda scope, room, ana: ana.listen({"role": "user", "content": "Hi."})),
        ("event", lambda scope, room, ana: ana.listen([LINE])),
        ("event", lambda scope, room, ana: ana.listen(None)),
        ("speaker", lambda scope, room, ana: ana.listen(Said(speaker=ana, text="Hi."))),
        ("goal", lambda scope, room, ana: ana.adopt(["Eat", "Save"])),
        ("scope", lambda scope, room, ana: ana.act("What now?")),
        ("cue", lambda scope, room, ana: ana.act(scope, LINE)),
        ("cue", lambda scope, room, ana: ana.think(scope, ["Why?"])),
        ("options", lambda scope, room, ana: ana.choose(scope, "Tea?", "Yes, No")),
        ("options", lambda scope, room, ana: ana.choose(scope, "Tea?", {"a": "Yes", "b": "No"})),
        ("options", lambda scope, room, ana: ana.choose(scope, "Tea?", {"Yes", "No"})),
        ("options", lambda scope, room, ana: ana.choose(scope, "Tea?", [])),
        ("person", lambda scope, room, ana: Actor({"name": "Cy"})),
        ("brief", lambda scope, room, ana: Actor(ana.person, {"memory": True})),
        ("agents", lambda scope, room, ana: Conversation(scope, ana)),
        ("agents", lambda scope, room, ana: Conversation(scope, [ana.person])),
        ("agents", lambda scope, room, ana: Conversation(scope, [townhall.Assistant()])),
        ("goal", lambda scope, room, ana: Conversation(scope, [ana], goal=["Eat"])),
        ("text", lambda scope, room, ana: room.broadcast(LINE)),
        ("role", lambda scope, room, ana: room.broadcast("Hi.", role="user")),
        ("to", lambda scope, room, ana: room.broadcast("Hi.", to=["Ana", "Ben"])),
        ("aside", lambda scope, room, ana: room.turn(ana, aside="Ben")),
        ("order", lambda scope, room, ana: room.step(order="Ana")),
        ("cue", lambda scope, room, ana: room.step(cue={"Ana": "Be brief."})),
        ("options", lambda scope, room, ana: Say("Your move.", options="e4")),
        ("result", lambda scope, room, ana: Say("Done.", result=[1, 2])),
        ("final", lambda scope, room, ana: Say("Done.", final="no")),
    ],
)
def test_any_other_type_is_refused_by_the_parameters_name(parameter, scene):
    with pytest.raises(InputError, match=f"`{parameter}`"):
        play(scene)
