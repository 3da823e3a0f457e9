"""Load a study file, or say line by line what is wrong with it."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from pydantic import ValidationError

from townhall.core.data import Data
from townhall.core.errors import InputError
from townhall.core.inputs import Reach
from townhall.core.text import name_key, nearest
from townhall.studies import KINDS, Question, Study
from townhall.studies.places import mistakes
from townhall.studies.questions import Questions
from townhall.studies.yaml_text import read_yaml


class _Codebook(Data):
    questions: Questions


def load_study(path: str | Path, *, allow: Iterable[str] = ()) -> Study:
    """Read a study file, or the `study.yaml` in a folder.

    A study file is data, so it may read only from its own folder and the working folder.
    `allow` takes what `--allow` does: `["read:FOLDER"]` adds another, and `["code"]` lets it run
    its own functions.
    """
    path = Path(path)
    path = path / "study.yaml" if path.is_dir() else path
    reach = Reach.of(path.parent, allow)
    data, places = read_yaml(path)
    if not isinstance(data, dict):
        raise InputError(
            f"{path}, line 1: a study is settings, starting with one like `kind: survey`. "
            "`townhall new survey` writes an example."
        )
    key = next((key for key in data if name_key(key) == "kind"), None)
    if key is None:
        typo = next((key for key in data if nearest(key, ["kind"]).startswith("Did")), None)
        hint = f"Is {typo!r} meant to be 'kind'?" if typo else nearest("", KINDS)
        raise InputError(f"{places.of([typo or ''])}: the study has no 'kind'. {hint}")
    if (kind := name_key(str(data[key]))) not in KINDS:
        hint = nearest("discussion" if kind == "focus_group" else kind, KINDS)
        raise InputError(f"{places.of([key])}: there is no kind {data[key] or ''!r}. {hint}")

    try:
        study = KINDS[kind].model_validate({**data, key: kind}, context=reach)
    except ValidationError as invalid:
        raise mistakes(invalid, places) from None
    study._places, study._source = places, (path.resolve(),)
    return study


def load_questions(path: Path) -> tuple[Sequence[Question], dict[str, str]]:
    """Read what a backtest needs from a list of questions, such as a codebook, and their topics."""
    data, places = read_yaml(path)
    needed = ("id", "text", "type", "options", "ordinal", "scale", "labels", "rows", "pinned")
    bare = not isinstance(data, dict)
    if not bare:
        data = next((value for key, value in data.items() if name_key(key) == "questions"), None)
    if not isinstance(data, list) or not all(isinstance(item, dict) for item in data):
        raise InputError(f"{path} must be a list of questions, each with id, text and options.")
    given = [{k: v for k, v in item.items() if name_key(k) in needed} for item in data]
    try:
        questions = _Codebook.model_validate({"questions": given}).questions
    except ValidationError as invalid:
        raise mistakes(invalid, places, skip=int(bare)) from None
    topics = ({name_key(key): it for key, it in item.items()}.get("topic") for item in data)
    return questions, {it.id: str(topic or "") for it, topic in zip(questions, topics, strict=True)}
