"""Read a list of questions from a file, for a backtest."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import ValidationError

from townhall.core.data import Data
from townhall.core.errors import InputError
from townhall.core.text import name_key
from townhall.engine.source_map import mistakes
from townhall.engine.yaml_text import read_yaml
from townhall.polling.questions import Question, Questions


class _Codebook(Data):
    questions: Questions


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
