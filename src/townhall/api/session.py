"""Open a run for a conversation that the caller's own code directs."""

import contextlib
import uuid
from collections.abc import AsyncIterator
from typing import Unpack

from townhall.api.folders import FolderChoice, Source
from townhall.api.model_choice import load_model
from townhall.api.settings import Options, Settings, folder_name
from townhall.api.wiring import open_run
from townhall.core.errors import CallFailed
from townhall.core.scope import Scope
from townhall.engine.reports import check_outputs
from townhall.reporting.terminal import Display


@contextlib.asynccontextmanager
async def convene(title: str = "", **options: Unpack[Options]) -> AsyncIterator[Scope]:
    """Yield a scope in which to play agents of your own, journaled and budgeted like a study.

    The same code run into the same folder replays its calls for free. Without `out`, it gets a
    new folder if it used a tool, a function or a person last time. A transcript and a report are
    written on leaving. A limit or a failed call raises `ModelError`.
    """
    name = folder_name(title) or "conversation"
    choice = FolderChoice(options.get("out"), name, Source.named("conversation"), "model only")
    with choice.reserve() as folder:
        settings = Settings.of(options, folder)
        async with open_conversation(title, settings, Display(quiet=settings.quiet)) as scope:
            yield scope


@contextlib.asynccontextmanager
async def open_conversation(
    title: str, settings: Settings, display: Display, traits: list[str] | None = None
) -> AsyncIterator[Scope]:
    """Open a run of one unit, and yield its scope. `traits` are what the model will be told."""
    study = {"kind": "conversation", "title": title}
    # What the caller's code will do is unknown, so it is never taken as finished already.
    inputs, failure = uuid.uuid4().hex, None
    check_outputs("conversation", settings.out)
    model = load_model(settings, display, traits)
    async with open_run(model, settings, display, study, inputs) as session:
        try:
            with session.run.unit(("conversation",), inputs) as scope:
                assert scope
                yield scope
                await scope.close()
        except CallFailed as error:
            failure = error
    if failure:
        raise failure
