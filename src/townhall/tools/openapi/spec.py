"""An OpenAPI description, as a user gives it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

from pydantic import (
    PrivateAttr,
    SerializationInfo,
    ValidationInfo,
    field_serializer,
    model_validator,
)

from townhall.core.data import Line, Names, mistake
from townhall.core.errors import InputError
from townhall.core.inputs import InputFile, serialise_versioned_path
from townhall.core.text import count
from townhall.core.tool import Tool
from townhall.tools.openapi.calling import Service
from townhall.tools.openapi.reading import read_description
from townhall.tools.sandbox import Sandbox
from townhall.tools.spec import ThirdPartySpec, check_address, grant_variables, select_tools


class OpenApiSpec(ThirdPartySpec):
    """The operations of a web service, as tools."""

    openapi: InputFile
    """The service's OpenAPI 3 or Swagger 2 description, as one JSON or YAML file."""
    url: Line = ""
    """The service's address. By default, the first that the description gives."""
    only: Names = ()
    """The ids of the operations to offer, in which `*` stands for any letters. By default, all."""
    key: Line = ""
    """The environment variable that holds the service's key. The model never sees it."""

    _tools: Sequence[Tool] = PrivateAttr(())

    @model_validator(mode="after")
    def _check(self, info: ValidationInfo) -> Self:
        name, description = self.openapi.name, read_description(self.openapi)
        if not (address := self.url or description.server).startswith("http") or "{" in address:
            raise mistake(f"{name} gives no whole address for its service. Add `url`.", "openapi")
        grant_variables(info, self.key)
        tools = Service(description, check_address(address, info), self.key).tools
        try:
            self._tools = select_tools(tools, self.only, name)
        except InputError as error:
            raise mistake(str(error), "only") from None
        if description.left_out and not self.only:
            number, first = count(len(description.left_out), "operation"), description.left_out[0]
            self._notes = [f"{name}: left out {number} that must send a file, such as {first}."]
        return self

    @field_serializer("openapi", when_used="json")
    def _versioned(self, file: Path, info: SerializationInfo) -> str:
        return serialise_versioned_path(file, info)

    @property
    def effects(self) -> set[str]:
        return {self.kind or tool.kind for tool in self._tools}

    def make_tools(self, sandbox: Sandbox) -> Sequence[Tool]:
        return self._tools
