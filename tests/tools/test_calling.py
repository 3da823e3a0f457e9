import asyncio
import datetime
import functools
import json
import threading
from pathlib import Path
from typing import Literal

import jsonschema
import pytest
from pydantic import BaseModel

import townhall
from tests.support import completion, refusal, run_on
from tests.teams.support import calling, calls, play, using
from townhall import Assistant, Call, InputError
from townhall.core.model import Image, Message, Request, ToolDescription
from townhall.models.remote import wire
from townhall.models.remote.providers import ANY_SERVER, PROVIDERS
from townhall.tools.files import file_tools
from townhall.tools.sandbox import Sandbox
from townhall.tools.spec import Kit


class Stop(BaseModel):
    city: str
    on: datetime.date


def plan(stops: list[Stop], schema: Literal["fast", "cheap"] = "fast") -> dict:
    """Plan a trip.

    Args:
        stops: Where to go.
    """
    return {"weekday": stops[0].on.isoweekday(), "way": schema}


GOOD = {"stops": [{"city": "Oslo", "on": "2027-01-04"}]}


def test_a_typed_function_is_described_and_gets_typed_values():
    _, requests = using([plan], Call("plan", GOOD))
    (offer,) = requests[0].tools
    assert offer.description == "Plan a trip."
    assert offer.parameters["required"] == ["stops"]
    assert offer.parameters["properties"]["stops"]["description"] == "Where to go."
    assert calls() == [("ok", '{"weekday":1,"way":"fast"}')]


@pytest.mark.parametrize(
    ("call", "told"),
    [
        (Call("plan", {"stops": [{"city": "Oslo"}]}), "stops.0.on: Field required"),
        (Call("plan", GOOD | {"schema": "slow"}), "schema: Input should be 'fast' or 'cheap'"),
        (Call("plan", GOOD | {"more": 1}), "more: Extra inputs"),
        (Call("plan", "{broken"), "must be a JSON object"),
        (Call("plann", GOOD), "Did you mean 'plan'?"),
    ],
)
def test_the_model_is_told_what_to_correct(call, told):
    _, requests = using([plan], call, Call("plan", GOOD))
    assert told in requests[1].messages[-1].text
    assert [outcome for outcome, _ in calls()] == ["invalid", "ok"]


def test_a_function_that_cannot_be_a_tool_is_refused_at_once():
    def odd(lock: threading.Event): ...

    with pytest.raises(InputError, match="parameters of odd cannot be given as JSON"):
        Assistant(tools=[odd])
    with pytest.raises(InputError, match="needs a parameter `workspace`"):
        townhall.tool(plan, kind="workspace")
    with pytest.raises(InputError, match="two tools named plan"):
        using([plan, plan])


def test_calls_sync_and_async_run_side_by_side():
    meeting = threading.Barrier(3, timeout=20)

    def blocking(n: int) -> int:
        meeting.wait()
        return n

    async def waiting() -> str:
        await asyncio.to_thread(meeting.wait)
        return "met"

    using(
        [blocking, waiting],
        [Call("blocking", {"n": 1}), Call("waiting"), Call("blocking", {"n": 2})],
    )
    assert calls() == [("ok", "1"), ("ok", "met"), ("ok", "2")]


