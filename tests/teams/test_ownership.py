"""Words, approvals and payments stay with the customer whose they are, and are not repeated."""

import asyncio
import contextvars
import datetime
import functools
import io
import ipaddress
import sqlite3
import threading
import weakref
from dataclasses import dataclass
from pathlib import Path

import pytest
import requests
from hypothesis import given
from hypothesis import strategies as st

import townhall
from tests.teams.support import calling, calls, lines, play, using
from townhall import Assistant, Call, UserProxy
from townhall.core.bound_data import bound_values
from townhall.studies.team.ownership import assign_keys
from townhall.studies.team.tasks import read_tasks

pytestmark = pytest.mark.usefixtures("no_charts")
REFUND = Call("refund", {"amount": 50})
CUSTOMER = contextvars.ContextVar("customer")
PAID = []


@pytest.fixture(autouse=True)
def nothing_paid():
    PAID.clear()


def refund(amount: int) -> str:
    PAID.append(amount)
    return "Paid."


def tickets(*ids):
    return [{"id": name, "question": "Hello"} for name in ids]


@pytest.mark.parametrize(
    ("queue", "owners"), [(["bruno"], []), (["bruno", "ana"], ["ana"]), (["cy", "ana"], ["ana"])]
)
def test_a_customers_words_follow_their_id(queue, owners):
    def chat(*ids):
        return play(lambda _: "Who?", agents=[Assistant(), UserProxy()], tasks=tickets(*ids))[0]

    results = chat("ana", "bruno")
    results.answer("I am Ana.", to=results.waiting[0])
    chat("ana", "bruno")
    chat(*queue)
    said = [line for line in lines() if line["text"] == "I am Ana."]
    assert [line["task"] for line in said] == owners


def test_one_customers_approval_is_not_anothers():
    def desk(*ids):
        agent = Assistant(tools=[townhall.tool(refund, kind="external")])
        return play(calling(REFUND), agents=[agent], tasks=tickets(*ids))[0]

    results = desk("ana", "bruno")
    anas, brunos = results.waiting
    results.approve(anas)
    desk("ana", "bruno")
    assert [question.id for question in desk("bruno").waiting] == [brunos.id]
    assert PAID == [50]


class Records(dict):
    stored = dict.get

    async def store(self, key, path, result):
        self[key] = result


@given(st.lists(st.lists(st.sampled_from("abcde"), unique=True, min_size=1), max_size=5))
def test_an_id_keeps_one_key_of_its_own_however_the_queue_changes(queues):
    records, pairs = Records(), set()
    for queue in queues:
        tasks = asyncio.run(assign_keys(records, [UserProxy()], read_tasks(tickets(*queue), "")))
        pairs |= {(task.id, task.key) for task in tasks}
    assert len(pairs) == len({name for name, _ in pairs}) == len({key for _, key in pairs})


@dataclass
class Account:
    id: int
    balance: int


def refund_to(account, amount: int) -> str:
    return refund(amount)


def reloaded():
    account = Account(7, 100 - sum(PAID))
    return townhall.tool(functools.partial(refund_to, account), name="refund")


def test_a_reloaded_customer_is_not_paid_again_unasked():
    using([reloaded()], REFUND)
    results, _ = using([reloaded()], REFUND)
    assert [question.repeats for question in results.waiting] == [True]
    assert PAID == [50]


@pytest.mark.parametrize(("answer", "kept"), [("same person", 2), ("another person", 0)])
def test_a_chat_with_a_reloaded_customer_asks_whose_it_is(answer, kept):
    def script(request):
        is_due = request.messages[-1].text.endswith("Refund me.")
        return REFUND if is_due else f"Reply {len(request.messages)}."

    def chat():
        return play(script, agents=[Assistant(tools=[reloaded()]), UserProxy()])[0]

    chat().answer("Refund me.")
    chat().answer("And my other order?")
    chat().answer(answer)
    chat()
    results = chat()
    said = [line for line in lines() if line["text"] in ("Refund me.", "And my other order?")]
    assert len(said) == kept
    assert [question.who for question in results.waiting] == ["User"]
    assert PAID == [50]


def show(value) -> str:
    PAID.append(None)
    return "Shown."


def session(number):
    client = requests.Session()
    client.headers["Authorization"] = str(number)
    return client


HELD = [Account(1, 0), Account(2, 0)]
VALUES = {
    "database": lambda number: sqlite3.connect(f"{number}.db"),
    "file": lambda number: Path(f"{number}.txt").open("w"),  # noqa: SIM115 - See `fingerprint`.
    "buffer": lambda number: io.StringIO(str(number)),
    "class": lambda number: type("Settings", (), {"user": number}),
    "class attribute": lambda number: type("Settings", (), {"user": number})(),
    "weak reference": lambda number: weakref.ref(HELD[number - 1]),
    "datetime": lambda number: datetime.datetime(2020, number, 1),
    "timedelta": datetime.timedelta,
    "address": ipaddress.ip_address,
    "range": range,
    "client": session,
}


