"""All that the page can do, as opposed to read."""

import contextlib
import functools
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from townhall.api.forking import Parent, reopened
from townhall.api.origins import UnreadableStudy
from townhall.api.plan import RunPlan
from townhall.api.running import prepare_study
from townhall.api.settings import Amount, Options, Settings
from townhall.core.data import Data, Line, Paragraphs
from townhall.core.errors import InputError
from townhall.core.events.base import step_types
from townhall.core.events.teams import Waiting
from townhall.engine.forks import Fork
from townhall.engine.loader import load_study
from townhall.journal import read_revision
from townhall.journal.inbox import ask_to_stop, leave_answer, leave_decision
from townhall.journal.progress import read_progress
from townhall.journal.schema import FILE
from townhall.models.embedded.catalogue import CATALOGUE
from townhall.models.remote.providers import PROVIDERS
from townhall.reporting.view import Json
from townhall.viewer import interviews, status
from townhall.viewer.drafts import Draft, Uploads, write_study
from townhall.viewer.jobs import Jobs, Plan
from townhall.viewer.library import Library, Shown
from townhall.viewer.ratings import Rating, rate

_OF_A_MODEL = "model", "base_url", "price", "window"


class LimitsRequest(Data):
    estimate: bool = False
    """Whether only to say what it would take."""
    budget: Amount | None = None
    max_calls: Annotated[int, Field(ge=0)] | None = None


class Starting(LimitsRequest):
    draft: Draft
    model: Line = ""


class Branching(LimitsRequest):
    place: Annotated[int, Field(ge=0, lt=2**53)] | None = None
    at: Line = ""
    say: Paragraphs = ""
    announce: Paragraphs = ""


class Answering(Data):
    id: Line
    answer: str


class Deciding(Data):
    id: Line
    arguments: str | None = None
    """JSON that replaces all the arguments of an approved call."""
    reason: str = ""