def test_a_time_out_an_error_and_a_flood_are_told_to_the_agent_without_any_key(monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", secret := "s3cret-0123456789")
    never = threading.Event()

    def hangs():
        never.wait()

    def raises():
        raise OSError(f"401 for ?key={secret}")

    def floods():
        return "start" + "x" * 10**6 + "end"

    tools = [townhall.tool(hangs, timeout=0.05), raises, floods]
    results, _ = using(tools, [Call("hangs"), Call("raises"), Call("floods")])
    never.set()
    hung, raised, (_, flood) = calls()
    assert hung == (
        "failed",
        "It gave no result within 0.05 seconds, but may still have taken effect.",
    )
    assert raised == ("failed", "OSError: 401 for ?key=[key]")
    assert flood[:5] == "start"
    assert flood[-3:] == "end"
    assert len(flood) < 4100
    assert results.complete
    assert secret.encode() not in Path("out/run.db").read_bytes()


def test_an_agent_that_only_calls_is_made_to_answer():
    script = lambda r: Call("plan", GOOD) if r.may_call else "Monday."  # noqa: E731
    results, requests = play(script, agents=[Assistant(tools=[plan])])
    assert results.ended.answer == "Monday."
    assert len(calls()) == 3
    assert len(requests) == 4
    script = lambda r: Call("nothing", {"n": r.seed}) if r.may_call else "No."  # noqa: E731
    play(script, "more", agents=[Assistant(tools=[plan], max_steps=4)])
    assert len(calls("more")) == 4


def test_the_same_call_goes_on_while_it_gives_something_new_unless_it_is_external():
    pages = iter(range(9))

    def turn_page() -> int:
        return next(pages)

    using([turn_page], *[Call("turn_page")] * 4)
    assert [text for _, text in calls()] == [*"0123"]
    using(
        [townhall.tool(turn_page, kind="external", approve=False, name="buy")],
        *[Call("buy")] * 4,
        out="buy",
    )
    assert calls("buy") == [("ok", "4")]


def test_what_is_bound_to_a_function_is_hidden_and_an_edit_to_it_is_noticed(monkeypatch):
    monkeypatch.setenv("SHOP_KEY", secret := "s3cret-0123456789")

    def scaled(by):
        def find(user: str, count: int, key: str = secret) -> str:
            return f"{user} {count * by} {key == secret}"

        return townhall.tool(functools.partial(find, user="Ana"), kind="pure")

    for by in (2, 3):
        _, requests = using(
            [scaled(by)], [Call("find", {"count": 1} | it) for it in ({}, {"user": "Bo"})]
        )
        assert calls()[0][1] == f"Ana {by} True"
        assert calls()[1][0] == "invalid"
        assert not any(it in str(requests[0].tools) for it in (secret, "user"))


def test_a_method_is_a_tool_and_can_ask_to_be_tried_later():
    class Shop:
        is_up = False

        @townhall.tool(timeout=5)
        def price(self, item: str) -> str:
            if not self.is_up:
                raise townhall.TryLater("The shop is down.")
            return f"{item} is 3"

    shop, call = Shop(), Call("price", {"item": "Tea"})
    assert using([shop.price], call)[0].summary["problem"].endswith("The shop is down.")
    shop.is_up = True
    assert using([shop.price], call)[0].complete
    assert calls() == [("ok", shop.price("Tea"))]


def test_a_relayed_result_is_the_reply():
    results, requests = play(
        calling(Call("plan", GOOD)), agents=[Assistant(tools=[plan], relays=True)]
    )
    assert results.ended.answer == '{"weekday":1,"way":"fast"}'
    assert len(requests) == 1


def test_a_stateful_tool_is_brought_back_to_where_it_was():
    stack = []

    @townhall.tool(kind="stateful", reset=stack.clear)
    def push(item: int) -> list:
        stack.append(item)
        return stack

    steps = [Call("push", {"item": it}) for it in (1, 2, 3)]
    assert not using([push], *steps, max_calls=2)[0].complete
    stack.append("left over")
    using([push], *steps)
    assert calls() == [("ok", "[1]"), ("ok", "[1,2]"), ("ok", "[1,2,3]")]


def test_file_tools_stay_in_the_workspace_which_starts_with_the_given_files():
    Path("data").mkdir()
    Path("data/in.txt").write_text("given")
    steps = [Call("read_file", {"path": it}) for it in ("in.txt", "../../../data/in.txt")]
    steps += [
        Call("write_file", {"path": it, "text": "é"})
        for it in ("a/b.txt", str(Path("x").resolve()))
    ]
    play(calling(steps, Call("list_files")), agents=[Assistant(tools="files")], files="data")
    assert [outcome for outcome, _ in calls()] == ["ok", "failed", "ok", "failed", "ok"]
    assert calls()[0][1] == "given"
    assert calls()[-1][1] == "a/b.txt in.txt"
    assert Path("x").exists() is False
    assert Path("out/workspace/1/a/b.txt").read_text("utf-8") == "é"


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_a_file_is_read_however_it_was_saved(encoding):
    Path("data").mkdir()
    Path("data/in.txt").write_text("Zoë’s café, £5", encoding)
    Path("data/in.png").write_bytes(bytes(range(256)))
    steps = [Call("read_file", {"path": it}) for it in ("in.txt", "in.png")]
    play(calling(steps), agents=[Assistant(tools="files")], files="data")
    assert calls() == [("ok", "Zoë’s café, £5"), ("failed", "in.png is not text.")]


def test_only_a_setting_that_shapes_a_result_has_the_call_made_again():
    made = []

    @townhall.tool(kind="pure")
    def long() -> str:
        made.append(1)
        return "x" * 500

    using([townhall.tool(long, max_output=100)], Call("long"))
    using([townhall.tool(long, max_output=100, timeout=9, price=1, default="no")], Call("long"))
    assert len(made) == 1
    using([townhall.tool(long, max_output=1000)], Call("long"))
    assert calls() == [("ok", "x" * 500)]


def test_a_tool_keeps_its_version_when_its_files_move():
    def versions(folder):
        Path(folder).mkdir()
        Path(folder, "sales.csv").write_text("item,sold\ntea,3\n")
        Path(folder, "own.py").write_text("def one() -> int:\n    return 1\n")
        tools = [{"use": "sql", "tables": f"{folder}/sales.csv"}, f"{folder}/own.py:one"]
        return [
            it.version
            for spec in Assistant(tools=tools).tools
            for it in spec.local_tools(Sandbox())
        ]

    assert versions("here") == versions("there")


def test_a_kit_cannot_understate_what_its_tools_do():
    class Forgetful(Kit):
        def make_tools(self, sandbox):
            return file_tools()

    with pytest.raises(AssertionError, match="kinds lacks"):
        Forgetful(use="forgetful").local_tools(Sandbox())


def test_a_folder_of_the_users_is_never_taken_for_the_workspace():
    Path("out/workspace/1").mkdir(parents=True)
    Path("out/workspace/1/mine.txt").write_text("Precious")
    with pytest.raises(InputError, match="was not made by Townhall"):
        using("files", Call("list_files"))
    assert Path("out/workspace/1/mine.txt").exists()


TRIP = townhall.Team(agents=[Assistant(tools=[townhall.tool(plan, kind="pure")])], task="Plan.")


def test_a_server_of_ones_own_calls_through_a_schema_that_admits_only_valid_calls(serve):
    replies = iter([{"calls": [{"name": "plan", "arguments": GOOD}]}, {"say": "Monday."}])
    server = serve(intercept=lambda _: completion(json.dumps(next(replies))))
    assert run_on(server, TRIP, "out").ended.answer == "Monday."
    first, second = server.bodies
    assert "tools" not in first
    assert (
        "plan: Plan a trip.\n- stops (list of object): Where to go.\n - city"
        in first["messages"][0]["content"]
    )
    assert second["messages"][:2] == first["messages"]
    admits = jsonschema.Draft202012Validator(first["response_format"]["json_schema"]["schema"])
    tried = [("plan", GOOD), ("plan", {}), ("other", GOOD), ("plan", {"stops": [{"city": 1}]})]
    verdicts = [admits.is_valid({"calls": [{"name": n, "arguments": it}]}) for n, it in tried]
    assert verdicts == [True, False, False, False]


def test_a_provider_calls_in_its_own_way_and_gets_its_signature_back(serve, monkeypatch):
    def intercept(body):
        if body["messages"][-1]["role"] == "user":
            function = {"name": "plan", "arguments": json.dumps(GOOD)}
            made = [
                {"id": "0", "function": function, "extra_content": {"signed": n}} for n in (1, 2)
            ]
            return completion(None, "stop", tool_calls=made)
        return None  # The stand-in refuses calls and results that do not pair up.

    server = serve(intercept=intercept)
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", server.url.removesuffix("/v1"))
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "key")
    assert townhall.run(TRIP, model="azure:m", out="out", quiet=True).complete
    _, _, called, *results = server.bodies[1]["messages"]
    assert [it["extra_content"]["signed"] for it in called["tool_calls"]] == [1, 2]
    assert [(it["role"], "weekday" in it["content"]) for it in results] == [("tool", True)] * 2


def test_a_server_that_refuses_the_schema_is_asked_for_its_own_calls(serve):
    server = serve(
        intercept=lambda body: (
            refusal(400, "no response_format") if "response_format" in body else None
        )
    )
    assert run_on(server, TRIP, "out").complete
    assert server.bodies[-1]["tools"][0]["function"]["name"] == "plan"
    assert len(calls()) > 0


@pytest.mark.parametrize("provider", [ANY_SERVER, PROVIDERS["openai"]])
def test_images_go_with_a_request_that_has_tools(provider):
    messages = (
        Message("user", "Look.", (Image("1", "data:first"),)),
        Message("assistant", "plan", calls=(Call("plan"),)),
        Message("user", "Monday", (Image("2", "data:second"),), results=("Monday",)),
    )
    request = Request(messages=messages, tools=(ToolDescription("plan", "Plan.", {}),))
    sent = wire.body_for(request, "m", provider, frozenset())["messages"]
    shown = [it["content"][0]["image_url"]["url"] for it in sent if it["role"] == "user"]
    assert shown == ["data:first", "data:second"]
    assert "Monday" in str(sent)
