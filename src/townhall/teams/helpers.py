"""The setting that lets an agent start others."""

from typing import Annotated, ClassVar, Self

from pydantic import Field, model_validator

from townhall.core.data import mistake
from townhall.tools.spec import Kit


class Helpers(Kit):
    """Lets an agent start helpers, which get its other tools. `building.py` makes these tools."""

    max_helpers: Annotated[int, Field(ge=1, le=20)] = 3
    """The most helpers in one task."""
    share: Annotated[float, Field(gt=0, le=1)] = 0.2
    """The share of `--budget` and of `--max-calls` that each helper may use."""
    max_calls: Annotated[int, Field(ge=1)] = 30
    """The most model calls of each helper, even if the run has no limit."""

    is_self_contained: ClassVar[bool] = True

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.only:
            raise mistake("`only` is not for helpers. Remove it.", "only")
        return self
