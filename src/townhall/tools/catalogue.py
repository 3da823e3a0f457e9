"""More tools than fit in a prompt: an agent is shown a few, and can search for the rest."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from townhall.core.events.teams import Used
from townhall.core.model import Offer, offer_tokens
from townhall.core.prompts import load_prompts
from townhall.core.scope import Scope
from townhall.core.text import shortened
from townhall.core.tool import Arguments, Site, Tool
from townhall.memory.library import Library, Passage
from townhall.tools.functions import one_text

_PROMPTS = load_prompts(__package__, "catalogue")
FIND = "find_tools"
MOST_SHOWN = 20
"""With up to this many tools, all are shown and there is no search."""
FOUND, _KEPT = 5, 10
"""The tools that one search gives, and those that are on offer at a time."""


def _spaced(name: str) -> str:
    return re.sub(r"(?<=[a-z\d])(?=[A-Z])|[_.-]+", " ", name).lower()


def _parameters(schema: Any) -> Iterator[str]:
    for name, it in schema.get("properties", {}).items():
        about = it.get("description", "") if isinstance(it, Mapping) else ""
        yield f"{_spaced(name)}: {shortened(str(about), 120)}"


def _passage(offer: Offer) -> Passage:
    text = " ".join([shortened(offer.description, 400), *_parameters(offer.parameters)])
    return Passage(offer.name, _spaced(offer.name), text[:1500])


class Catalogue:
    """The tools that an agent found last stay on offer, and the oldest give way."""

    def __init__(self, tools: Sequence[Tool]) -> None:
        self._tools = {it.name: it for it in tools}
        self._library = Library([_passage(it.offer) for it in tools])

    async def search(self, scope: Scope, query: str) -> list[str]:
        found = await self._library.search(scope, query[:2000] or " ", [], FOUND, [], links=False)
        return [it.source for it in found]

    @property
    def finder(self) -> Tool:
        async def run(arguments: Arguments, site: Site) -> str:
            names = await self.search(site.scope, arguments["need"])
            return _PROMPTS["found"].format(names=", ".join(names))

        schema, check = one_text("need")
        offer = Offer(FIND, _PROMPTS["about"].format(number=len(self._tools)), schema)
        return Tool(offer=offer, run=run, check=check, kind="inline", timeout=None)

    def after(self, shown: Sequence[str], call: Used) -> Sequence[str]:
        """Give the names to offer once a call has been made."""
        names = re.findall(r"[\w-]+", call.result) if call.tool == FIND else [call.tool]
        return self.with_found(shown, [it for it in names if it in self._tools])

    def with_found(self, shown: Sequence[str], found: Sequence[str]) -> Sequence[str]:
        if set(found) <= set(shown):  # The prompt stays as it is, and so does its cache.
            return shown
        return [*found, *(it for it in shown if it not in found)][:_KEPT]

    def offered(
        self, tools: Sequence[Tool], shown: Sequence[str], window: int | None
    ) -> list[Tool]:
        """Leave out of `tools` those of the catalogue that are not shown, or do not fit."""
        named, own = {it.name: it for it in tools}, []
        room = window // 2 if window else math.inf
        for it in (named[name] for name in shown if name in named):
            if (size := offer_tokens([it.offer])) <= room:
                own.append(it)
                room -= size
        return [*own, *(it for it in tools if it.name not in self._tools)]
