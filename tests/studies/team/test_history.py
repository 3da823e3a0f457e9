"""A chat with a person keeps what was said, and answers all that they say."""

import pytest

import townhall
from tests.teams.support import calls, cast, lines, numbered, play, speakers, who
from townhall import Assistant, Call, UserProxy

pytestmark = pytest.mark.usefixtures("no_charts")


def texts(out="out"):
    return [line["text"] for line in lines(out, "agent")]


def chat(role, script=numbered, task="Do it.", options=None, **settings):
    agents = [Assistant(role=role, **settings), UserProxy()]
    return play(script, options=options, agents=agents, task=task)


@pytest.mark.parametrize("own_model", [False, True])
def test_an_edited_role_applies_from_the_next_message(own_model):
    settings = {"model": townhall.ScriptedModel(numbered, name="own")} if own_model else {}
    chat("Old", **settings)[0].answer("First")
    chat("Old", **settings)[0].answer("Second")
    chat("New", **settings)[0].answer("Third")
    chat("Old", **settings)[0].answer("exit")
    assert chat("Old", **settings)[0].complete
    assert texts() == [
        *("Old makes point 1", "First", "Old makes point 2", "Second"),
        *("New makes point 3", "Third", "Old makes point 4", "exit"),
    ]


def test_the_new_role_is_asked_once_and_hears_the_history():
    chat("Old")[0].answer("First")
    _, (request,) = chat("New")
    heard = [message.text for message in request.messages]
    assert heard == ["New", "Do it.", "Old makes point 1", "User: First"]
    assert chat("New")[1] == []


def test_a_question_can_be_answered_after_the_edit():
    (before,) = chat("Old")[0].waiting
    assert chat("New")[0].waiting == [before]


def test_what_tools_did_stays_done_and_known():
    paid = []

    def refund() -> str:
        paid.append(1)
        return "Receipt 77."

    def script(request):
        is_due = who(request) == "Old" and len(request.messages) == 2
        return Call("refund") if is_due else numbered(request)

    chat("Old", script, tools=[refund])[0].answer("Thanks")
    _, (request,) = chat("New", script, tools=[refund])
    assert "Receipt 77." in request.text
    assert calls() == [("ok", "Receipt 77.")]
    assert paid == [1]


def test_the_history_outlasts_a_new_strategy_and_a_new_model():
    chat("Old")[0].answer("First")
    chat("Old", strategy="chain_of_thought")[0].answer("Second")
    before = texts()
    team = townhall.Team(agents=[Assistant(role="Old"), UserProxy()], task="Do it.")
    model = townhall.ScriptedModel(lambda request: "Another voice.", name="other")
    townhall.run(team, model=model, out="out", quiet=True)
    assert before[:2] == ["Old makes point 1", "First"]
    assert texts() == [*before, "Second", "Another voice."]


def test_a_person_who_is_consulted_or_in_an_inner_team_keeps_their_answer():
    def script(request):
        if request.messages[-1].results:
            return f"{who(request)} heard {request.messages[-1].results[0]}"
        return Call("ask_User", {"question": f"{who(request)} asks"})

    def inner(role):
        return [townhall.Team(agents=[Assistant(role=role, consults=[UserProxy()])])]

    play(script, agents=inner("Old"))[0].answer("Blue")
    answer = play(script, agents=inner("New"))[0].ended.answer
    assert answer.startswith("New heard")
    assert answer.endswith("Blue")


def test_another_task_or_an_edit_after_the_end_begins_again():
    chat("Old")[0].answer("First")
    chat("New", task="Something else.")[0].answer("exit")
    assert texts() == ["New makes point 1"]
    assert chat("New", task="Something else.")[0].complete
    chat("Newer", task="Something else.")
    assert texts() == ["Newer makes point 1"]


def test_a_fork_of_an_edited_chat_shares_its_past_and_not_its_future():
    chat("Old")[0].answer("First")
    chat("Old")[0].answer("Second")
    chat("New")
    options = {"model": townhall.ScriptedModel(numbered), "quiet": True}
    townhall.fork("out", 3, say="Other", out="fork", **options)
    assert texts("fork") == ["Old makes point 1", "Other", "New makes point 2"]


def test_a_persons_turns_do_not_count_towards_the_limit():
    replies = iter(f"Reply {number}" for number in range(99))
    options = {"on_question": lambda question: next(replies)}
    results, _ = play(options=options, agents=[*cast("A"), UserProxy()])
    assert speakers() == ["A", "User"] * 9 + ["A"]
    assert results.ended.reason == "limit"


def test_a_person_who_repeats_themselves_is_answered():
    options = {"on_question": lambda question: "Go on."}
    play(options=options, agents=[*cast("A"), UserProxy()], max_repeats=1, max_turns=4)
    assert speakers() == ["A", "User"] * 3 + ["A"]


def test_people_who_only_talk_to_each_other_still_reach_the_limit():
    people, options = [UserProxy(name="Ana"), UserProxy(name="Bo")], {"on_question": lambda _: "Hi"}
    assert play(options=options, agents=people, max_repeats=0)[0].ended.reason == "limit"
