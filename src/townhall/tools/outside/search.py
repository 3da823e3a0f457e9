"""Search the web, through a SearXNG server or Brave's API."""

import html
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Literal, Self

from pydantic import Field, ValidationInfo, model_validator
from yarl import URL

from townhall.core.data import Line, mistake, word
from townhall.core.errors import CallFailed
from townhall.core.text import shortened
from townhall.core.tool import Tool
from townhall.tools.functions import from_function
from townhall.tools.sandbox import Sandbox
from townhall.tools.spec import Kit, grant_variables, granted

_BRAVE = "https://api.search.brave.com"
_MOST_WORDS, _LONGEST = 50, 400
"""Brave's limits on a query."""


class Search(Kit):
    engine: Annotated[Literal["searxng", "brave"], word] = "searxng"
    url: Line = ""
    key: Line = ""
    results: Annotated[int, Field(ge=1, le=20)] = 5

    @model_validator(mode="after")
    def _check(self, info: ValidationInfo) -> Self:
        if not (self.key if self.engine == "brave" else self.url):
            raise mistake(
                "write {use: search, url: ADDRESS} for a SearXNG server, or "
                "{use: search, engine: brave, key: VARIABLE}."
            )
        grant_variables(info, self.key)
        granted(self.url or _BRAVE, info)
        return self

    def make_tools(self, sandbox: Sandbox) -> Sequence[Tool]:
        return [replace(from_function(self.search_web), approve=True)]

    async def search_web(self, query: Annotated[str, Field(min_length=1)]) -> str:
        """Search the web, and get titles, addresses and snippets."""
        query = " ".join(query.split()[:_MOST_WORDS])[:_LONGEST]
        found = await (self._brave if self.engine == "brave" else self._searxng)(query)
        lines = (
            f"{plain(title)} ({url})\n{shortened(plain(about), 300)}"
            for title, url, about in found[: self.results]
        )
        return "\n".join(lines) or "Nothing was found."

    async def _searxng(self, query: str) -> list[tuple[str, str, str]]:
        from townhall.tools import http

        address = URL(self.url.rstrip("/").removesuffix("/search")) / "search"
        headers = {"Authorization": f"Bearer {http.secret(self.key)}"} if self.key else {}
        reply = await http.request("GET", address.with_query(q=query, format="json"), headers)
        if reply.status == 403:
            raise CallFailed("SearXNG gives no JSON. Add json to search.formats in its settings.")
        found = reply.checked("SearXNG", self.key).json().get("results", [])
        return [(it.get("title") or "", it["url"], it.get("content") or "") for it in found]

    async def _brave(self, query: str) -> list[tuple[str, str, str]]:
        from townhall.tools import http

        address = (URL(self.url or _BRAVE) / "res/v1/web/search").with_query(
            q=query, count=self.results
        )
        headers = {"Accept": "application/json", "X-Subscription-Token": http.secret(self.key)}
        reply = await http.request("GET", address, headers)
        if reply.status == 422 and "SUBSCRIPTION_TOKEN" in reply.text:  # Its way to refuse a key.
            reply = replace(reply, status=401)
        found = (reply.checked("Brave", self.key).json().get("web") or {}).get("results", [])
        return [(it["title"], it["url"], it.get("description") or "") for it in found]


def plain(marked: str) -> str:
    """Drop the tags with which a service marks up a title or a snippet."""
    return " ".join(html.unescape(re.sub(r"</?(h\d|p)>", " ", re.sub(_INLINE, "", marked))).split())


_INLINE = r"</?(strong|b|i|em|sub|sup)>"
