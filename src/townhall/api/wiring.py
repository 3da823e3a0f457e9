"""Put a model inside its layers, and a run around them."""

import asyncio
import contextlib
import dataclasses
import gc
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING, Any

from townhall.api.backends import Backends
from townhall.api.model_choice import asked_for, stand_in
from townhall.api.origins import origin_of
from townhall.api.past_replies import PastReplies
from townhall.api.plan import RunPlan
from townhall.api.results import Results
from townhall.api.run_context import JournalContext
from townhall.api.settings import Settings
from townhall.api.watched import heeding, showing
from townhall.core.errors import Denied, Halted, InputError, ModelError, Unfit
from townhall.core.model import Model, Profile
from townhall.core.run_context import RunMode
from townhall.engine.forks import Branch
from townhall.journal import Journal, Run
from townhall.memory.deletion import erase_again, erase_marked
from townhall.models.budgeted import Budget
from townhall.models.forked import AncestorFork, Forked
from townhall.models.monitor import ReplyMonitor
from townhall.models.recorded import Recorded
from townhall.models.standins import DryRunModel, OfflineModel
from townhall.reporting.terminal import Display

if TYPE_CHECKING:
    from townhall.cluster.pool import WorkerPool

_MOST_YOUNG = 50_000
ForkStep = tuple[Branch, Profile, dict[str, Any]]


@dataclasses.dataclass
class OpenRun:
    """A run whose journal is open, with the budget and the back ends behind it."""

    run: Run
    meter: Budget
    concurrency: int
    backends: Backends
    results: Results = dataclasses.field(init=False)
    """There once an `open_run` block has ended."""

    def halt(self, reason: str) -> None:
        """Let the run go on with what its journal holds, and nothing more."""
        self.run.context.mode = "offline"
        self.backends.halt(Halted(reason))


@contextlib.asynccontextmanager
async def open_revision(
    journal: Journal,
    model: Model,
    settings: Settings,
    display: Display,
    *,
    study: dict[str, Any],
    inputs: object,
    plan: RunPlan | None = None,
    workers: "WorkerPool | None" = None,
    monitors_local: bool = True,
) -> AsyncIterator[OpenRun]:
    """Open a revision of `study`, and on leaving record how far it got.

    A model whose replies are mostly unusable halts the run. Without `monitors_local` that holds
    only for remote ones, since learning measures small models that are meant to fail.
    """
    modes: dict[type, RunMode] = {OfflineModel: "offline", DryRunModel: "rehearsal"}
    mode = modes.get(type(model), "live")
    forks = plan.forks if plan else ()
    async with contextlib.AsyncExitStack() as stack:
        backends = Backends(journal, settings, display, mode, workers)
        stack.push_async_callback(backends.aclose)
        main, meter = backends.add(settings, model), backends.purse
        await main.recorded.start()
        other_models = await backends.with_other_weights(plan.study.own_models if plan else ())
        if forks and mode == "live":
            _check_fork_model(forks[-1], model.profile)
        context = JournalContext(journal, settings, display, mode, backends.model, meter)
        stack.push_async_callback(context.close)
        display.on_event = None if mode == "rehearsal" else settings.on_event
        previous, last_model = journal.latest_revision()
        if last_model not in ("", model.profile.name) and not forks:
            display.note(f"This folder was last run with another model, {last_model}.")
        number = journal.begin_revision(
            study, inputs, settings.seed, asked_for(settings), model.profile
        )
        if plan and mode != "rehearsal":
            own = [branch.fork for branch, _, _ in forks]
            journal.keep_origin(number, origin_of(plan.study, own, settings.out))
        journal.commit()  # The viewer may look at once.
        backends.past.load(journal.file.parent, number, forks[-1][0] if forks else None)

        def judged(name: str) -> Model | None:
            retrying = (backends.named(name) or main).retrying
            is_monitored = monitors_local or retrying.profile.destination
            return retrying if mode == "live" and is_monitored else None

        retry_missing = settings.retry_missing and mode != "offline" and journal.has_missing()
        past = frozenset(path for branch, _, _ in forks for path in branch.past())
        monitor = ReplyMonitor(
            journal, judged, backends.halt, retry_missing=retry_missing, past=past
        )
        run = Run(
            journal,
            number,
            model=_forked(main.recorded, forks, journal, backends.past) if forks else main.recorded,
            seed=settings.seed,
            concurrency=main.concurrency,
            watcher=display,
            context=context,
            elsewhere=workers.play if workers else None,
            halted=lambda: main.retrying.halted,
            replies=monitor,
            retry_missing=retry_missing,
            other_models=other_models,
        )
        try:
            yield OpenRun(run, meter, main.concurrency, backends)
            halted = main.retrying.halted
            await monitor.check_at_end()
        except Unfit:
            if number > previous:
                journal.discard_revision(number)
            raise
        finally:
            monitor.forget_doubts()
            if monitor.problem:
                backends.forget_ignored_fields()
    if isinstance(halted, Denied) and not meter.spent.prompt_tokens:
        # A mistyped key or name must not put an empty report in place of a good one.
        if number > previous:
            journal.discard_revision(number)
        raise InputError(str(halted))
    unfinished = run.problem and str(halted or run.problem)
    if problem := monitor.problem or backends.problem or unfinished:
        run.mark_incomplete(problem)
    run.finish()
    journal.end_revision(number, run.problem)


def _forked(model: Model, forks: Sequence[ForkStep], journal: Journal, past: PastReplies) -> Forked:
    eras = []
    for branch, before, _ in forks:
        parent = Recorded(OfflineModel(before), journal, 1, live=False)
        eras.append(AncestorFork(branch.past(), parent, bool(branch.fork.model), branch.fork.seed))
    # After an erasure, notes and embeddings of the past may have to be made again.
    return Forked(model, eras, frozenset() if past.has_erasures else forks[-1][0].settled)


def _check_fork_model(step: ForkStep, profile: Profile) -> None:
    """A fork that was to keep its parent's model must not go on with other weights."""
    branch, before, _ = step
    if profile.addresses and profile.name != (expected := branch.fork.model or before.name):
        raise InputError(
            f"{profile.destination} serves {profile.name}, and this fork was to go on with "
            f"{expected}. To change the model from the fork on, give --model as well as --base-url."
        )


@contextlib.asynccontextmanager
async def open_run(
    model: Model | None,
    settings: Settings,
    display: Display,
    study: dict[str, Any],
    inputs: object,
    plan: RunPlan | None = None,
    *,
    monitors_local: bool = True,
) -> AsyncIterator[OpenRun]:
    """Hold a run's folder, and write its outputs when the work ends or is interrupted."""
    with Journal.open(settings.out) as journal, showing(settings.out), _collecting_seldom():
        erase_marked(settings.out)
        model = model or stand_in(settings, journal, estimating=False)
        interruption = None
        try:
            async with (
                _join_cluster(settings, display) as workers,
                open_revision(
                    journal,
                    model,
                    settings,
                    display,
                    study=study,
                    inputs=inputs,
                    plan=plan,
                    workers=workers,
                    monitors_local=monitors_local,
                ) as session,
            ):
                with heeding(settings.out, display, session.halt):
                    yield session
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
        session.results, results.spent = results, session.meter.spent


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


def _join_cluster(
    settings: Settings, display: Display
) -> "AbstractAsyncContextManager[WorkerPool | None]":
    if settings.offline or not settings.cluster:
        return contextlib.nullcontext()
    from townhall.cluster.pool import WorkerPool

    return WorkerPool.join(settings.cluster, display.note)
