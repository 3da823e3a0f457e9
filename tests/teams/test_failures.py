"""A failure is never taken for a result, and stopping a run does not cut a call in half."""

import asyncio
import contextlib
import contextvars
import json
import signal
import socket
import sys
import urllib.error
from pathlib import Path

import aiohttp
import pytest
import requests
from aiohttp import web

import townhall
from tests.support import refusal
from tests.teams.support import calling, calls, cast, play, using
from townhall import Assistant, Call, ModelError
from townhall.journal.inbox import ask_to_stop

pytestmark = pytest.mark.usefixtures("no_charts")


def http_error(status):
    return urllib.error.HTTPError("http://shop.test", status, "", {}, None)


def wrapped(cause):
    error = RuntimeError("The shop failed.")
    error.__cause__ = cause
    return error


def failing_once(error):
    errors = iter([error])

    def price() -> str:
        if raised := next(errors, None):
            raise raised
        return "3"

    return price


@pytest.mark.parametrize(
    "error",
    [
        ConnectionError("down"),
        requests.ConnectionError("down"),
        aiohttp.ClientConnectionError("down"),
        urllib.error.URLError(socket.gaierror("down")),
        http_error(503),
        wrapped(ConnectionRefusedError()),
        ExceptionGroup("several", [ConnectionError()]),
    ],
    ids=lambda error: type(error).__name__,
)
def test_an_outage_stops_the_task_and_the_next_run_tries_again(error):
    price = failing_once(error)
    results, _ = using([price], Call("price"))
    assert not results.complete
    assert type(error).__name__ in results.summary["problem"]
    assert using([price], Call("price"))[0].complete
    assert calls() == [("ok", "3")]


@pytest.mark.parametrize("error", [TimeoutError(), requests.ReadTimeout(), ConnectionResetError()])
@pytest.mark.parametrize(("kind", "asks"), [(None, True), ("pure", False)])
def test_a_call_whose_answer_was_lost_is_asked_about_unless_it_is_pure(error, kind, asks):
    tools = [townhall.tool(failing_once(error), kind=kind)]
    assert not using(tools, Call("price"))[0].complete
    assert bool(using(tools, Call("price"))[0].waiting) == asks


@pytest.mark.parametrize("error", [KeyError("tea"), FileNotFoundError("tea"), http_error(404)])
def test_an_error_in_the_call_itself_is_told_to_the_agent(error):
    assert using([failing_once(error)], Call("price"))[0].complete
    assert calls()[0][0] == "failed"


def test_a_service_that_comes_back_repeats_no_finished_call():
    class Shop:
        def __init__(self):
            self.is_up, self.sold = False, []

        def buy(self, item: str) -> None:
            if item == "cups" and not self.is_up:
                raise ConnectionError
            self.sold.append(item)

    shop, steps = Shop(), [Call("buy", {"item": item}) for item in ("tea", "cups")]
    using([shop.buy], *steps)
    shop.is_up = True
    assert using([shop.buy], *steps)[0].complete
    assert shop.sold == ["tea", "cups"]


@pytest.mark.parametrize("place", ["agents", "until", "score"])
def test_any_other_function_that_raises_is_called_again(place):
    price = failing_once(ConnectionError("down"))
    settings = {"agents": cast("A"), place: lambda *given: bool(price())}
    assert "ConnectionError: down" in play(**settings)[0].summary["problem"]
    assert play(**settings)[0].complete


RESULT = {"result": {"total": "number"}}


@pytest.mark.parametrize(
    "settings",
    [
        {"agents": cast("A", **RESULT)},
        {"agents": [*cast("A", handoffs="B"), *cast("B", **RESULT)]},
        {"agents": cast("A", "B", **RESULT), "pattern": "parallel"},
        {"agents": [townhall.Team(agents=cast("A", **RESULT))]},
    ],
)
def test_a_team_that_gives_no_result_has_failed(settings):
    ended = play(lambda request: "I would rather not.", **settings)[0].ended
    assert ended.reason == "failed"
    assert "No result was given." in ended.detail


async def events_of(team, **options):
    return [event async for event in townhall.stream(team, out="out", **options)]


