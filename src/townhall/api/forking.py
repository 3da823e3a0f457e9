"""Fork a run: build its study again, copy its journal, and play on from a moment with a change."""

import contextlib
import functools
import itertools
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Unpack

from townhall.analysis.spread import mentions
from townhall.api import running
from townhall.api.backends import identify_model
from townhall.api.blocking import block_on
from townhall.api.folders import FolderChoice, Source, reuse_for
from townhall.api.origins import REMEDY, UnreadableStudy, restore_origin
from townhall.api.plan import RunPlan
from townhall.api.results import Results
from townhall.api.settings import Options, Settings, folder_name
from townhall.core.clock import TimeOfDay
from townhall.core.errors import InputError
from townhall.core.files import folder_of
from townhall.core.inputs import files_in
from townhall.core.keywords import OneOrMore, SettingsInput
from townhall.core.model import Profile
from townhall.core.text import DELETED, digest
from townhall.engine.forks import Branch, Fork
from townhall.engine.kinds import clock_of
from townhall.engine.reports import report_for
from townhall.engine.study import Study, stored
from townhall.journal import Revision, read_revision
from townhall.journal.erasure import has_erasures
from townhall.journal.history import copy_journal
from townhall.models.resolve import is_known
from townhall.reporting.report import Report
from townhall.reporting.terminal import Display
from townhall.society.events import NewsSeeded
from townhall.tools.workspace import FOLDER


def fork(
    run: str | Path,
    at: str | int,
    *,
    say: str | None = None,
    interventions: OneOrMore[SettingsInput] = (),
    without: OneOrMore[int] = (),
    study: Study | None = None,
    allow: Iterable[str] = (),
    **options: Unpack[Options],
) -> Results:
    """Branch a run at a step's number or a time, into the folder `out`, and return the results.

    What happened before that moment is replayed, and costs nothing. `say` replaces that step's
    message, `interventions` are as in a study, and `without` has the numbers of the study's own
    that are not to fire. A `model` or `seed` holds from the fork on. Give `study` if the run's own
    held Python objects, which are not stored, and `allow` as for `load_study`.
    """
    with forking(run, study, allow, options) as parent:
        return parent.branch(
            Fork(
                revision=parent.number, at=at, say=say, interventions=interventions, without=without
            )
        )


@contextlib.contextmanager
def forking(
    run: str | Path,
    study: Study | None,
    allow: Iterable[str],
    options: Options,
    name: str = "fork",
    *,
    continues: bool = False,
) -> Iterator["Parent"]:
    """Yield a run that is ready to be forked. `name` is the end of the default folder's name."""
    folder = folder_of(Path(run))
    revision = read_revision(folder)
    settings = Settings.of(options)
    if settings.base_url and "model" not in options and not revision.model.startswith("server:"):
        raise InputError("--base-url needs --model: the name that this server knows it by.")
    if options.get("out") and settings.out.resolve() == folder.resolve():
        raise InputError(f"A fork leaves {folder} as it is, so it needs another --out.")
    with reopen_run(folder, revision, study, allow, settings) as parent:
        choice = FolderChoice(
            options.get("out"),
            f"{folder_name(folder.resolve().name)}-{name}",
            Source.named(folder, revision.fingerprint.hex(), len(revision.events)),
            reuse_for(parent.plan.study, options, continues=continues),
        )
        with choice.reserve() as out:
            yield replace(parent, options=Settings.of(options, out))


