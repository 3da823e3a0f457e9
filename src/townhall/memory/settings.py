"""The settings of long-term memory."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from townhall.core.data import Data, mistake, word, wrap_item
from townhall.core.inputs import InputFile
from townhall.core.text import name_key
from townhall.memory.indexes import IndexName, check_index_installed

_SWITCH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class MemorySettings(Data):
    """The settings of a long-term memory. `memory: true` takes all the defaults."""

    carry: InputFile | None = None
    """The folder of an earlier run whose memories to start with."""
    knows: Annotated[tuple[InputFile, ...], BeforeValidator(wrap_item)] = ()
    """Documents, images or folders of them to remember from the start."""
    recall: Annotated[int, Field(ge=1, le=50)] = 5
    """How many memories are recalled into each prompt."""
    window: Annotated[int, Field(ge=256)] | None = None
    """The most tokens of a prompt and its reply. The default is the model's window."""
    consolidate_every: Annotated[int, Field(ge=0)] = 12
    """How many new passages an agent must hear, say or read from a tool before the model draws
    facts from them. 0 means never."""
    reflect_every: Annotated[int, Field(ge=0)] = 4
    """How many new facts and insights it takes for the model to draw insights. 0 means never."""
    capacity: Annotated[int, Field(ge=10, le=1_000_000)] = 200_000
    """The most memories to keep. Past it, the least important and least recent are dropped, until
    a tenth is free."""
    index: Annotated[IndexName, word, AfterValidator(check_index_installed)] = "auto"
    """How memories are searched. `auto` is exact, or `ivfpq` past 30,000 if faiss is there."""

    @model_validator(mode="after")
    def _check(self) -> "MemorySettings":
        if self.carry and not (self.carry / "run.db").is_file():
            raise mistake(f"{self.carry} is not a run. Give an earlier run's folder.", "carry")
        return self


def _read_switch(value: Any) -> Any:
    if value is None or isinstance(value, Mapping | MemorySettings):
        return value
    if (is_on := _SWITCH.get(name_key(str(value)))) is None:
        raise mistake(f"{value!r} is not true, false or settings, like {{carry: runs/march}}.")
    return {} if is_on else None


MemorySetting = Annotated[MemorySettings | None, BeforeValidator(_read_switch)]
