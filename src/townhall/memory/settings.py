"""Long-term memory, as a user asks for it."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from townhall.core.data import Data, mistake, several, word
from townhall.core.inputs import InputFile
from townhall.core.text import name_key
from townhall.memory.indexes import IndexName, installed

_SWITCH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class MemorySettings(Data):
    carry: InputFile | None = None
    """The folder of a run whose memories it starts with."""
    knows: Annotated[tuple[InputFile, ...], BeforeValidator(several)] = ()
    """Documents and images that it has seen."""
    recall: Annotated[int, Field(ge=1, le=50)] = 5
    window: Annotated[int, Field(ge=256)] | None = None
    """Tokens of a prompt, if fewer than the model's window."""
    consolidate_every: Annotated[int, Field(ge=0)] = 12
    reflect_every: Annotated[int, Field(ge=0)] = 4
    capacity: Annotated[int, Field(ge=10, le=1_000_000)] = 200_000
    index: Annotated[IndexName, word, AfterValidator(installed)] = "auto"

    @model_validator(mode="after")
    def _check(self) -> "MemorySettings":
        if self.carry and not (self.carry / "run.db").is_file():
            raise mistake(f"{self.carry} is not a run. Give an earlier run's folder.", "carry")
        return self


def _switched(given: Any) -> Any:
    if given is None or isinstance(given, Mapping | MemorySettings):
        return given
    if (is_on := _SWITCH.get(name_key(str(given)))) is None:
        raise mistake(f"{given!r} is not true, false or settings, like {{carry: runs/march}}.")
    return {} if is_on else None


MemorySetting = Annotated[MemorySettings | None, BeforeValidator(_switched)]