def fingerprint(value):
    values = ascii(list(bound_values(functools.partial(show, value))))
    if isinstance(value, sqlite3.Connection | io.IOBase):
        value.close()
    return values


@pytest.mark.parametrize("make", VALUES.values(), ids=VALUES)
def test_values_are_told_apart_and_known_again(make):
    assert fingerprint(make(1)) != fingerprint(make(2))
    assert fingerprint(make(1)) == fingerprint(make(1))


@pytest.mark.parametrize("make", [threading.Lock, datetime.datetime.now])
def test_locks_and_readings_of_the_clock_do_not_make_data_differ(make):
    assert fingerprint(make()) == fingerprint(make())


def test_what_cannot_be_read_is_the_same_only_as_itself():
    first, second = ((letter for letter in name) for name in ("alice", "bob"))
    for value in (first, first, second):
        using([townhall.tool(functools.partial(show, value), kind="pure")], Call("show"))
    assert len(PAID) == 2


def current_customer():
    return CUSTOMER.get()


def test_a_customer_in_a_context_variable_gets_their_own_result():
    @townhall.tool(kind="pure")
    def whoami() -> str:
        return f"Customer {current_customer()}"

    def serve(number):
        CUSTOMER.set(number)
        return using([whoami], Call("whoami"))[0].ended.answer

    for number in (1, 2):
        assert contextvars.copy_context().run(serve, number).endswith(f"Customer {number}")


@pytest.mark.parametrize(("error", "asks"), [(KeyError, True), (townhall.ToolError, False)])
def test_a_retry_of_a_call_that_raised_is_asked_about_in_every_run(error, asks):
    def pay(amount: int) -> str:
        refund(amount)
        raise error("id")

    for _ in range(2):
        results, _ = using([pay], *[Call("pay", {"amount": 5})] * 2)
        assert bool(results.waiting) == asks
    assert len(PAID) == (1 if asks else 2)


def test_the_same_call_twice_in_one_reply_is_asked_about():
    results, _ = using([refund], [REFUND, REFUND])
    assert [question.repeats for question in results.waiting] == [True]
    assert PAID == [50]


def test_a_function_under_a_new_name_is_asked_about():
    using([townhall.tool(refund, name="repay")], Call("repay", {"amount": 50}))
    results, _ = using([townhall.tool(refund, name="credit")], Call("credit", {"amount": 50}))
    assert [question.repeats for question in results.waiting] == [True]


async def await_cancelled(messages=None) -> str:
    task = asyncio.create_task(asyncio.sleep(9))
    task.cancel()
    return await task


@pytest.mark.parametrize("agent", [Assistant(tools=[await_cancelled]), await_cancelled])
def test_a_stray_cancellation_leaves_the_run_incomplete(agent):
    results, _ = play(calling(Call("await_cancelled")), agents=[agent])
    assert not results.complete
    assert "CancelledError" in results.summary["problem"]


def paying_in(default):
    def refund(amount: int, currency: str = default) -> str:
        PAID.append(currency)
        return "Paid."

    return [townhall.tool(refund, kind="external")]


def test_an_approval_shows_and_covers_the_default_arguments():
    results, _ = using(paying_in("BRL"), REFUND)
    assert 'currency="BRL"' in results.waiting[0].text
    results.approve(results.waiting[0])
    results, _ = using(paying_in("USD"), REFUND)
    assert 'currency="USD"' in results.waiting[0].text
    assert PAID == []


def test_erasing_a_calls_arguments_keeps_its_result():
    def pay(key: str) -> str:
        PAID.append(key)
        return "Paid."

    def script(request):
        if request.options or request.schema:
            return request.options[0] if request.options else "{}"
        if request.tools and "ana@example.com" in request.text and "Paid." not in request.text:
            return Call("pay", {"key": "ana@example.com"})
        return f"Reply {len(request.messages)}."

    def chat():
        return play(script, agents=[Assistant(memory=True, tools=[pay]), UserProxy()])[0]

    chat().answer("My key is ana@example.com.")
    chat().answer("When does the kettle come?")
    chat()
    memories = townhall.Memories("out")
    memories.delete(*[memory["id"] for memory in memories.list() if "My key" in memory["text"]])
    chat()
    assert calls() == [("ok", "Paid.")]
    assert len(PAID) == 1