class Actions:
    """`options` and `allow` are those of the command. The page can only lower their limits."""

    def __init__(
        self, library: Library, options: Options, allow: Sequence[str], scratch: Path
    ) -> None:
        self._library, self._options, self._allow = library, options, allow
        self.model = str(Settings.of(options, "").model)
        self.uploads = Uploads(scratch)
        self.jobs = Jobs()

    def on_run(self, run: Shown, verb: str, given: Json) -> Json:
        if run.number:
            raise InputError("An earlier revision can only be read.")
        match verb:
            case "continue":
                wishes = LimitsRequest(**given)
                return self._carry_out(wishes, self._continuing(run, wishes))
            case "fork":
                change = Branching(**given)
                forking = functools.partial(self._forking, run, change)
                return self._in_new_folder(change, f"{run.folder.name} fork", forking)
            case "stop" if read_progress(run.folder):
                ask_to_stop(run.folder)
            case "answer":
                answer = Answering(**given)
                if _waiting(run, answer.id).form == "approval":
                    raise InputError("Words cannot approve a call. Approve or refuse it.")
                leave_answer(run.folder, answer.id, answer.answer)
            case "approve":
                call = Deciding(**given)
                leave_decision(run.folder, call.id, _waiting(run, call.id).approve(call.arguments))
            case "refuse":
                call = Deciding(**given)
                leave_decision(run.folder, call.id, _waiting(run, call.id).refuse(call.reason))
            case "rate":
                return rate(run, Rating(**given))
            case "interview":
                options = self._like_its_own(run, LimitsRequest())
                return interviews.ask(run, interviews.InterviewRequest(**given), options)
            case _:
                raise InputError("That cannot be done to this run now.")
        return {}

    def start(self, given: Json) -> Json:
        wishes = Starting(**given)
        title = str(wishes.draft.words.get("title") or wishes.draft.template)
        return self._in_new_folder(wishes, title, functools.partial(self._starting, wishes))

    def head(self, run: Shown) -> Json:
        """Add what only the viewer knows: that a run is about to begin, or why it could not."""
        if self.jobs.is_starting(run.folder) and not run.number:
            return status.unbegun(run, "starting", "")
        failure, found = self.jobs.failures.get(run.folder, ""), status.row(run)
        if failure and not (run.folder / FILE).exists():
            return status.unbegun(run, "failed", failure)
        return found | ({"problem": failure} if failure and found.get("problem") else {})

    def _carry_out(self, wishes: LimitsRequest, planning: AbstractContextManager[Plan]) -> Json:
        with contextlib.ExitStack() as held:
            plan = held.enter_context(planning)
            if wishes.estimate:
                return plan.estimate()
            self.jobs.start(plan, held)
        return {"key": self._library.add(plan.settings.out).key}

    def _in_new_folder(
        self,
        wishes: LimitsRequest,
        title: str,
        planning: Callable[[Path], AbstractContextManager[Plan]],
    ) -> Json:
        """The folder is kept only if work begins in it."""
        folder = Path(tempfile.mkdtemp()) if wishes.estimate else self._library.new_folder(title)
        try:
            return self._carry_out(wishes, planning(folder))
        except InputError as error:  # Whoever fills in a form has seen no file.
            lines = re.sub(
                rf"{re.escape(str(folder / 'study.yaml'))}, line \d+[,:] ", "", str(error)
            )
            raise InputError(lines.replace(f"{folder}/", "")) from None
        finally:
            if folder not in self.jobs.folders():
                shutil.rmtree(folder)

    def _limited(self, wishes: LimitsRequest) -> dict[str, Any]:
        options: dict[str, Any] = {**self._options, "quiet": True, "wait": True}
        for name in "budget", "max_calls":
            limits = (it for it in (options.get(name), getattr(wishes, name)) if it is not None)
            options[name] = min(limits, default=None)
        return options | {"on_question": lambda question: None}

    def _like_its_own(self, run: Shown, wishes: LimitsRequest) -> Any:
        """A run goes on with its own model. The command's is for new studies."""
        with run.tape() as tape:
            model, asked_for = tape.head.model, tape.head.asked_for
        is_served, unfit = model.startswith("server:"), {"model", "seed"}
        if not is_served:
            unfit.add("base_url")
        elif not self._options.get("base_url"):
            raise InputError(
                f"This run's model, {asked_for}, is on a server of your own. Start the viewer "
                "with its --base-url."
            )
        if asked_for != self._options.get("model", asked_for):
            unfit |= {"price", "window"}
        return {k: it for k, it in self._limited(wishes).items() if k not in unfit}

    @contextlib.contextmanager
    def _starting(self, wishes: Starting, folder: Path) -> Iterator[Plan]:
        options, model = self._limited(wishes), wishes.model or self.model
        if model != self.model:
            provider, _, name = model.partition(":")
            if not (model in CATALOGUE or (provider in PROVIDERS and name)):
                raise InputError(
                    "Write a model like local or openai:NAME. For a file or a server of your own, "
                    "start the viewer with --model."
                )
            options = {k: it for k, it in options.items() if k not in _OF_A_MODEL}
        settings = Settings(**{**options, "model": model, "out": folder})
        study = load_study(write_study(wishes.draft, self.uploads, folder), allow=self._allow)
        yield Plan(RunPlan(study, prepare_study(study, settings)), settings, folder)

    @contextlib.contextmanager
    def _parent(self, run: Shown, wishes: LimitsRequest, out: Path) -> Iterator[Parent]:
        settings = Settings(**self._like_its_own(run, wishes) | {"out": out})
        try:
            with reopened(run.folder, read_revision(run.folder), None, self._allow, settings) as it:
                yield it
        except UnreadableStudy:  # Its files may lie outside the folder, so none is quoted.
            raise InputError(
                "A file that this study reads has moved or changed. Put it back, or run the "
                "study from a terminal, which says more."
            ) from None

    @contextlib.contextmanager
    def _continuing(self, run: Shown, wishes: LimitsRequest) -> Iterator[Plan]:
        with self._parent(run, wishes, run.folder) as parent:
            yield Plan(parent.course, _reached(parent), run.folder)

    @contextlib.contextmanager
    def _forking(self, run: Shown, change: Branching, folder: Path) -> Iterator[Plan]:
        with run.tape() as tape:
            at = change.at if change.place is None else tape.count(step_types(), change.place) + 1
        with self._parent(run, change, folder) as parent:
            news = [{"announce": change.announce}] * bool(change.announce)
            fork = Fork(revision=parent.number, at=at, say=change.say or None, interventions=news)
            copy = functools.partial(parent.copy, run.folder, folder)
            yield Plan(parent.course_of(fork, None), _reached(parent), run.folder, copy)


def _waiting(run: Shown, id_: str) -> Waiting:
    for question in status.waiting_in(run):
        if question.id == id_:
            return question
    raise InputError("The run is no longer waiting for that answer.")


def _reached(parent: Parent) -> Settings:
    if (settings := parent.settings()).offline and not parent.given.offline:
        raise InputError(
            f"The viewer cannot reach this run's model, {parent.revision.model}. Use the program "
            "that ran it."
        )
    return settings
