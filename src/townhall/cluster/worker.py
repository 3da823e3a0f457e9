"""A worker's side: it plays models and units for one run, until that run's connection ends."""

import asyncio
import pickle
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from typing import Any, NoReturn, cast

from distributed import Worker
from distributed.comm import Comm
from distributed.core import Status

from townhall.cluster.link import Link
from townhall.core.errors import CallFailed, Denied, InputError, ModelError, TownhallError
from townhall.core.events.base import Event
from townhall.core.model import Model, Path, Profile, Request, Texts
from townhall.core.replies import Attempt, ReplyWatcher
from townhall.core.run_context import RunContext
from townhall.core.scope import Play, Scope
from townhall.models.resolve import resolve

ROUTE = "townhall"


@dataclass(frozen=True)
class ModelSpec:
    """Which model a worker is to play. It takes the key from its own environment."""

    name: str
    """As the journal knows it."""
    spec: str
    base_url: str | None
    window: int | None
    timeout: float | None


def enlist(dask_worker: Worker) -> str:
    """Let a worker take a run's connection, and give its version of Townhall."""
    dask_worker.handlers[ROUTE] = _work
    return version("townhall")


async def _work(comm: Comm) -> Status:
    hand = _Hand(comm)
    try:
        await hand.link.serve()
    finally:
        for model in hand.models.values():
            await model.close()
    return Status.dont_reply


class _Hand:
    def __init__(self, comm: Comm) -> None:
        self.link = Link(comm, lambda name, *what: getattr(self, name)(*what))
        self.models: dict[ModelSpec, Model] = {}
        self._loading = asyncio.Lock()
        self._shared: dict[int, Any] = {}

    async def call(
        self, casting: ModelSpec, verb: str, request: Request | Texts, learned: set[str]
    ) -> tuple[object, set[str]]:
        """Make one request. Give its result or its failure, and all that is known of the server."""
        model = self.models.get(casting) or await self._load(casting)
        model.profile.learned |= learned
        try:
            return await getattr(model, verb)(request), model.profile.learned
        except ModelError as error:
            return error, model.profile.learned

    async def _load(self, it: ModelSpec) -> Model:
        async with self._loading:
            if it not in self.models:
                options = {"base_url": it.base_url, "window": it.window, "timeout": it.timeout}
                try:
                    model = await asyncio.to_thread(partial(resolve, it.spec, **options))  # type: ignore[arg-type]
                except InputError as error:
                    raise Denied(f"On a worker: {error}") from None
                if model.profile.name != it.name:
                    raise Denied(
                        f"A worker has {model.profile.name}, and this machine {it.name}. Copy "
                        "this machine's file there."
                    )
                self.models[it] = model
            return self.models[it]

    async def play(
        self,
        ticket: int,
        shared: tuple[int, bytes | None],
        arguments: bytes,
        profile: Profile,
        place: tuple[int, Path, str],
    ) -> tuple[list[Event], CallFailed | None]:
        """Play a unit. Give its events, and why it is unfinished if it is."""
        if shared[1]:
            self._shared[shared[0]] = pickle.loads(shared[1])
        events, (seed, path, key) = list[Event](), place
        model, venue = cast(Model, _Relay(self.link, ticket, profile)), cast(RunContext, _Away())
        play = Play(key, events.append, replies=_NoFailures())
        scope = Scope(model, seed, events.append, path, venue, play)
        try:
            await self._shared[shared[0]](*pickle.loads(arguments), scope)
            await scope.close()
        except CallFailed as failure:
            return events, failure
        return events, None


class _Relay:
    """A unit's model. Each call goes by way of the journal and the budget, and comes back here."""

    def __init__(self, link: Link, ticket: int, profile: Profile) -> None:
        self.profile = profile
        self.complete = partial(link.ask, ticket, "complete")
        self.choose = partial(link.ask, ticket, "choose")
        self.embed = partial(link.ask, ticket, "embed")


class PlayAtHome(TownhallError):
    """This unit must be played where the journal is."""


class _NoFailures(ReplyWatcher):
    """Only the run can judge a missing answer, or ask for it again."""

    async def gave_up(self, scope: Scope, request: Request, last: Attempt, reason: str) -> None:
        raise PlayAtHome


class _Away:
    """The venue. A unit that needs it fails here, and is then played where the journal is."""

    mode = "live"

    def __getattr__(self, name: str) -> NoReturn:
        raise LookupError(f"a worker has no {name}")
