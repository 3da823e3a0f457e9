"""What every kind of study has."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator, Discriminator, Field, PrivateAttr, Tag

from townhall.core.data import Data, Line
from townhall.core.direction import Director
from townhall.core.errors import InputError
from townhall.core.events.common import Joined, alias_at
from townhall.core.inputs import NAMES_ONLY
from townhall.core.scope import Scope
from townhall.core.text import name_key, nearest
from townhall.engine.backstories import cast
from townhall.engine.source_map import SourceMap
from townhall.journal import Run, Unit
from townhall.people import Panel, Person, Population, SettingError, from_frame


def _people(given: Any) -> Any:
    files = given if isinstance(given, list | tuple) and given else [given]
    if all(
        isinstance(f, PathLike) or (isinstance(f, str) and (f is given or "." in f)) for f in files
    ):
        return {"file": given}
    return from_frame(given) if hasattr(given, "to_dict") else given


def _form(people: Any) -> str:
    return "<population>" if isinstance(people, Mapping | Population) else "<list>"


Who = Annotated[
    Annotated[Population, Tag("<population>")]
    | Annotated[tuple[Person, ...], Field(min_length=1), Tag("<list>")],
    Discriminator(_form),
    BeforeValidator(_people),
]


class Study(Data):
    """The same validated data, whether it was written in YAML or in Python."""

    kind: str
    title: Line = ""
    people: Who
    """A file's path, a `Population` or its settings, a list, or a data frame."""

    _places: SourceMap | None = PrivateAttr(None)
    _template: tuple[str, Path] | None = PrivateAttr(None)
    """Its name and its passing folder, if it is run straight from a template."""
    _source: tuple[object, ...] = PrivateAttr(())
    """The file or template that it came from. It decides which default folder is its own."""
    _expires: ClassVar[bool] = False
    """Whether a finished run is done afresh even in its own folder."""
    _repeat: int = PrivateAttr(0)
    """For a study that expires, the number of the finished revision that this run follows."""

    def prepare_and_check(self, seed: int) -> Panel:
        """Read and draw the people, and check the study against them."""
        try:
            self._director(panel := self.prepare(seed))
            return panel
        except SettingError as error:
            where = f"{self._places.of(error.place)}: " if self._places else ""
            raise InputError(f"{where}{error}") from None

    @property
    def shows_images(self) -> bool:
        return False

    @property
    def own_models(self) -> list[Any]:
        """The models that it names besides the run's."""
        return []

    def _director(self, panel: Panel) -> Director:
        """Give the one that each unit starts with."""
        return Director()

    async def play(
        self, run: Run, panel: Panel, forks: Sequence[Callable[[Director, int], None]] = ()
    ) -> None:
        """Each of `forks` adds its change to the director of the unit at a position."""
        usual = self._director(panel)

        def director_for(position: int) -> Director:
            director = usual.fresh()
            for direct in forks:
                direct(director, position)
            return director

        run.director_for = director_for
        if isinstance(self.people, Population) and self.people.describe:
            panel = await cast(run, panel, self.people)
            if run.problem:
                return
        await self.execute(run, panel)

    @abstractmethod
    def prepare(self, seed: int) -> Panel: ...

    @abstractmethod
    def size(self, panel: Panel) -> tuple[int, str]:
        """Give the number of steps in all, and what to call them on a progress bar."""

    @abstractmethod
    async def execute(self, run: Run, panel: Panel) -> None:
        """Divide the work into units and play them, in stages if some need others' events."""


def stored(study: Study) -> dict[str, Any]:
    """Give the study as reports read it: the people are events, and paths are private."""
    listed = {it: None for it in ("people", "tasks") if isinstance(getattr(study, it, None), tuple)}
    settings = study.model_dump(mode="json", exclude=set(listed), context=NAMES_ONLY) | listed
    return settings | ({"repeat": study._repeat} if study._repeat else {})


def check_by(by: Sequence[str], panel: Panel) -> None:
    traits = panel.traits()
    for index, trait in enumerate(by):
        if name_key(trait) not in map(name_key, traits):
            hint = f"{nearest(trait, traits)} To use another, add it to `columns`."
            message = f"{trait!r} is not among the columns that the model is told. {hint}"
            raise SettingError(message, "by", index)


def roster(panel: Panel, *, testers: bool = False) -> Unit:
    """Put people on the record, so that a report knows of them even if they never answer."""

    async def work(scope: Scope) -> None:
        has_own_ids = any(p.id != str(number) for number, p in enumerate(panel.listing, 1))
        for position, p in enumerate(panel.listing):
            scope.emit(
                Joined(
                    person=p.id,
                    name=p.name,
                    told=p.told(),
                    weight=p.weight,
                    tester=testers,
                    alias=alias_at(position) if has_own_ids else "",
                )
            )

    return Unit(("testers" if testers else "roster",), panel.identity(), work)
