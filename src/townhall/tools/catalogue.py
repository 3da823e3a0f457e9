"""Let an agent with more tools than fit in a prompt see a few, and search for the rest."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from townhall.core.events.teams import Used
from townhall.core.model import ToolDescription, estimate_tool_tokens
from townhall.core.prompts import load_prompts
from townhall.core.scope import Scope
from townhall.core.text import shortened
from townhall.core.tool import Arguments, Site, Tool
from townhall.memory.library import Passage, PassageIndex
from townhall.tools.functions import one_text

_PROMPTS = load_prompts(__package__, "catalogue")
FIND = "find_tools"
MOST_SHOWN = 20
"""With up to this many tools, all are shown and there is no search."""
FOUND, _KEPT = 5, 10
"""The tools that one search gives, and those that are on offer at a time."""


def _split_words(name: str) -> str:
    return re.sub(r"(?<=[a-z\d])(?=[A-Z])|[_.-]+", " ", name).lower()


def _describe_parameters(schema: Any) -> Iterator[str]:
    for name, parameter in schema.get("properties", {}).items():
        about = parameter.get("description", "") if isinstance(parameter, Mapping) else ""
        yield f"{_split_words(name)}: {shortened(str(about), 120)}"


def _as_passage(offer: ToolDescription) -> Passage:
    text = " ".join([shortened(offer.description, 400), *_describe_parameters(offer.parameters)])
    return Passage(offer.name, _split_words(offer.name), text[:1500])


class Catalogue:
    """A searchable index of tools. Those found last stay on offer, and the oldest give way."""

    def __init__(self, tools: Sequence[Tool]) -> None:
        self._tools = {tool.name: tool for tool in tools}
        self._library = PassageIndex([_as_passage(tool.offer) for tool in tools])

    async def search(self, scope: Scope, query: str) -> list[str]:
        """Return the names of the tools that best match a query."""
        passages = await self._library.search(
            scope, query[:2000] or " ", [], FOUND, [], links=False
        )
        return [passage.source for passage in passages]

    @property
    def finder(self) -> Tool:
        """The tool with which an agent searches the catalogue."""

        async def run(arguments: Arguments, site: Site) -> str:
            names = await self.search(site.scope, arguments["need"])
            return _PROMPTS["found"].format(names=", ".join(names))

        schema, check = one_text("need")
        offer = ToolDescription(FIND, _PROMPTS["about"].format(number=len(self._tools)), schema)
        return Tool(offer=offer, run=run, check=check, kind="inline", timeout=None)

    def after(self, shown: Sequence[str], call: Used) -> Sequence[str]:
        """Return the names of the tools to offer once a call has been made."""
        names = re.findall(r"[\w-]+", call.result) if call.tool == FIND else [call.tool]
        return self.with_found(shown, [name for name in names if name in self._tools])

    def with_found(self, shown: Sequence[str], matches: Sequence[str]) -> Sequence[str]:
        """Return the names to offer, with those just found first."""
        if set(matches) <= set(shown):  # The prompt stays as it is, and so does its cache.
            return shown
        return [*matches, *(name for name in shown if name not in matches)][:_KEPT]

    def offered(
        self, tools: Sequence[Tool], shown: Sequence[str], window: int | None
    ) -> list[Tool]:
        """Leave out of `tools` those of the catalogue that are not shown, or do not fit."""
        by_name, fitting = {tool.name: tool for tool in tools}, []
        room = window // 2 if window else math.inf
        for tool in (by_name[name] for name in shown if name in by_name):
            if (size := estimate_tool_tokens([tool.offer])) <= room:
                fitting.append(tool)
                room -= size
        return [*fitting, *(tool for tool in tools if tool.name not in self._tools)]
