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
"""The last makes it an error for our own code to treat any text as markup."""
_HEADERS = {
    "Content-Security-Policy": f"{POLICY}; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_MOST_POSTED = 2
"""Megabytes, of anything but a table."""
_BODY = TypeAdapter(Json)


def application(root: Path, token: str, options: Options, allow: Sequence[str]) -> web.Application:
    library, scratch = Library(root), tempfile.TemporaryDirectory()
    actions = Actions(library, options, allow, Path(scratch.name))

    async def closing(app: web.Application) -> AsyncIterator[None]:
        with scratch:
            yield
            await in_thread(actions.jobs.close)

    def read(address: str, query: dict[str, str]) -> Json:
        match address.split("/", 2):
            case ["site"]:
                only = library.runs()[0].key if (root / "run.db").is_file() else None
                limits = {"live": True, "megabytes": drafts.MOST_UPLOADED}
                return {"name": library.root.name, "only": only, "model": actions.model} | limits
            case ["runs"]:
                runs = {*library.runs(), *map(library.add, actions.jobs.folders())}
                return {"runs": [actions.head(it) for it in runs]}
            case ["templates"]:
                return drafts.choices()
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
                return actions.start(_object(body))
            case ["runs", key, verb]:
                return actions.on_run(library.find(key), verb, _object(body))
        raise NotFound("There is no such action.")

    async def get(request: web.Request) -> web.Response:
        return await _answer(read, request.match_info["address"], dict(request.query))

    async def post(request: web.Request) -> web.Response:
        address = request.match_info["address"]
        most = drafts.MOST_UPLOADED if address == "tables" else _MOST_POSTED
        with contextlib.suppress(web.HTTPRequestEntityTooLarge):
            if (request.content_length or 0) <= most << 20:
                body = await request.clone(client_max_size=(most << 20) + 1).read()
                return await _answer(act, address, body, dict(request.query))
        return _refusal(413, f"That is over the limit of {most} MB. Use a part of it.")

    app = web.Application(middlewares=[_guard(token)])
    app.cleanup_ctx.append(closing)
    app.router.add_get("/api/{address:.+}.json", get)
    app.router.add_post("/api/{address:.+}", post)
    app.router.add_get("/{name:[^/]*}", _asset)
    return app


def _guard(token: str) -> typedefs.Middleware:
    """A cookie would go to every other server on this machine, so the token is in a header."""

    @web.middleware
    async def guard(request: web.Request, handler: typedefs.Handler) -> web.StreamResponse:
        port, host = (request.get_extra_info("sockname") or (0, 0))[1], request.headers.get("Host")
        given = request.headers.get("Authorization", "").encode(errors="replace")
        response: web.StreamResponse
        if host not in [f"{it}:{port}".removesuffix(":80") for it in ("127.0.0.1", "localhost")]:
            response = _refusal(403, "The viewer answers only as 127.0.0.1 or localhost.")
        elif request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            response = _refusal(403, "The viewer answers only its own page.")
        elif request.match_info.handler is _asset or secrets.compare_digest(
            given, f"Bearer {token}".encode()
        ):
            response = await handler(request)
        else:
            response = _refusal(401, "Open the whole address that `townhall view` printed.")
        response.headers.update(_HEADERS)
        return response

    return guard


@functools.cache
def assets() -> dict[str, bytes]:
    """The page names every script, so that a browser asks for them all at once."""
    found = {it.name: it.read_bytes() for it in STATIC.iterdir() if it.suffix in _TYPES}
    links = (
        f'<link rel="modulepreload" href="{it}">' for it in sorted(found) if it.endswith(".js")
    )
    page = found["index.html"].decode().format(policy=POLICY, scripts="\n".join(links))
    return found | {"index.html": page.encode()}


async def _asset(request: web.Request) -> web.Response:
    name = request.match_info["name"] or "index.html"
    if (body := assets().get(name)) is None:
        return _refusal(404, "There is no such page.")
    return web.Response(body=body, content_type=_TYPES[Path(name).suffix], charset="utf-8")


def _object(body: bytes) -> Json:
    try:
        return _BODY.validate_json(body)
    except ValidationError:
        raise InputError("The request must be a JSON object.") from None


def dumped(found: Json) -> bytes:
    """A figure that is not a number becomes null."""
    return _BODY.dump_json(found)


async def _answer(work: Callable[..., Json], *given: Any) -> web.Response:
    try:
        body = await in_thread(lambda: dumped(work(*given)))
    except (TownhallError, OSError) as error:
        return _refusal(404 if isinstance(error, NotFound) else 400, str(error))
    return web.Response(body=body, content_type="application/json")


def _refusal(status: int, message: str) -> web.Response:
    return web.json_response(text=json.dumps({"error": message}), status=status)


async def serve(
    root: Path, port: int, options: Options, allow: Sequence[str], ready: Callable[[str], None]
) -> None:
    """Go on until cancelled. With a `port` of 0, any that is free is taken."""
    token = secrets.token_urlsafe(24)
    app = application(root, token, options, allow)
    await (runner := web.AppRunner(app, access_log=None, shutdown_timeout=0.5)).setup()
    try:
        try:
            await web.TCPSite(runner, "127.0.0.1", port).start()
        except OSError:
            raise InputError(f"Port {port} is taken or not allowed. Give another --port.") from None
        ready(f"http://127.0.0.1:{runner.addresses[0][1]}/#token={token}")
        await asyncio.Event().wait()
    finally:
        await runner.cleanup()
