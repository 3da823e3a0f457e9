"""Draw people with no study, to look at them or to keep them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Unpack

from pydantic import PrivateAttr, ValidationError

from townhall.api.folders import folder_for
from townhall.api.plan import RunPlan
from townhall.api.settings import Options, Settings, folder_name
from townhall.core.errors import Halted, InputError
from townhall.core.inputs import Permissions, files_in
from townhall.core.text import count, name_key
from townhall.core.written import refuse_to_replace, save_file
from townhall.engine.source_map import describe_mistakes
from townhall.engine.study import PeopleInput, Prepared, Study, roster
from townhall.engine.yaml_text import read_yaml
from townhall.journal import Run
from townhall.people import Panel, Person, Population, gather
from townhall.people.disclosure import columns_line
from townhall.reporting.profile import print_profile
from townhall.reporting.spreadsheet import to_csv, to_jsonl
from townhall.reporting.terminal import Display

if TYPE_CHECKING:
    import pandas

SAVED_AS = (".csv", ".jsonl")


class PeopleStudy(Study[Prepared]):
    """A study that only gathers its people."""

    kind: Literal["people"] = "people"
    _finished_panel: Panel | None = PrivateAttr(None)

    def prepare(self, seed: int) -> Prepared:
        return Prepared(panel=gather(self.people, seed))

    def size(self, prepared: Prepared) -> tuple[int, str]:
        return 0, "people"  # Writing the backstories announces its own steps.

    async def execute(self, run: Run, prepared: Prepared) -> None:
        await run.play([roster(prepared.panel)])
        self._finished_panel = prepared.panel

    def folder(self) -> str:
        """Return the default name of the run's folder."""
        described = self.people.describe if isinstance(self.people, Population) else None
        return folder_name(f"people {described or ''}")


def load_people_study(file: Path, changes: Mapping[str, Any], allow: Iterable[str]) -> PeopleStudy:
    """Return a study of only the `people` in a file, with the command line's changes to them."""
    data, places = read_yaml(file)
    settings = (
        {name_key(name): value for name, value in data.items()} if isinstance(data, dict) else {}
    )
    people = settings.get("people")
    if changes and isinstance(people, list):
        raise InputError(f"{file} lists its people one by one, so none can be drawn or filtered.")
    permissions = Permissions.of(file.parent, allow)
    if changes:
        # What is typed on the command line is the user's own, and relative to the working folder.
        typed = {
            name: value.resolve() for name, value in changes.items() if isinstance(value, Path)
        }
        permissions = replace(permissions, allowed=(*permissions.allowed, *typed.values()))
        in_file = people if isinstance(people, dict) else {"file": people}
        people = {**{name_key(name): value for name, value in in_file.items()}, **changes, **typed}
    try:
        casting = PeopleStudy.model_validate({"people": people}, context=permissions)
    except ValidationError as invalid:
        raise describe_mistakes(invalid, places) from None
    return casting.with_provenance(lines=places)


@dataclass(frozen=True)
class Drawn:
    """People who have been drawn. `people` can be given to a study as it is."""

    people: list[Person] = field(repr=False)
    """The people, in the order in which they were drawn."""
    source: str
    """A sentence that says where they came from."""
    _panel: Panel = field(repr=False)
    _inputs: Sequence[Path] = field(repr=False)

    @property
    def _is_weighted(self) -> bool:
        return any(person.weight != 1 for person in self.people)

    def profile(self) -> "pandas.DataFrame":
        """Return a row for each value of each trait: its people, weighted share and any target."""
        import pandas

        columns = ["trait", "value", "people", "share", "target"]
        return pandas.DataFrame(self._panel.profile(), columns=columns)

    def save(self, file: str | Path) -> None:
        """Write CSV or JSON Lines, with a `weight` column if the people are weighted."""
        file = check_save_path(Path(file), self._inputs)
        records = list(self._records())
        if file.suffix.lower() == ".csv":
            text = to_csv([list(records[0]), *(list(record.values()) for record in records)])
        else:
            text = to_jsonl(records)
        save_file(file, text)

    def _records(self) -> Iterator[dict[str, Any]]:
        traits, is_weighted = self._panel.traits(), self._is_weighted
        if "id" in traits or (is_weighted and "weight" in traits):
            raise InputError("A trait named id or weight cannot be saved. Rename it.")
        for person in self.people:
            told, weight = person.told(), {"weight": person.weight} if is_weighted else {}
            yield {"id": person.id, **{trait: told.get(trait, "") for trait in traits}, **weight}


def draw(people: PeopleInput, **options: Unpack[Options]) -> Drawn:
    """Draw the people that a study with the same `people` and seed would have.

    Only a description calls a model. That is journaled in `out` like a run, and if a limit is
    reached or calls fail it raises `ModelError`, and the same call continues.
    """
    return draw_for(PeopleStudy(people=people), options)


def draw_for(casting: PeopleStudy, options: Options) -> Drawn:
    """Draw a study's people, and have the model write backstories if they are only described."""
    settings, people = Settings.of(options), casting.people
    display = Display(quiet=settings.quiet)
    panel = casting.prepare_and_check(settings.seed).panel
    for note in panel.notes:
        display.note(note)
    if isinstance(people, Population) and people.describe:
        with folder_for(casting, options, casting.folder()).reserve() as folder:
            panel = _write_backstories(casting, panel, Settings.of(options, folder), display)
    source = people.describe_source() if isinstance(people, Population) else "Listed one by one."
    return Drawn([*panel.listing], source, panel, list(files_in(people)))


def print_drawn(drawn: Drawn, saved_as: Path | None) -> None:
    """Print who was drawn and, if they were saved, the setting with which a study uses them."""
    print_profile(drawn.people, drawn.source, drawn._panel.profile())
    if saved_as:
        weighted = ", weight: weight" if drawn._is_weighted else ""
        # A table's names are not told unless they are asked for, even invented ones.
        traits = drawn._panel.traits()
        named = f", {columns_line(traits)}" if "name" in traits else ""
        print(f"\nSaved. In a study, write people: {{file: {saved_as}{weighted}{named}}}")


def check_save_path(file: Path, inputs: Sequence[Path]) -> Path:
    """Return a path to save people to. Raise `InputError` if it is unfit or in use."""
    if file.suffix.lower() not in SAVED_AS:
        raise InputError(f"Cannot save people as {file.name}. End it in {' or '.join(SAVED_AS)}.")
    if file.resolve() in (source.resolve() for source in inputs):
        raise InputError(f"Saving would overwrite {file}, which was just read. Use another name.")
    refuse_to_replace(file.parent, [file.name], "Or use another name.")
    return file


def _write_backstories(
    casting: PeopleStudy, panel: Panel, settings: Settings, display: Display
) -> Panel:
    from townhall.api.running import run_blocking  # Slow to import, and seldom needed.

    results = run_blocking(RunPlan(casting, Prepared(panel=panel)), settings)
    for reason, times in results._report.reasons.items():
        display.note(f"{count(times, 'time')}: {reason}")
    if not results.complete or casting._finished_panel is None:
        problem = results._revision.problem
        raise Halted(f"Not everyone is written yet. {problem} The same command continues.")
    return casting._finished_panel
