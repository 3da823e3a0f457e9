import base64
import contextlib
import json
import textwrap
from pathlib import Path

import pytest
from aiohttp import web

import townhall
from tests.support import load, serving
from tests.teams.support import calling, calls, play, using
from townhall import Assistant, Call
from townhall.tools.openapi.reading import read_description

SHOP = """
openapi: 3.0.3
servers: [{url: "https://{region}.example.com/v1", variables: {region: {default: eu}}}]
paths:
  /items/{id}:
    parameters: [{name: id, in: path, schema: {type: string}}]
    get:
      operationId: getItem
      summary: Look an item up.
      parameters:
        - {name: tags, in: query, schema: {type: array, items: {type: string}}}
        - {name: sizes, in: query, explode: false, schema: {type: array, items: {type: integer}}}
        - {name: filter, in: query, style: deepObject, schema: {type: object}}
        - {name: fresh, in: query, schema: {type: boolean}}
        - {name: X-Shop, in: header, schema: {type: string}}
    put:
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Item"}}}
  /orders:
    post:
      operationId: order
      requestBody:
        required: true
        content:
          application/json:
            schema:
              allOf:
                - $ref: "#/components/schemas/Item"
                - properties: {number: {type: integer, minimum: 1}}
  /photos:
    post:
      requestBody: {required: true, content: {image/png: {}}}
components:
  schemas:
    Item:
      type: object
      required: [id, made]
      properties:
        id: {type: string}
        made: {type: string, readOnly: true}
        parts: {type: array, items: {$ref: "#/components/schemas/Item"}}
"""


@pytest.fixture
def service():
    with contextlib.ExitStack() as stack:

        def start(
            answer=lambda request: web.json_response(
                {"ok": True}, dumps=lambda it: json.dumps(it, indent=2)
            ),
        ):
            seen = []

            async def handle(request):
                seen.append(
                    (request.method, request.raw_path, await request.text(), request.headers)
                )
                return answer(request)

            app = web.Application()
            app.router.add_route("*", "/{rest:.*}", handle)
            return stack.enter_context(serving(app)), seen

        yield start


def shop(url, text=SHOP, **settings):
    Path("shop.yaml").write_text(text, "utf-8")
    return {"openapi": "shop.yaml", "url": f"{url}/v1", **settings}


def test_arguments_go_where_the_description_says(service):
    url, seen = service()
    given = {
        "id": "a/b c?",
        "tags": ["x&y", "z"],
        "sizes": [1, 2],
        "filter": {"hue": "red"},
        "fresh": True,
        "X-Shop": "7",
    }
    made = (
        Call("getItem", given),
        Call("order", {"id": "a", "number": 2}),
        Call("put_items_id", {"id": "1", "body": {"id": "2"}}),
    )
    using(shop(url, approve=False), *made)
    assert [it[:3] for it in seen] == [
        (
            "GET",
            "/v1/items/a%2Fb%20c%3F?tags=x%26y&tags=z&sizes=1%2C2&filter%5Bhue%5D=red&fresh=true",
            "",
        ),
        ("POST", "/v1/orders", '{"id": "a", "number": 2}'),
        ("PUT", "/v1/items/1", '{"id": "2"}'),
    ]
    assert seen[0][3]["X-Shop"] == "7"
    assert seen[1][3]["Content-Type"] == "application/json"
    assert calls() == [("ok", '{"ok":true}')] * 3


def test_a_wrong_call_is_never_sent_and_a_write_waits_for_approval(service):
    url, seen = service()
    wrong = (
        Call("order", {"number": 0}),
        Call("getItem", {"id": ".."}),
        Call("getItem", {"id": "1", "admin": 1}),
    )
    results, _ = using(shop(url), *wrong, Call("order", {"id": "a"}))
    assert [it for it, _ in calls()] == ["invalid", "failed", "invalid"]
    assert seen == []
    assert [it.tool for it in results.waiting] == ["order"]


def test_swagger_2_is_read_too(service):
    url, seen = service()
    fields = [
        {"name": "to", "in": "formData", "type": "array", "collectionFormat": "pipes"},
        {"name": "n", "in": "query", "type": "integer"},
    ]
    text = json.dumps(
        {
            "swagger": "2.0",
            "host": "a.example.com",
            "basePath": "/b",
            "paths": {"/send": {"post": {"parameters": fields}}},
        }
    )
    using(shop(url, text, approve=False), Call("post_send", {"to": ["a", "b"], "n": 1}))
    assert seen[0][:3] == ("POST", "/v1/send?n=1", "to=a%7Cb")
    assert read_description(Path("shop.yaml")).server == "https://a.example.com/b"


@pytest.mark.parametrize(
    ("scheme", "header", "sent"),
    [
        ("{type: http, scheme: bearer}", "Authorization", "Bearer u:s3/cret"),
        (
            "{type: http, scheme: basic}",
            "Authorization",
            f"Basic {base64.b64encode(b'u:s3/cret').decode()}",
        ),
        ("{type: apiKey, in: header, name: X-Shop}", "X-Shop", "u:s3/cret"),
        ("{type: apiKey, in: query, name: k}", "", "/v1/items/1?k=u%3As3%2Fcret"),
    ],
)
def test_a_key_goes_to_the_service_and_nowhere_else(scheme, header, sent, service, monkeypatch):
    monkeypatch.setenv("SHOP", "u:s3/cret")
    url, seen = service(
        lambda it: web.Response(text=f"{it.raw_path} {it.headers.get(header)}", status=400)
    )
    _, requests = using(
        shop(url, f"{SHOP}  securitySchemes: {{s: {scheme}}}", key="SHOP"),
        Call("getItem", {"id": "1"}),
    )
    assert seen[0][3].get(header, seen[0][1]) == sent
    kept = b"".join(it.read_bytes() for it in Path("out").iterdir()) + repr(requests).encode()
    assert [it for it in (b"cret", base64.b64encode(b"u:s3/cret")) if it in kept] == []


