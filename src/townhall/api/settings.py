"""How a study is run, as opposed to what it asks."""

import inspect
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, TypedDict

from pydantic import AfterValidator, BeforeValidator, Field, SkipValidation

from townhall.core.data import Data
from townhall.core.extras import require
from townhall.core.model import Model
from townhall.models.resolve import is_known

Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
_MOST_WORKERS = 256
RUNS = Path("runs")
"""Where runs go unless the user names a folder."""


def _joined(given: Any) -> Any:
    return ",".join(map(str, given)) if isinstance(given, list | tuple) else given


def _cluster(given: str) -> str:
    where = given.strip().lower().rstrip("/")
    if found := re.fullmatch(r"local:(\d{1,9})", where):
        if not 1 <= int(found[1]) <= _MOST_WORKERS:
            raise ValueError(f"a local cluster has 1 to {_MOST_WORKERS} workers")
    elif not re.fullmatch(r"(tcp://|tls://)?([\w.-]+|\[[0-9a-f:]+\]):\d{1,5}", where):
        raise ValueError("write local:2 for two workers here, or an address like tcp://head:8786")
    require("A cluster", "distributed", install='"dask[distributed]"')
    return where


def _plain(given: Callable[[Any], object]) -> Callable[[Any], object]:
    if inspect.iscoroutinefunction(given):
        raise ValueError("it is not awaited. Give a plain function, or use townhall.stream")
    return given


class Options(TypedDict, total=False):
    """The keywords of `run`. Most are the command's flag of the same name."""

    model: str | Model
    base_url: str | Sequence[str] | None
    out: str | Path | None
    seed: int
    concurrency: int | None
    cluster: str | None
    max_calls: int | None
    budget: float | None
    price: tuple[float, float] | None
    window: int | None
    timeout: float | None
    offline: bool
    retry_missing: bool
    quiet: bool
    wait: bool
    on_event: Callable[[Any], object] | None
    on_question: Callable[[Any], object] | None


class Settings(Data):
    """`Options`, checked and with their defaults."""

    model: SkipValidation[Any] = "local"
    base_url: Annotated[str, BeforeValidator(_joined)] | None = None
    """Commas part several."""
    out: Path
    seed: Annotated[int, Field(ge=-(2**63), lt=2**63)] = 0
    concurrency: Annotated[int, Field(ge=1, le=4096)] = 16
    cluster: Annotated[str, AfterValidator(_cluster)] | None = None
    max_calls: Annotated[int, Field(ge=0)] | None = None
    budget: Amount | None = None
    price: tuple[Amount, Amount] | None = None
    window: Annotated[int, Field(ge=256)] | None = None
    timeout: Annotated[Amount, Field(gt=0)] | None = None
    offline: bool = False
    retry_missing: bool = False
    quiet: bool = False
    wait: bool = False
    on_event: Annotated[Callable[[Any], object], AfterValidator(_plain)] | None = None
    on_question: Callable[[Any], Any] | None = None

    @classmethod
    def of(cls, options: Options, out: str | Path = RUNS) -> "Settings":
        """`out` is the folder to use if the options name none."""
        given: dict[str, Any] = {**options, "out": options.get("out") or out}
        return cls(**given)

    def for_agent(self, model: str | Model) -> "Settings":
        """Give those for an agent's own model. A name of no provider is one of --base-url's."""
        is_servers = isinstance(model, str) and not is_known(model)
        own = {"model": model, "price": None, "window": None}
        return self.model_copy(update=own if is_servers else own | {"base_url": None})


def folder_name(title: str) -> str:
    return re.sub(r"\W+", "-", title.lower())[:60].strip("-")


def name_of(source: Path) -> str:
    """A file with the usual name goes by that of its folder."""
    return source.resolve().parent.name if source.stem in ("study", "respondents") else source.stem
