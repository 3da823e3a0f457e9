"""Serve the page on loopback, to whoever has the address that was printed."""

import asyncio
import contextlib
import functools
import json
import secrets
import tempfile
from collections.abc import AsyncIterator, Callable, Sequence
from pathlib import Path
from typing import Any

from aiohttp import typedefs, web
from pydantic import TypeAdapter, ValidationError

from townhall.api.settings import Options
from townhall.core.errors import InputError, TownhallError
from townhall.core.users_code import in_thread
from townhall.reporting.view import Json, NotFound
from townhall.viewer import drafts, pages
from townhall.viewer.actions import Actions
from townhall.viewer.library import Library

STATIC = Path(__file__).with_name("static")
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; connect-src 'self'; "
    "img-src data:; frame-src blob:; base-uri 'none'; form-action 'none'; "
    "require-trusted-types-for 'script'"
)
"""The content security policy. Its last rule stops our own scripts from using text as markup."""
_HEADERS = {
    "Content-Security-Policy": f"{POLICY}; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_MAX_REQUEST_MEGABYTES = 2
"""The limit for any request but the upload of a table."""
_BODY = TypeAdapter(Json)


def application(root: Path, token: str, options: Options, allow: Sequence[str]) -> web.Application:
    """Build the web application for the runs under `root`. Its API requires `token`."""
    library, scratch = Library(root), tempfile.TemporaryDirectory()
    actions = Actions(library, options, allow, Path(scratch.name))

    async def clean_up(app: web.Application) -> AsyncIterator[None]:
        with scratch:
            yield
            await in_thread(actions.jobs.close)

    def read(address: str, query: dict[str, str]) -> Json:
        match address.split("/", 2):
            case ["site"]:
                only = library.runs()[0].key if (root / "run.db").is_file() else None
                limits = {"live": True, "megabytes": drafts.MAX_UPLOAD_MEGABYTES}
                return {"name": library.root.name, "only": only, "model": actions.model} | limits
            case ["runs"]:
                runs = {*library.runs(), *map(library.add, actions.jobs.folders())}
                return {"runs": [actions.head(run) for run in runs]}
            case ["templates"]:
                return drafts.list_templates()
            case ["templates", name]:
                return drafts.form(name)
            case ["runs", key, "head"]:
                return actions.head(library.find(key))
            case ["runs", key, rest]:
                return pages.read(library.find(key), rest, query)
        raise NotFound("There is no such page.")

    def act(address: str, body: bytes, query: dict[str, str]) -> Json:
        match address.split("/"):
            case ["tables"]:
                return actions.uploads.add(query.get("name", ""), body)
            case ["studies"]:
                return actions.start(_parse_object(body))
            case ["runs", key, verb]:
                return actions.act_on_run(library.find(key), verb, _parse_object(body))
        raise NotFound("There is no such action.")

    async def get(request: web.Request) -> web.Response:
        return await _respond(read, request.match_info["address"], dict(request.query))

    async def post(request: web.Request) -> web.Response:
        address = request.match_info["address"]
        megabytes = drafts.MAX_UPLOAD_MEGABYTES if address == "tables" else _MAX_REQUEST_MEGABYTES
        with contextlib.suppress(web.HTTPRequestEntityTooLarge):
            if (request.content_length or 0) <= megabytes << 20:
                body = await request.clone(client_max_size=(megabytes << 20) + 1).read()
                return await _respond(act, address, body, dict(request.query))
        return _error_response(413, f"That is over the limit of {megabytes} MB. Use a part of it.")

    app = web.Application(middlewares=[_guard(token)])
    app.cleanup_ctx.append(clean_up)
    app.router.add_get("/api/{address:.+}.json", get)
    app.router.add_post("/api/{address:.+}", post)
    app.router.add_get("/{name:[^/]*}", _serve_asset)
    return app


def _guard(token: str) -> typedefs.Middleware:
    """Return middleware that refuses other hosts and origins, and API requests without the token.

    The token is sent in a header, because a cookie would go to every server on this machine.
    """

    @web.middleware
    async def guard(request: web.Request, handler: typedefs.Handler) -> web.StreamResponse:
        port = (request.get_extra_info("sockname") or (0, 0))[1]
        local_hosts = [f"{name}:{port}".removesuffix(":80") for name in ("127.0.0.1", "localhost")]
        host = request.headers.get("Host")
        authorization = request.headers.get("Authorization", "").encode(errors="replace")
        response: web.StreamResponse
        if host not in local_hosts:
            response = _error_response(403, "The viewer answers only as 127.0.0.1 or localhost.")
        elif request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            response = _error_response(403, "The viewer answers only its own page.")
        elif request.match_info.handler is _serve_asset or secrets.compare_digest(
            authorization, f"Bearer {token}".encode()
        ):
            response = await handler(request)
        else:
            response = _error_response(401, "Open the whole address that `townhall view` printed.")
        response.headers.update(_HEADERS)
        return response

    return guard


@functools.cache
def assets() -> dict[str, bytes]:
    """Return the static files by name. The page preloads every script, so they arrive together."""
    files = {file.name: file.read_bytes() for file in STATIC.iterdir() if file.suffix in _TYPES}
    links = (
        f'<link rel="modulepreload" href="{name}">'
        for name in sorted(files)
        if name.endswith(".js")
    )
    page = files["index.html"].decode().format(policy=POLICY, scripts="\n".join(links))
    return files | {"index.html": page.encode()}


async def _serve_asset(request: web.Request) -> web.Response:
    name = request.match_info["name"] or "index.html"
    body = assets().get(name)
    if body is None:
        return _error_response(404, "There is no such page.")
    return web.Response(body=body, content_type=_TYPES[Path(name).suffix], charset="utf-8")


def _parse_object(body: bytes) -> Json:
    try:
        return _BODY.validate_json(body)
    except ValidationError:
        raise InputError("The request must be a JSON object.") from None


def to_json_bytes(value: Json) -> bytes:
    """Encode a response as JSON, with null in place of NaN or infinity."""
    return _BODY.dump_json(value)


async def _respond(work: Callable[..., Json], *arguments: Any) -> web.Response:
    """Call `work` on a thread, and return its result or its error as a JSON response."""
    try:
        body = await in_thread(lambda: to_json_bytes(work(*arguments)))
    except (TownhallError, OSError) as error:
        return _error_response(404 if isinstance(error, NotFound) else 400, str(error))
    return web.Response(body=body, content_type="application/json")


def _error_response(status: int, message: str) -> web.Response:
    return web.json_response(text=json.dumps({"error": message}), status=status)


async def serve(
    root: Path, port: int, options: Options, allow: Sequence[str], ready: Callable[[str], None]
) -> None:
    """Serve the viewer until cancelled. A `port` of 0 means any free one.

    `ready` is called with the address, which holds the token, once the server is listening.
    """
    token = secrets.token_urlsafe(24)
    app = application(root, token, options, allow)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.5)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, "127.0.0.1", port).start()
        except OSError:
            raise InputError(f"Port {port} is taken or not allowed. Give another --port.") from None
        ready(f"http://127.0.0.1:{runner.addresses[0][1]}/#token={token}")
        await asyncio.Event().wait()
    finally:
        await runner.cleanup()
