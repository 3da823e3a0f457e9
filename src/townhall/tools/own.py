"""A user's function, as a tool."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self, TypeVar, overload

from pydantic import PrivateAttr, ValidationInfo, model_validator

from townhall.core.data import Line, mistake
from townhall.core.references import Code, referred
from townhall.core.text import name_key
from townhall.core.tool import AnyKind, Tool, handle
from townhall.tools.functions import from_function
from townhall.tools.sandbox import Sandbox
from townhall.tools.spec import Foreign

F = TypeVar("F", bound=Callable[..., Any])


class FunctionSpec(Foreign):
    function: Code
    name: Line = ""
    about: Line = ""
    parameters: dict[str, Any] | None = None
    reset: Code | None = None

    _tool: Tool = PrivateAttr()

    @model_validator(mode="before")
    @classmethod
    def _with_its_marks(cls, given: Mapping[str, Any], info: ValidationInfo) -> Any:
        given = {name_key(str(key)): value for key, value in given.items()}
        function = referred(given["function"], info)
        return {**getattr(function.target, "_townhall_tool", {}), **given, "function": function}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.kind == "stateful") != bool(self.reset):
            raise mistake("`kind: stateful` goes with `reset`, a function that clears the state.")
        kind: AnyKind = self.kind or ("external" if self.approve else "undeclared")
        try:
            made = from_function(self.function.target, kind, self.parameters)
        except ValueError as error:
            raise mistake(f"{error}.", "function") from None
        name, about = handle(self.name or made.name), self.about or made.offer.description
        self._tool = dataclasses.replace(
            made,
            offer=dataclasses.replace(made.offer, name=name, description=about),
            function=self.function.target,
            version=self.function.version,
            reset=self.reset.target if self.reset else None,
        )
        self._leave_to_decorator("reset", "approve")
        return self

    def _leave_to_decorator(self, *settings: str) -> None:
        """Do not save functions that `@tool` gave. They may have no name, and return with it."""
        target = self.function.target
        by_name = getattr(inspect.getmodule(target), self.function.name, None)
        if self.function.place or by_name is target:
            marks = getattr(target, "_townhall_tool", {})
            for name in settings:
                if name in marks and marks[name] is getattr(getattr(self, name), "target", None):
                    self.model_fields_set.discard(name)

    @property
    def effects(self) -> set[str]:
        return {self._tool.kind}

    def make_tools(self, sandbox: Sandbox) -> Sequence[Tool]:
        return [self._tool]


@overload
def tool(function: F, /, **settings: Any) -> F: ...
@overload
def tool(**settings: Any) -> Callable[[F], F]: ...
def tool(function: Any = None, /, **settings: Any) -> Any:
    """Give a function the settings of a tool, such as its `kind` and `timeout`.

    A function with no `kind` is not assumed safe to repeat. It can be called as before.
    """
    if function is None:
        return lambda function: tool(function, **settings)
    FunctionSpec(function=function, **settings)

    def blocking(*args: Any, **kwargs: Any) -> Any:
        return function(*args, **kwargs)

    async def waiting(*args: Any, **kwargs: Any) -> Any:
        return await function(*args, **kwargs)

    marked = functools.wraps(function)(
        waiting if inspect.iscoroutinefunction(function) else blocking
    )
    marked._townhall_tool = {**getattr(function, "_townhall_tool", {}), **settings}  # type: ignore[attr-defined]
    return marked
