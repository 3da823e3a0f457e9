"""A chat that waits for its person goes on after a deletion, and nothing is done twice."""

import re

import pytest

import townhall

pytestmark = pytest.mark.usefixtures("no_charts")


class Chat:
    def __init__(self, script):
        self.payments = []
        self.model = townhall.ScriptedModel(script)
        self.others = []

    def run(self, role="You help."):
        def refund(account: str) -> str:
            """Pay a refund."""
            self.payments.append(account)
            return "Refund paid."

        memory = {"consolidate_every": 0}
        clerk = townhall.Assistant(name="Clerk", role=role, memory=memory, tools=[refund])
        agents = [clerk, *self.others, townhall.UserProxy(name="Ana")]
        team = townhall.Team(agents=agents, task="Hello", max_turns=20)
        return townhall.run(team, model=self.model, out="out", quiet=True)

    def say(self, *messages):
        results = self.run()
        for message in messages:
            results.answer(message)
            results = self.run()


def delete(words):
    memories = townhall.Memories("out")
    memories.delete(*[row["id"] for row in memories.list() if words in row["text"]])


def lines():
    return list(townhall.Results("out").transcript()["text"])


def asks_for_a_password(request):
    if "Ana:" not in request.text:
        return "What is your password?"
    if "money back" in request.text and "Refund paid" not in request.text:
        return townhall.Call("refund", {"account": "main"})
    return f"Reply {request.seed}."


@pytest.mark.parametrize("role", ["You help.", "You help gladly."])
def test_the_chat_outlives_the_deletion_of_a_question(role):
    chat = Chat(asks_for_a_password)
    chat.say("My password is sunflower.", "I want my money back.", "And my kettle?")
    delete("sunflower")
    before = lines()
    townhall.Results("out").answer("A new message.")
    chat.run(role)
    assert lines()[:-1] == [*before, "A new message."]
    assert chat.payments == ["main"]


def test_an_answer_to_a_redacted_question_is_heard_once():
    chat = Chat(
        lambda request: (
            f"Is it 52998224725, {request.seed}?"
            if "529" in request.text
            else f"Hi {request.seed}."
        )
    )
    chat.say("My number is 529.982.247-25.")
    delete("My number")
    townhall.Results("out").answer("That is right.")
    chat.run()
    chat.say("Thank you very much.")
    chat.run()
    assert lines().count("That is right.") == 1
    assert lines()[-2] == "Thank you very much."


def test_a_call_keeps_its_result_when_its_arguments_are_deleted():
    def script(request):
        account = re.search(r"\w+@[\w.]+\w", request.text)
        if account and "Refund paid" not in request.text:
            return townhall.Call("refund", {"account": account[0]})
        return f"Reply {request.seed}."

    chat = Chat(script)
    chat.say("My account is ana@mail.example.com.", "And my kettle?")
    delete("My account")
    chat.run()
    assert "Refund paid." in lines()
    assert chat.payments == ["ana@mail.example.com"]


def test_a_function_agent_is_not_called_again():
    calls = []

    def audit(messages):
        calls.append(len(messages))
        return f"Logged {len(calls)}."

    chat = Chat(asks_for_a_password)
    chat.others = [audit]
    chat.say("My password is sunflower.", "And my kettle?")
    delete("sunflower")
    before = list(calls)
    chat.run()
    assert calls == before


def test_a_person_who_was_consulted_about_deleted_words_stays_heard():
    def script(request):
        if "529" in request.text and request.tools and "Go ahead" not in request.text:
            offer = request.tools[0]
            (parameter,) = offer.parameters["properties"]
            return townhall.Call(offer.name, {parameter: "May I look up 52998224725?"})
        return f"Reply {request.seed}."

    def run():
        memory, boss = {"consolidate_every": 0}, townhall.UserProxy(name="Boss")
        clerk = townhall.Assistant(name="Clerk", memory=memory, consults=[boss])
        team = townhall.Team(agents=[clerk, townhall.UserProxy(name="Ana")], task="Hello")
        return townhall.run(team, model=townhall.ScriptedModel(script), out="out", quiet=True)

    run().answer("My number is 529.982.247-25.")
    run().answer("Go ahead.")
    run()
    delete("My number")
    before = lines()
    run()
    assert "Go ahead." in before
    assert lines() == before
