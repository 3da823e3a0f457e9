"""A user's function is not repeated unasked, and its results go to nobody else."""

import asyncio
import functools
import sqlite3
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace

import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, SecretStr

import townhall
from tests.teams.support import calling, calls, play, using
from townhall import Assistant, Call, Function
from townhall.core.bound_data import bound_values

pytestmark = pytest.mark.usefixtures("no_charts")
REFUND, LOOK = Call("refund", {"order": "A"}), Call("look_up")


def look_up() -> str:
    return "A kettle."


class Bank:
    def __init__(self):
        self.paid, self.count = [], 0

    def refund(self, order: str) -> str:
        self.paid.append(order)
        self.count += 1
        return "Refunded."


def with_role(role, tools, *steps, **settings):
    return play(calling(*steps), agents=[Assistant(role=role, tools=tools, **settings)])[0]


@pytest.mark.parametrize("wrap", [lambda function: function, townhall.tool(timeout=5)])
def test_an_edited_role_does_not_pay_twice(wrap):
    bank = Bank()
    tools = [look_up, wrap(bank.refund)]
    assert with_role("Refund.", tools, REFUND).complete
    results = with_role("Look first.", tools, LOOK, REFUND)
    (question,) = results.waiting
    assert question.repeats
    assert "kind: pure" in question.text
    results.refuse(question)
    assert with_role("Look first.", tools, LOOK, REFUND).complete
    assert bank.paid == ["A"]


def test_each_of_several_parallel_calls_is_remembered():
    bank, second = Bank(), Call("refund", {"order": "B"})
    with_role("Refund.", [look_up, bank.refund], [REFUND, second])
    with_role("Again.", [look_up, bank.refund], [LOOK, second], REFUND)
    assert sorted(bank.paid) == ["A", "B"]


def test_a_pure_function_is_repeated_unasked():
    tools = [look_up, townhall.tool(Bank().refund, kind="pure")]
    with_role("Refund.", tools, REFUND)
    assert with_role("Look first.", tools, LOOK, REFUND).complete


def test_a_fork_does_not_pay_again_what_its_parent_paid():
    bank = Bank()
    team = townhall.Team(agents=[Assistant(tools=[look_up, bank.refund])], task="Refund.")

    def script(request):
        return calling(*([LOOK, REFUND] if "Look" in request.text else [REFUND]))(request)

    options = {"model": townhall.ScriptedModel(script), "quiet": True}
    townhall.run(team, out="out", **options)
    fork = townhall.fork("out", 1, say="Look first.", study=team, out="fork", **options)
    assert [question.tool for question in fork.waiting] == ["refund"]
    assert bank.paid == ["A"]


@pytest.mark.parametrize("strategy", ["self_consistency", "critique"])
def test_a_strategy_that_replies_several_times_pays_once(strategy):
    bank = Bank()

    def script(request):
        if request.options:
            return next(option for option in request.options if "no " not in option.lower())
        is_due = request.tools and request.may_call and not request.messages[-1].results
        return REFUND if is_due else "Answer: 1"

    play(script, agents=[Assistant(tools=[bank.refund], strategy=strategy)])
    assert len(calls()) > 1
    assert bank.paid == ["A"]


def test_no_baseline_pays_a_second_time():
    bank = Bank()
    agent = Assistant(tools=[bank.refund], strategy="react")
    play(calling(REFUND), agents=[agent], tasks=[{"question": "?", "answer": 1}], score="exact")
    assert bank.paid == ["A"]


@dataclass
class Deps:
    user: str
    seen: list = field(default_factory=list)


class Login(BaseModel):
    token: SecretStr


class Slotted:
    __slots__ = ("_user",)

    def __init__(self, user):
        self._user = user

    def address(self) -> str:
        return self._user


class Address:
    def __init__(self, user):
        self.deps, self.__name__ = SimpleNamespace(user=user), "address"

    def __call__(self) -> str:
        return self.deps.user


def reading(data, read):
    def address() -> str:
        return read(data)

    return address


def address(deps) -> str:
    deps.seen.append("address")
    return deps.user


BINDINGS = {
    "partial": lambda user: functools.partial(address, Deps(user)),
    "keyword": lambda user: functools.partial(address, deps=Deps(user)),
    "text": lambda user: reading(user, str),
    "dict": lambda user: reading({"who": [user]}, lambda data: data["who"][0]),
    "keys": lambda user: reading({user: 1}, min),
    "set": lambda user: reading({user}, min),
    "secret": lambda user: reading(Login(token=user), lambda it: it.token.get_secret_value()),
    "table": lambda user: reading(pandas.DataFrame({"who": [user]}), lambda table: table.who[0]),
    "method": lambda user: Slotted(user).address,
    "object": Address,
}