def test_a_stream_raises_if_an_agent_does():
    team = townhall.Team(agents=[lambda messages: 1 / 0], task="Divide.")
    with pytest.raises(ModelError, match="ZeroDivisionError"):
        asyncio.run(events_of(team, model=townhall.ScriptedModel(str)))


def test_a_stream_raises_if_the_server_refuses_or_a_limit_is_reached(serve):
    team = townhall.Team(agents=cast("A", "B"), task="Talk.")
    server = serve(intercept=lambda body: refusal(400, "Not this."))
    with pytest.raises(townhall.TownhallError, match="Not this"):
        asyncio.run(events_of(team, model="m", base_url=server.url))
    with pytest.raises(ModelError, match="incomplete"):
        asyncio.run(events_of(team, model="m", base_url=serve().url, max_calls=1))


def test_a_stream_that_only_waits_for_a_person_ends_with_the_question():
    team = townhall.Team(agents=[townhall.UserProxy()], task="Speak.")
    events = asyncio.run(events_of(team, model=townhall.ScriptedModel(str)))
    assert isinstance(events[-1], townhall.Waiting)


@pytest.mark.parametrize("way", ["close", "cancel", "abandon", "ctrl-c"])
def test_stopping_lets_an_approved_call_finish(way):
    if way == "ctrl-c" and sys.platform == "win32":
        pytest.skip("needs POSIX signals")
    steps, started = [], asyncio.Event()

    @townhall.tool(kind="external")
    async def transfer() -> None:
        steps.append("debited")
        started.set()
        await asyncio.sleep(0.3)
        steps.append("credited")

    team = townhall.Team(agents=[Assistant(tools=[transfer])], task="Pay.")
    options = {"model": townhall.ScriptedModel(calling(Call("transfer"))), "out": "out"}

    async def main():
        events = townhall.stream(team, on_question=lambda question: True, **options)

        async def follow():
            async for event in events:
                if way == "close" and isinstance(event, townhall.Waiting):
                    return

        following = asyncio.create_task(follow())
        await started.wait()
        if way == "close":
            await events.aclose()
        elif way == "cancel":
            while following.cancel():  # noqa: ASYNC110 - As anyio does, until the task has ended.
                await asyncio.sleep(0.01)
        elif way == "ctrl-c":
            signal.raise_signal(signal.SIGINT)
            await following

    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(main())
    assert townhall.run(team, quiet=True, **options).complete
    assert steps == ["debited", "credited"]


def test_the_viewers_stop_lets_a_call_finish():
    async def transfer() -> str:
        ask_to_stop(Path("out"))
        await asyncio.sleep(0.6)
        return "Credited."

    assert not using([transfer], Call("transfer"))[0].complete
    assert calls() == [("ok", "Credited.")]


def test_a_web_service_that_hangs_up_is_tried_again(site):
    def hang_up(request):
        request.transport.close()
        return web.Response()

    routes = {"/price": hang_up}
    operation = {"get": {"operationId": "price", "responses": {}}}
    Path("shop.json").write_text(json.dumps({"openapi": "3.0.0", "paths": {"/price": operation}}))
    tools = [{"openapi": "shop.json", "url": site(routes).url}]
    assert not using(tools, Call("price"))[0].complete
    routes["/price"] = lambda request: web.Response(text="3")
    using(tools, Call("price"))
    assert calls() == [("ok", "3")]


USER = contextvars.ContextVar("user", default="nobody")


@pytest.mark.parametrize("in_loop", [False, True])
def test_sync_functions_see_the_callers_context(in_loop):
    def whoami() -> str:
        return USER.get()

    def speak():
        USER.set("alice")
        agents = [Assistant(tools=[whoami]), lambda messages: f"{messages[-1].text} {USER.get()}"]
        return play(calling(Call("whoami")), agents=agents, pattern="sequence")[0].ended.answer

    async def speak_in_loop():
        return speak()

    answer = asyncio.run(speak_in_loop()) if in_loop else contextvars.copy_context().run(speak)
    assert answer.endswith("alice alice")