def test_an_operation_has_its_own_scheme_and_an_escaped_key_is_masked(service, monkeypatch):
    monkeypatch.setenv("SHOP", "abc/def")
    url, seen = service(lambda _: web.Response(text=r'["abc\/def"]'))
    text = """
paths:
  /a:
    get:
      security: [{own: []}]
      parameters: [{name: day, in: query, schema: {enum: [2024-01-01]}}]
components:
  securitySchemes: {first: {type: http}, own: {type: apiKey, in: header, name: X-Key}}
"""
    using(shop(url, text, key="SHOP"), Call("get_a", {"day": "2024-01-01"}))
    assert calls() == [("ok", '["[key]"]')]
    assert seen[0][3]["X-Key"] == "abc/def"


def test_a_redirect_is_followed_within_the_service_and_not_out_of_it(service):
    elsewhere, strayed = service()

    def answer(request):
        where = {"/v1/items/1": "/v1/items/2", "/v1/items/3": f"{elsewhere}/x"}.get(request.path)
        return (
            web.Response(status=302, headers={"Location": where})
            if where
            else web.Response(text="Here.")
        )

    using(shop(service(answer)[0]), Call("getItem", {"id": "1"}), Call("getItem", {"id": "3"}))
    assert [text[:14] for _, text in calls()] == ["Here.", "302: It refers"]
    assert strayed == []


@pytest.mark.parametrize("status", [401, 429, 503])
def test_a_failure_that_may_pass_is_not_journaled(status, service):
    statuses = [200, status]
    url, seen = service(lambda it: web.Response(text="Here.", status=statuses.pop()))
    done = [using(shop(url), Call("getItem", {"id": "1"}))[0].complete for _ in range(3)]
    assert done == [False, True, True]
    assert len(seen) == 2
    assert calls() == [("ok", "Here.")]


def test_a_reply_past_the_limit_is_refused(service):
    using(
        shop(service(lambda it: web.Response(text="x" * (6 << 20)))[0]),
        Call("getItem", {"id": "1"}),
    )
    assert calls() == [("failed", "The reply is over the limit of 5 MB. Ask for less.")]


def test_a_study_file_needs_a_grant_for_the_host_and_for_the_key():
    shop("")
    text = "kind: team\ntask: Go.\nagents: [{tools: {openapi: shop.yaml, key: SHOP, only: get*}}]"
    allow = []
    for grant in ("env:SHOP", "host:eu.example.com"):
        with pytest.raises(townhall.InputError, match=f"--allow {grant}"):
            load(text, allow=allow)
        allow.append(grant)
    assert [it.name for it in load(text, allow=allow).agents[0].tools[0]._tools] == ["getItem"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: [", "not JSON or YAML"),
        ("title: Hello", "has no `paths`"),
        ("paths: {/a: {get: {parameters: [{$ref: other.yaml}]}}}", "GET /a: .*Bundle"),
        ("paths: {/a: {get: {parameters: [{$ref: '#/b'}]}}}\nb: {$ref: '#/b'}", "back to itself"),
        ("paths: {/a: {get: {parameters: [{name: x}]}}}", "GET /a is not laid out"),
        ("paths: {/a: {get: {}}}", "Add `url`"),
    ],
)
def test_a_faulty_description_is_refused_with_its_place(text, message):
    Path("api.yaml").write_text(text)
    with pytest.raises(townhall.InputError, match=message):
        Assistant(tools={"openapi": "api.yaml"})


def test_schemas_that_multiply_when_written_out_stay_small():
    fields = ", ".join(f"f{at}: {{$ref: '#/s'}}" for at in range(50))
    text = f"""
        s: {{properties: {{{fields}}}}}
        paths:
          /a: {{post: {{parameters: [{{name: a, in: body, schema: {{$ref: '#/s'}}}}]}}}}
    """
    Path("api.yaml").write_text(textwrap.dedent(text))
    (operation,) = read_description(Path("api.yaml")).operations
    assert len(json.dumps(operation.offer.parameters)) < 10_000


def many(number, about=""):
    def tool(name):
        return townhall.tool(lambda: f"{name} ran", name=name, about=f"Deals with {name}. {about}")

    return [tool(it) for it in ("weather", "trains", *(f"thing{at}" for at in range(number - 2)))]


def test_with_many_tools_an_agent_sees_a_few_searches_for_others_and_chains_them():
    script = calling(Call("weather"), Call("find_tools", {"need": "trains"}), Call("trains"))
    _, requests = play(script, agents=[Assistant(tools=many(300))], task="How is the weather?")
    offered = [[it.name for it in request.tools] for request in requests]
    assert len(offered[0]) == 6
    assert offered[0][0] == "weather"
    assert "trains" not in offered[0]
    assert {"weather", "trains", "find_tools"} <= set(offered[2])
    assert [text for _, text in calls()][::2] == ["weather ran", "trains ran"]


def test_with_few_tools_all_are_shown():
    assert len(using(many(20))[1][0].tools) == 20


def test_no_more_are_offered_than_fit_the_window():
    agents = [Assistant(tools=many(30, "word " * 300))]
    results, (request,) = play(
        calling(), options={"window": 2000}, agents=agents, task="The weather?"
    )
    assert results.complete
    assert [it.name for it in request.tools] == ["weather", "find_tools"]
