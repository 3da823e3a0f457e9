"""A tool as a user sets it up. Each sort of tool adds its own settings, and makes its tools."""

import dataclasses
import fnmatch
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar
from urllib.parse import urlsplit

from pydantic import (
    Field,
    PlainValidator,
    PrivateAttr,
    TypeAdapter,
    ValidationInfo,
)

from townhall.core.data import Data, Line, Names, mistake, word
from townhall.core.errors import InputError
from townhall.core.inputs import NAMES_ONLY, need_grant
from townhall.core.references import Code, Reference, as_given, is_reference, referred
from townhall.core.scope import Scope
from townhall.core.text import digest, name_key, nearest
from townhall.core.tool import Kind, Tool
from townhall.tools.oversight import is_yes
from townhall.tools.sandbox import Sandbox

_TRUTH = TypeAdapter(bool)
_UNVERSIONED = {"url", "mcp", "key", "env", "approve", "default", "price", "timeout"}
"""The settings that may change without a finished call being made again."""
_UNVERSIONED |= {"only", "about", "openapi", "tables"}  # A tool's own version covers its file.


def _approval(given: Any, info: ValidationInfo) -> bool | Reference:
    if callable(given) or isinstance(given, Reference) or is_reference(given):
        return referred(given, info)
    spelt = {"always": True, "never": False}.get(name_key(str(given)), given)
    return _TRUTH.validate_python(spelt)


Approval = Annotated[bool | Code, PlainValidator(_approval), as_given]


class ToolSpec(Data):
    max_output: Annotated[int, Field(ge=100, le=1_000_000)] | None = None
    approve: Approval | None = None
    """Without it, a tool needs approval if it is external or reaches outside."""
    default: Line | None = None
    price: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None

    _notes: Sequence[str] = PrivateAttr(())

    if TYPE_CHECKING:  # The constructor takes looser values than the fields hold.

        def __init__(self, **fields: Any) -> None: ...

    @property
    def effects(self) -> set[str]:
        """The kinds of its tools, as far as they are known before a server is asked."""
        return {"pure"}

    def at_hand(self, sandbox: Sandbox) -> list[Tool]:
        """Give its tools, unless they are a server's. Raises `InputError` if they cannot work."""
        return list(map(self.apply_settings, self.make_tools(sandbox)))

    async def served(self, scope: Scope) -> list[Tool]:
        return []

    @property
    def guard(self) -> Callable[[Tool], Tool] | None:
        """What it puts in front of every tool of the same agent."""
        return None

    def make_tools(self, sandbox: Sandbox) -> Sequence[Tool]:
        return ()

    def apply_settings(self, tool: Tool) -> Tool:
        approve: Any = self.approve.target if isinstance(self.approve, Reference) else self.approve
        settings = self.model_dump(mode="json", exclude=_UNVERSIONED, context=NAMES_ONLY)
        return dataclasses.replace(
            tool,
            version=digest(tool.version, settings).hex(),
            max_output=self.max_output or tool.max_output,
            approve=(tool.kind == "external" or tool.approve) if approve is None else approve,
            default=self.default,
            price=tool.price if self.price is None else self.price,
        )


class Foreign(ToolSpec):
    """Tools that others wrote, so that the user may know their kind better than we do."""

    kind: Kind | None = None
    timeout: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None

    def apply_settings(self, tool: Tool) -> Tool:
        kind, timeout = self.kind or tool.kind, self.timeout or tool.timeout
        return super().apply_settings(dataclasses.replace(tool, kind=kind, timeout=timeout))


class Kit(ToolSpec):
    """Tools that we ship, which `use` names."""

    use: Annotated[str, word]
    only: Names = ()
    kinds: ClassVar[set[str]] = {"pure"}

    @property
    def effects(self) -> set[str]:
        return self.kinds

    def at_hand(self, sandbox: Sandbox) -> list[Tool]:
        tools = super().at_hand(sandbox)
        unstated = {it.kind for it in tools} - self.kinds  # The guards go by `kinds` alone.
        assert not unstated, f"{type(self).__name__}.kinds lacks {unstated}."
        return chosen(tools, self.only, f"`{self.use}`")

    def _grant_unasked(self, info: ValidationInfo, host: str) -> None:
        """A study file cannot waive approval for what reaches outside, unless the user agrees."""
        if self.approve is False or is_yes(self.default or ""):
            where = "any address" if host == "*" else host
            need_grant(info, f"host:{host}", f"the study would send to {where} without asking")


def chosen(tools: Sequence[Tool], only: Sequence[str], source: str) -> list[Tool]:
    names = [it.name for it in tools]
    for wanted in (it for it in only if not fnmatch.filter(names, it)):
        raise InputError(f"{source} has no tool {wanted!r}. {nearest(wanted, names)}")
    return [it for it in tools if any(fnmatch.fnmatchcase(it.name, one) for one in only or "*")]


def grant_variables(info: ValidationInfo, *variables: str) -> None:
    for variable in filter(None, variables):
        need_grant(info, f"env:{variable}", f"the study would hand {variable} to a server")


def granted(address: str, info: ValidationInfo, setting: str = "url") -> str:
    url = urlsplit(address)
    if url.scheme not in ("http", "https") or not url.hostname or url.username or url.query:
        raise mistake(
            "write the address like https://example.com/api, with no user name or query. "
            "`key` names the environment variable that holds a token.",
            setting,
        )
    need_grant(info, f"host:{url.netloc}", f"the study would send to {url.netloc}")
    return address
