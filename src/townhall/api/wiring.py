"""Put a model inside its layers, and a run around them."""

import asyncio
import contextlib
import dataclasses
import gc
from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING, Any

from townhall.api.course import Course
from townhall.api.origins import origin_of
from townhall.api.past_replies import PastReplies
from townhall.api.players import asked_for, choose_model, stand_in
from townhall.api.results import Results
from townhall.api.settings import Settings
from townhall.api.venue import RunVenue
from townhall.api.watched import heeding, showing
from townhall.core.errors import Denied, Halted, InputError, ModelError, Unfit
from townhall.core.model import Model
from townhall.core.venue import Mode
from townhall.journal import Journal, Run
from townhall.memory.deletion import erase_again, erase_marked
from townhall.models.budgeted import Budgeted, Purse
from townhall.models.forked import Era, Forked
from townhall.models.recorded import Recorded
from townhall.models.retrying import Retrying
from townhall.models.standins import Absent, Understudy
from townhall.reports.terminal import Display

if TYPE_CHECKING:
    from townhall.cluster.crew import Crew

_MOST_YOUNG = 50_000


@dataclasses.dataclass
class Wired:
    run: Run
    meter: Purse
    retrying: Retrying
    concurrency: int
    troupe: "_Troupe"
    results: Results = dataclasses.field(init=False)
    """There once an `opened` run has ended."""

    def halt(self, reason: str) -> None:
        """Let the run go on with what its journal holds, and nothing more."""
        self.run.venue.mode = "offline"
        self.troupe.halted = Halted(reason)
        for _, retrying, _ in self.troupe.models.values():
            retrying.halted = self.troupe.halted


class _Troupe:
    """The run's model and its agents' own, each inside its layers, on one budget."""

    def __init__(
        self,
        journal: Journal,
        settings: Settings,
        display: Display,
        mode: Mode,
        crew: "Crew | None",
    ) -> None:
        self._crew = crew
        self._journal = journal
        self._settings = settings
        self._display = display
        self._mode = mode
        self._objects = {asked_for(settings): settings.model}
        self.purse = Purse(settings.max_calls, settings.budget) if mode == "live" else Purse()
        self.models: dict[str, tuple[Model, Retrying, int]] = {}
        self.halted: Halted | None = None
        self.past = PastReplies()

    def add(self, settings: Settings, model: Model) -> tuple[Model, Retrying, int]:
        if self._crew and isinstance(spec := settings.model, str):
            model = self._crew.delegated(
                model, spec, settings.base_url, settings.window, settings.timeout
            )
        most = settings.concurrency
        if self._crew and "concurrency" not in settings.model_fields_set:
            most *= max(self._crew.size, 1)
        most = min(most, model.profile.max_concurrency or most)
        metered = model if self._mode == "offline" else Budgeted(model, self.purse)
        retrying = Retrying(metered, most, self._display.note)
        retrying.halted = self.halted
        replaying = self.past.around(retrying)
        recorded = Recorded(replaying, self._journal, most, live=self._mode != "offline")
        self.models[asked_for(settings)] = recorded, retrying, most
        return self.models[asked_for(settings)]

    def model(self, which: str | Model) -> Model:
        settings = self._settings.for_agent(which)
        if (
            not isinstance(which, str)
            and self._objects.setdefault(which.profile.name, which) is not which
        ):
            raise InputError(
                f"Two models are named {which.profile.name!r}. Give each its own `name`."
            )
        if asked_for(settings) not in self.models:
            if self._mode == "live":
                self.add(settings, choose_model(settings, calling=True))
            else:
                estimating = self._mode == "rehearsal"
                self.add(settings, stand_in(settings, self._journal, estimating=estimating))
        return self.models[asked_for(settings)][0]