@contextlib.contextmanager
def reopen_run(
    folder: Path, revision: Revision, study: Study | None, allow: Iterable[str], settings: Settings
) -> Iterator["Parent"]:
    """Build a run's study again, check that it is what was run, and yield it as a `Parent`."""
    with restore_origin(revision, folder, study, allow) as origin:
        try:
            original_settings = settings.model_copy(update={"seed": revision.seed})
            prepared = running.prepare_study(origin.study, original_settings, revision)
        except InputError as error:
            raise UnreadableStudy(str(error)) from None
        lineage, given_settings = revision.study.get("forks", []), stored(study) if study else {}
        inputs = digest(revision.study, prepared.identity(), revision.seed, revision.model)
        is_same = inputs == revision.fingerprint and all(
            revision.study.get(key, value) == value for key, value in given_settings.items()
        )
        if not is_same and DELETED in revision.origin and has_erasures(folder):
            # The stored study is redacted, so it cannot vouch for any file that it names.
            if not study and any(files_in(origin.study)):
                raise InputError(f"Words of the study of {folder} were deleted. {REMEDY}")
        elif not is_same:
            raise InputError(
                f"The study, or a file that it reads, is not as it was when {folder} was run, or "
                "this version reads it differently. Put it back, or run it into that folder again "
                "first."
            )
        repeated = origin.study.with_provenance(repeat=revision.study.get("repeat", 0))
        course = RunPlan(repeated, prepared)
        for earlier_fork, summary in zip(origin.forks, lineage, strict=True):
            course = _add_fork(
                course, earlier_fork, read_revision(folder, earlier_fork.revision), summary
            )
        yield Parent(folder, revision, course, settings)


def _add_fork(course: RunPlan, fork: Fork, parent: Revision, summary: dict[str, Any]) -> RunPlan:
    """Return the plan with one more fork at its end."""
    branch = Branch.of(fork, parent, course.study, course.prepared.panel)
    for earlier, _, _ in course.forks:
        is_before = len(branch.moment.past) < len(earlier.moment.past)
        if is_before and (earlier.fork.model or earlier.fork.seed is not None):
            raise InputError(
                f"This run took another model or seed at {earlier.moment.label}. Fork it from "
                "there on, or fork its parent."
            )
    before = Profile(name=parent.model, window=parent.window)
    return replace(course, forks=(*course.forks, (branch, before, summary | branch.summary())))


