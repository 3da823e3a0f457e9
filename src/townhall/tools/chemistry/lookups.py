"""Look up a compound in PubChem, and papers in Europe PMC."""

import asyncio
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, ValidationInfo, model_validator
from yarl import URL

from townhall.core.data import Line
from townhall.core.text import shortened
from townhall.core.tool import Tool, ToolError
from townhall.tools.chemistry.screen import Screening, list_in, list_of, refuse
from townhall.tools.chemistry.structures import need_chemistry, parsed
from townhall.tools.functions import from_function
from townhall.tools.outside.search import plain
from townhall.tools.sandbox import Sandbox
from townhall.tools.spec import check_address

_PROPERTIES = "Title,IUPACName,MolecularFormula,MolecularWeight,XLogP,SMILES"
_PAUSE = 0.2
"""PubChem asks for five requests a second at most."""


class _Lookup(Screening):
    """A tool that asks a public service, and so needs approval."""

    url: Line = ""
    """The address of a mirror to use in place of the public service."""
    home: ClassVar[str]

    @model_validator(mode="after")
    def _check(self, info: ValidationInfo) -> Self:
        if self.url:
            check_address(self.url, info)
        else:
            self._grant_unasked(info, str(URL(self.home).host))
        return self

    def _make_approved_tool(self, function: Callable[..., Any]) -> Sequence[Tool]:
        need_chemistry()
        return [replace(from_function(function), approve=True)]

    @property
    def _base(self) -> URL:
        return URL((self.url or self.home).rstrip("/"))


class PubChem(_Lookup):
    """The `pubchem` tool, which looks up a compound."""

    home: ClassVar[str] = "https://pubchem.ncbi.nlm.nih.gov/rest/pug"
    _due: ClassVar[float] = 0.0
    """When the latest request may go. The limit is for the whole machine."""

    def make_tools(self, sandbox: Sandbox) -> Sequence[Tool]:
        return self._make_approved_tool(self.look_up_compound)

    async def look_up_compound(self, name: Annotated[str, Field(min_length=1)]) -> str:
        """Find a compound in PubChem by any name or CAS number, and get its SMILES."""
        from townhall.tools import http

        PubChem._due = max(PubChem._due + _PAUSE, time.monotonic())
        await asyncio.sleep(PubChem._due - time.monotonic())
        # In a form, a name may hold the slashes that a path cannot.
        address = self._base / "compound/name/property" / _PROPERTIES / "JSON"
        reply = await http.request("POST", address, {}, data={"name": name})
        if reply.status == 404:
            raise ToolError(f"PubChem has no compound named {name!r}.")
        found = reply.checked("PubChem").json()["PropertyTable"]["Properties"][0]
        refuse(list_of(parsed(found.get("SMILES", ""))))
        return ", ".join(f"{key} {value}" for key, value in found.items())


class Literature(_Lookup):
    """The `literature` tool, which searches Europe PMC for papers."""

    home: ClassVar[str] = "https://www.ebi.ac.uk/europepmc/webservices/rest"
    results: Annotated[int, Field(ge=1, le=20)] = 4
    """How many papers one search returns."""

    def make_tools(self, sandbox: Sandbox) -> Sequence[Tool]:
        return self._make_approved_tool(self.search_papers)

    async def search_papers(
        self, query: Annotated[str, Field(min_length=1, max_length=1500)]
    ) -> str:
        """Search the scientific literature by a few keywords, and get abstracts."""
        from townhall.tools import http

        address = (self._base / "search").with_query(
            query=query, format="json", resultType="core", pageSize=self.results
        )
        reply = (await http.request("GET", address, {})).checked("Europe PMC").json()
        lines = []
        for it in reply.get("resultList", {}).get("result", []):
            source = f"doi:{it['doi']}" if it.get("doi") else f"{it.get('source')}:{it.get('id')}"
            title, abstract = plain(it.get("title", "")), plain(it.get("abstractText", ""))
            if not list_in(f"{title} {abstract}"):
                lines.append(f"{title} ({it.get('pubYear')}, {source}) {shortened(abstract, 700)}")
        return "\n".join(lines) or "Nothing was found."