@pytest.mark.parametrize("bind", BINDINGS.values(), ids=BINDINGS)
def test_bob_is_not_given_alices_result_in_her_folder(bind):
    for user in ("alice", "bob", "alice"):
        results, _ = using([townhall.tool(bind(user), kind="pure")], Call("address"))
        assert results.ended.answer.endswith(user)


def test_an_object_that_is_given_to_another_user_is_other_data():
    deps = Deps("alice")
    tools = [townhall.tool(functools.partial(address, deps), kind="pure")]
    using(tools, Call("address"))
    deps.user = "bob"
    assert using(tools, Call("address"))[0].ended.answer[-3:] == "bob"


def test_the_same_data_in_a_new_object_or_after_its_own_changes_is_replayed():
    first, fresh, reloaded = Bank(), Bank(), Bank()
    reloaded.refund("A")
    for bank in (first, first, fresh, reloaded):
        assert using([bank.refund], REFUND)[0].complete
    assert [first.paid, fresh.paid, reloaded.paid] == [["A"], [], ["A"]]


def test_other_data_in_an_unfinished_run_is_asked_about():
    using([BINDINGS["partial"]("alice")], Call("address"), max_calls=1)
    results, _ = using([BINDINGS["partial"]("bob")], Call("address"))
    assert [question.repeats for question in results.waiting] == [True]


def test_alices_approval_does_not_cover_bobs_call():
    def external(user):
        return [townhall.tool(BINDINGS["partial"](user), kind="external")]

    using(external("alice"), Call("address"), on_question=lambda _: True)
    results, _ = using(external("bob"), Call("address"))
    assert [question.repeats for question in results.waiting] == [False]


@pytest.mark.parametrize("is_nested", [False, True])
def test_a_function_agent_that_is_bound_to_other_data_is_called(is_nested):
    def greet(deps, messages):
        return deps.user

    for user in ("alice", "bob"):
        agent = Function(function=functools.partial(greet, Deps(user)))
        agents = [townhall.Team(agents=[agent])] if is_nested else [agent]
        assert play(agents=agents)[0].ended.answer == user


def test_a_scorer_with_other_data_scores_again_and_no_tool_is_called_again():
    def score(marks, answer, task):
        return marks["mark"]

    bank = Bank()
    for mark in (0, 1):
        scorer = functools.partial(score, {"mark": mark})
        results, _ = play(calling(REFUND), agents=[Assistant(tools=[bank.refund])], score=scorer)
        assert results.summary["correct"] == mark
    assert bank.paid == ["A"]


def test_an_agent_in_a_directed_conversation_keeps_users_apart():
    async def ask(user):
        model = townhall.ScriptedModel(calling(Call("address")))
        async with townhall.convene(model=model, out="out", quiet=True) as scope:
            agent = Assistant(tools=[townhall.tool(BINDINGS["partial"](user), kind="pure")]).agent()
            return await agent.act(scope, "Where do I live?")

    assert asyncio.run(ask("alice")).endswith("alice")
    assert asyncio.run(ask("bob")).endswith("bob")


@pytest.mark.parametrize("error", [ValueError, ConnectionError, townhall.ToolError])
def test_a_bound_secret_stays_out_of_the_folder(error):
    def fetch(login) -> str:
        raise error(f"Denied for {login['api_key']}")

    using([functools.partial(fetch, {"api_key": "s3cret-0123456789"})], Call("fetch"))
    written = b"".join(file.read_bytes() for file in Path("out").iterdir() if file.is_file())
    assert b"Denied for [key]" in written
    assert b"s3cret" not in written


def test_data_may_be_circular_deep_or_opaque():
    chain = circle = [sqlite3.connect(":memory:")]
    circle.append(circle)
    for _ in range(5000):
        chain = [chain]
    *_, last = bound_values(functools.partial(print, chain, "end"))
    assert last.value == "end"
    circle[0].close()


RECORDS = st.dictionaries(st.text(max_size=3), st.integers() | st.text(max_size=3), max_size=3)


@given(RECORDS, RECORDS)
def test_records_that_differ_have_different_values(one, other):
    def values(record):
        return list(bound_values(functools.partial(print, dict(sorted(record.items())))))

    assert (values(one) == values(other)) == (one == other)