@dataclass(frozen=True)
class Parent:
    """A stored run whose study has been built again, so that it can be forked."""

    folder: Path
    revision: Revision
    plan: RunPlan
    """The plan that the run followed, with any forks that led to it."""
    options: Settings
    """The options that the user gave for the fork."""
    is_estimate: bool = False
    """Whether this is for an estimate, which asks no server which weights it has."""

    @property
    def number(self) -> int:
        """The number of the revision that is forked."""
        return self.revision.number

    @property
    def seed(self) -> int:
        """The seed that was in force at the run's end."""
        seeds = (branch.fork.seed for branch, _, _ in reversed(self.plan.forks))
        return next((seed for seed in seeds if seed is not None), self.revision.seed)

    @functools.cached_property
    def _other_model(self) -> str:
        """The name of the model that was given, if it is not the parent's."""
        options = self.options
        if "model" not in options.model_fields_set or (
            options.model == self.revision.asked_for
            and (options.offline or not options.base_url)
            and self._is_served
        ):
            return ""
        folder = options.out if (options.out / "run.db").exists() else self.folder
        name = identify_model(folder, options, may_ask=not self.is_estimate)
        return name if name != self.revision.model else ""

    @property
    def _is_served(self) -> bool:
        return self.revision.model.startswith("server:")

    def settings(self, *, changed: bool = True) -> Settings:
        """Return the options with which to play a fork, or without `changed` its control.

        Unless a model was given, a fork has its parent's. If that cannot be reached, the fork only
        replays.
        """
        options, asked = self.options, self.revision.asked_for
        overrides: dict[str, Any] = {"seed": self.revision.seed}
        if not (changed and self._other_model):
            overrides["window"] = self.revision.window
            if self._other_model or isinstance(options.model, str):
                is_reached = bool(options.base_url) if self._is_served else is_known(asked)
                overrides |= {"model": asked, "offline": options.offline or not is_reached}
                overrides["base_url"] = options.base_url if self._is_served else None
                overrides["price"] = None if self._other_model else options.price
        return options.model_copy(update=overrides)

    @functools.cached_property
    def report(self) -> Report:
        """The report of the run that is forked."""
        return report_for(self.revision)

    def plan_fork(self, fork: Fork, seed: int | None, *, changed: bool = True) -> RunPlan:
        """Return a fork's plan. Without `changed`, it keeps the parent's model."""
        overrides = {
            "model": self._other_model if changed else "",
            "seed": None if seed == self.seed else seed,
        }
        measures = self.report.measures() if self.revision.complete else {}
        summary = {"parent": self.folder.resolve().name, "measures": measures}
        return _add_fork(self.plan, fork.model_copy(update=overrides), self.revision, summary)

    def given_seed(self) -> int | None:
        """Return the seed that the user gave for the fork, or None."""
        return self.options.seed if "seed" in self.options.model_fields_set else None

    def estimate(self, fork: Fork) -> running.Estimate:
        """Estimate what a fork would take, without calling a model."""
        if not self.is_estimate:
            return replace(self, is_estimate=True).estimate(fork)
        settings = self.settings()
        if self._is_served and not (self._other_model or settings.base_url):
            settings = settings.model_copy(update={"base_url": "http://localhost"})  # Never called.
        course = self.plan_fork(fork, self.given_seed())
        source = settings.out if (settings.out / "run.db").exists() else self.folder
        return block_on(running.estimate_plan(course, settings, source))

    def branch(self, fork: Fork) -> Results:
        """Play a fork into its folder, and return its results."""
        course, out = self.plan_fork(fork, self.given_seed()), self.options.out
        if (out / "effects.json").exists():
            raise InputError(f"{out} holds a comparison over seeds. Use another --out.")
        self.introduce(course.forks[-1][0])
        return self.play(course, self.settings(), self.folder)

    def introduce(self, branch: Branch) -> None:
        """Tell the user where the fork is, and warn if its words count as spreading news."""
        note, moment = Display(quiet=self.options.quiet).note, branch.moment
        when, clock = "", clock_of(self.revision)
        if moment.step and isinstance(clock, TimeOfDay):
            when = f" ({clock.format(getattr(moment.step, 'time', 0))})"
        note(f"Forking {self.folder} at {moment.label}{when}.")
        for news, intervention in itertools.product(
            self.revision.all(NewsSeeded), branch.fork.interventions
        ):
            for word in (
                word
                for word in news.words
                if mentions([word], f"{intervention.announce} {intervention.whisper}")
            ):
                note(f"The change has the word {word!r}, so it counts as telling {news.id!r}.")

    def play(self, course: RunPlan, settings: Settings, source: Path) -> Results:
        """Play a fork's plan on a copy of the journal in `source`."""
        if settings.offline and not self.options.offline:
            Display(quiet=settings.quiet).note(
                f"The parent's model was {self.revision.model}. For any new call, give it again "
                "with --model and --base-url."
            )

        def begin() -> None:
            is_new = not (settings.out / "run.db").exists()
            self.copy(source, settings.out)
            if not is_new and (held := read_revision(settings.out)).number > self.number:
                theirs, ours = held.study.get("forks", [{}])[-1], course.forks[-1][2]
                if any(theirs.get(key) != ours[key] for key in ("at", "changes")):
                    Display(quiet=settings.quiet).note(
                        f"The fork that {settings.out} held stays as its revision {held.number}."
                    )

        return running.run_blocking(course, settings, before_opening=begin)

    def copy(self, source: Path, out: Path) -> None:
        """Copy the journal and the workspaces to `out`, unless it has this past already."""
        if (out / "run.db").exists():
            with contextlib.suppress(InputError):
                theirs = read_revision(out, self.number)
                is_same = [*theirs.events] == [*self.revision.events]
                if not is_same and has_erasures(out):  # It may have lost what its parent has.
                    is_same = theirs.started == self.revision.started
                if is_same and theirs.fingerprint == self.revision.fingerprint:
                    return
            raise InputError(
                f"{out} holds another run, or this one as it was earlier. Use another --out."
            )
        copy_journal(source, out)
        if (self.folder / FOLDER).is_dir() and not (out / FOLDER).exists():
            shutil.copytree(self.folder / FOLDER, out / FOLDER, symlinks=True)