@contextlib.asynccontextmanager
async def wire(
    journal: Journal,
    model: Model,
    settings: Settings,
    display: Display,
    *,
    study: dict[str, Any],
    inputs: object,
    course: Course | None = None,
    crew: "Crew | None" = None,
) -> AsyncIterator[Wired]:
    """Open a revision of `study`, and on leaving record how far it got."""
    modes: dict[type, Mode] = {Absent: "offline", Understudy: "rehearsal"}
    mode = modes.get(type(model), "live")
    troupe = _Troupe(journal, settings, display, mode, crew)
    (recorded, retrying, concurrency), meter = troupe.add(settings, model), troupe.purse
    venue = RunVenue(journal, settings, display, mode, troupe.model, meter)
    display.on_event = None if mode == "rehearsal" else settings.on_event
    previous, last_model = journal.latest_revision()
    forks = course.forks if course else ()
    if last_model not in ("", model.profile.name) and not forks:
        display.note(f"This folder was last run with another model, {last_model}.")
    number = journal.begin_revision(
        study, inputs, settings.seed, asked_for(settings), model.profile
    )
    if course and mode != "rehearsal":
        own = [branch.fork for branch, _, _ in forks]
        journal.keep_origin(number, origin_of(course.study, own, settings.out))
    journal.commit()  # The viewer may look at once.
    troupe.past.load(journal.file.parent, number, forks[-1][0] if forks else None)
    if forks:
        eras = [
            Era(
                it.past(),
                Recorded(Absent(before), journal, 1, live=False),
                bool(it.fork.model),
                it.fork.seed,
            )
            for it, before, _ in forks
        ]
        # After an erasure, notes and embeddings of the past may have to be made again.
        settled = frozenset() if troupe.past.has_erasures else forks[-1][0].settled
        recorded = Forked(recorded, eras, settled)
    run = Run(
        journal,
        number,
        model=recorded,
        seed=settings.seed,
        concurrency=concurrency,
        watcher=display,
        venue=venue,
        elsewhere=crew.play if crew else None,
        halted=lambda: retrying.halted,
    )
    try:
        yield Wired(run, meter, retrying, concurrency, troupe)
    except Unfit:
        if number > previous:
            journal.discard_revision(number)
        raise
    finally:
        await venue.close()
        for each, _, _ in troupe.models.values():
            await each.close()
    if isinstance(retrying.halted, Denied) and not meter.spent.prompt_tokens:
        # A mistyped key or name must not put an empty report in place of a good one.
        if number > previous:
            journal.discard_revision(number)
        raise InputError(str(retrying.halted))
    run.finish()
    journal.end_revision(number, run.problem and str(retrying.halted or run.problem))


@contextlib.asynccontextmanager
async def opened(
    model: Model | None,
    settings: Settings,
    display: Display,
    study: dict[str, Any],
    inputs: object,
    course: Course | None = None,
) -> AsyncIterator[Wired]:
    """Hold a run's folder, and write its outputs when the work ends or is interrupted."""
    with Journal.open(settings.out) as journal, showing(settings.out), _collecting_seldom():
        erase_marked(settings.out)
        model = model or stand_in(settings, journal, estimating=False)
        interruption = None
        try:
            async with (
                _crew_for(settings, display) as crew,
                wire(
                    journal,
                    model,
                    settings,
                    display,
                    study=study,
                    inputs=inputs,
                    course=course,
                    crew=crew,
                ) as wired,
            ):
                with heeding(settings.out, display, wired.halt):
                    yield wired
        except (asyncio.CancelledError, KeyboardInterrupt, ModelError) as error:
            interruption = error
        finally:
            journal.commit()
            erase_again(settings.out)
        if not journal.latest_revision()[0] and interruption:  # While its cluster was starting.
            raise interruption
        (results := Results(settings.out)).write()
        if interruption:
            raise interruption
        wired.results, results.spent = results, wired.meter.spent


@contextlib.contextmanager
def _collecting_seldom() -> Iterator[None]:
    """Spare the objects of calls in flight from Python's search for cycles.

    At its own threshold it scans them again and again, which takes a sixth of a survey's CPU.
    """
    young, *older = gc.get_threshold()
    if not 0 < young < _MOST_YOUNG:  # The program has its own idea, or another run is going.
        yield
        return
    gc.set_threshold(_MOST_YOUNG, *older)
    try:
        yield
    finally:
        gc.set_threshold(young, *older)


def _crew_for(settings: Settings, display: Display) -> "AbstractAsyncContextManager[Crew | None]":
    if settings.offline or not settings.cluster:
        return contextlib.nullcontext()
    from townhall.cluster.crew import Crew

    return Crew.join(settings.cluster, display.note)
