"""What one piece of code may use."""

from typing import Annotated, Literal

from pydantic import Field

from townhall.core.data import Data
from townhall.core.prompts import load_prompts
from townhall.core.tool import ToolError

SAYS = load_prompts("townhall.tools", "sandbox")
MOST_OUTPUT = 1 << 20
"""In bytes. The agent is told a small part of it."""

Language = Literal["python", "shell"]


class Limits(Data):
    """The time, memory and processes that one piece of code may use."""

    seconds: Annotated[float, Field(gt=0, le=3600)] = 30
    """The longest that one piece of code may run."""
    megabytes: Annotated[int, Field(ge=64, le=16384)] = 1024
    """The most memory that it may use."""
    processes: Annotated[int, Field(ge=4, le=512)] = 32
    """The most processes and threads that it may have at once."""

    def exceeded_error(self, which: str, printed: str) -> ToolError:
        """Return the error that tells an agent which limit stopped its code."""
        said = SAYS[which].format(seconds=self.seconds, megabytes=self.megabytes)
        return ToolError(f"{printed.rstrip()}\n{said}")
