"""Records and judgements from a transcript that was made elsewhere."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from townhall.core.data import mistake
from townhall.core.inputs import InputFile
from townhall.core.keywords import OneOrMore, PathInput
from townhall.engine.study import Prepared, Study
from townhall.journal import Run, record
from townhall.people import Panel, Person, SettingError
from townhall.records.reading import TranscriptSettings
from townhall.studies.extraction.events import TranscriptImported
from townhall.studies.extraction.transcripts import read_transcript


@dataclass(frozen=True, kw_only=True)
class PreparedExtraction(Prepared):
    """The transcript, as it was read. An extraction has no people."""

    quoted: TranscriptImported

    def identity(self) -> object:
        return asdict(self.quoted)

    def traits(self) -> list[str]:
        return ["the transcript"]


def _find_transcript(path: Path) -> Path:
    """Return the transcript in a run's folder. The path of a file is returned as it is."""
    file = path / "transcript.jsonl"
    if path.is_dir() and file.is_symlink():  # It could lead out of where a study may read.
        raise mistake(f"{file} is a link. Name the transcript's own file.")
    return file if path.is_dir() else path


class Extraction(TranscriptSettings, Study[PreparedExtraction]):
    """A study that fills in records from a transcript, and judges claims about it."""

    kind: Literal["extraction"] = "extraction"
    """Marks a study file as an extraction."""
    people: Annotated[tuple[Person, ...], Field(max_length=0)] = ()
    """This stays empty. The speakers are read from the transcript."""
    transcript: Annotated[InputFile, AfterValidator(_find_transcript)]
    """The transcript to read: a file, or the folder of a discussion's run."""

    if TYPE_CHECKING:  # The keywords take looser values than the fields hold.

        def __init__(
            self,
            *,
            transcript: PathInput,
            title: str | None = None,
            extract: Mapping[str, Any] | None = None,
            claims: OneOrMore[str] | None = None,
            people: tuple[()] | None = None,
            kind: Literal["extraction"] | None = None,
        ) -> None: ...

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not (self.extract or self.claims):
            raise mistake("there is nothing to find out. Add `extract` or `claims`.")
        return self

    def prepare(self, seed: int) -> PreparedExtraction:
        lines = read_transcript(self.transcript)
        for name, extract in self.extract.items():
            if extract.each == "speaker" and not any(line.speaker for line in lines):
                message = f"{self.transcript} names no speaker. Begin each turn like `Ana: Hello`."
                raise SettingError(message, "extract", name, "each")
        speakers = list(dict.fromkeys(line.speaker for line in lines if line.speaker))
        note = f"Speakers in {self.transcript.name}: {', '.join(speakers[:30]) or 'none'}."
        return PreparedExtraction(
            panel=Panel([], [], [note]), quoted=TranscriptImported(lines=tuple(lines))
        )

    def size(self, prepared: PreparedExtraction) -> tuple[int, str]:
        return 0, "steps"

    async def execute(self, run: Run, prepared: PreparedExtraction) -> None:
        await run.play([record("transcript", [prepared.quoted])])
        await self.read_from_transcript(run, prepared.quoted.lines)
