"""The setting that lets an agent start others."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from townhall.core.data import mistake
from townhall.tools.spec import Kit


class Helpers(Kit):
    """Its tools are made with the agent, whose other tools the helpers get."""

    max_helpers: Annotated[int, Field(ge=1, le=20)] = 3
    share: Annotated[float, Field(gt=0, le=1)] = 0.2
    """Of `--budget` and of `--max-calls`, for each helper."""
    max_calls: Annotated[int, Field(ge=1)] = 30
    """For each helper, even if the run has no limit."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.only:
            raise mistake("`only` is not for helpers. Remove it.", "only")
        return self
