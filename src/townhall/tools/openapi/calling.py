"""Make the request for an operation, and word the reply for a model."""

import base64
import contextlib
import functools
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlencode

from townhall.core.errors import CallFailed
from townhall.core.text import digest
from townhall.core.tool import Arguments, Site, Tool, ToolError, TryLater
from townhall.tools.functions import schema_checker
from townhall.tools.openapi.reading import FORM, Description, Operation, Slot


@dataclass(frozen=True)
class Service:
    """A web service, with a tool for each operation in its description."""

    description: Description
    url: str
    key: str = ""
    """The name of the environment variable that holds the service's key."""

    @functools.cached_property
    def tools(self) -> list[Tool]:
        return [*map(self._make_tool, self.description.operations)]

    def _make_tool(self, operation: Operation) -> Tool:
        # The checker is made at the first call, since few operations are ever called.
        checker = functools.cache(lambda: schema_checker(operation.offer.parameters))
        return Tool(
            offer=operation.offer,
            run=functools.partial(self._call, operation),
            check=lambda arguments: checker()(arguments),
            kind="pure" if operation.method in ("GET", "HEAD") else "external",
            version=digest(operation.method, operation.path).hex(),
        )

    async def _call(self, operation: Operation, arguments: Arguments, site: Site) -> str:
        from townhall.tools import http

        path, query = operation.path, list[tuple[str, str]]()
        headers = {"Accept": "application/json, */*;q=0.5"}
        fields, form, whole = dict[str, Any](), list[tuple[str, str]](), None
        for name, value in arguments.items():
            slot = operation.slots[name]
            if slot.place == "path":
                if (step := _as_text(value, ",")) in (
                    "",
                    ".",
                    "..",
                ):  # It would be another address.
                    raise ToolError(f"{name} cannot be {step!r}.")
                path = path.replace(f"{{{slot.name}}}", quote(step, safe=","))
            elif slot.place == "query":
                query += _form_pairs(slot, value)
            elif slot.place == "header":
                headers[slot.name] = _as_text(value, ",")
            elif slot.place == "field":
                fields[slot.name] = value
                form += _form_pairs(slot, value)
            else:
                whole = value
                form += _form_pairs(Slot("", "body"), value)
        key = self.key and http.secret(self.key)
        _add_key(operation.scheme, key, query, headers)
        body: dict[str, Any] = {}
        if operation.media:
            headers["Content-Type"] = operation.media
            body["data"] = (
                urlencode(form)
                if operation.media == FORM
                else json.dumps(fields if whole is None else whole)
            )
        address = self.url.rstrip("/") + quote(path, safe="/%,:@!$&'()*+;=?")
        if query:
            address += ("&" if "?" in path else "?") + urlencode(query, quote_via=quote)
        reply = await http.request(operation.method, address, headers, **body)
        text = reply.text
        with contextlib.suppress(ValueError, RecursionError):  # Indentation costs tokens.
            text = json.dumps(json.loads(text), ensure_ascii=False, separators=(",", ":"))
        for spelling in (key, quote(key, safe=""), _encode_basic(key)) if key else ():
            text = text.replace(spelling, "[key]")
        if reply.status == 401:
            remedy = (
                f"Check the key in {self.key}." if self.key else "Name a key's variable with `key`."
            )
            raise CallFailed(f"The service refused {operation.offer.name} (401). {remedy}")
        if reply.status in http.TEMPORARY_STATUSES:
            raise TryLater(f"The service answered {reply.status}.")
        if reply.status >= 300 and reply.status != 303:  # That one points to the result.
            raise ToolError(f"{reply.status}: {text}")
        return text or f"Done ({reply.status})."


def _add_key(
    scheme: Mapping[str, Any], key: str, query: list[tuple[str, str]], headers: dict[str, str]
) -> None:
    """Put the key in the query or the headers, as the security scheme says."""
    if not key:
        return
    if scheme.get("type") == "apiKey":
        name, place = str(scheme.get("name")), scheme.get("in")
        if place == "query":
            query.append((name, key))
        elif place == "cookie":
            headers["Cookie"] = f"{name}={key}"
        elif place == "header":
            headers[name] = key
    elif "basic" in (scheme.get("type"), str(scheme.get("scheme")).lower()):
        headers["Authorization"] = f"Basic {_encode_basic(key)}"
    else:
        headers["Authorization"] = f"Bearer {key}"


def _encode_basic(key: str) -> str:
    return base64.b64encode(key.encode()).decode()


def _as_text(value: Any, joiner: str) -> str:
    if isinstance(value, list):
        return joiner.join(_as_text(item, joiner) for item in value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _form_pairs(slot: Slot, value: Any) -> Iterator[tuple[str, str]]:
    """Yield the names and values that an argument becomes in a query or a form."""
    if isinstance(value, Mapping):
        for name, item in value.items():
            yield from _form_pairs(
                Slot(f"{slot.name}[{name}]" if slot.is_deep else name, slot.place, "", True), item
            )
    elif isinstance(value, list) and not slot.joiner:
        yield from ((slot.name, _as_text(element, ",")) for element in value)
    elif value is not None:
        yield slot.name, _as_text(value, slot.joiner)
