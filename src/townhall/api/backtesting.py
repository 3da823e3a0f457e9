"""Make a backtest out of what a user has, and put several models' side by side."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from townhall.api.settings import Options, Settings, folder_name
from townhall.core.errors import InputError
from townhall.core.text import digest, name_key, suggest_spelling
from townhall.engine.loader import load_study
from townhall.journal import read_revision
from townhall.models.resolve import resolve
from townhall.people import Table, read_table
from townhall.polling.codebook import load_questions
from townhall.polling.questionnaire import Questionnaire
from townhall.polling.questions import items_of
from townhall.studies import Backtest, CharacterCheck, Question, Study
from townhall.studies.backtest.comparison import print_comparison, write_comparison
from townhall.studies.backtest.report import BacktestReport

_MOST_OPTIONS = 16
_CHARACTERS = 6


def plan(
    source: Path,
    questions_file: Path | None,
    only: Sequence[str],
    people: Mapping[str, Any],
    settings: Mapping[str, Any],
    allow: Sequence[str],
    character: bool,
) -> Study:
    """`people` and `settings` hold what the command line gave, which overrides a study's own."""
    people, settings = _given(people), _given(settings)
    if (source / "respondents.csv").is_file() and not (source / "study.yaml").exists():
        source /= "respondents.csv"
    if source.suffix.lower() in (".yaml", ".yml") or (source / "study.yaml").is_file():
        study = load_study(source, allow=allow)
        everyone = study.people if isinstance(study.people, tuple) else _set(study.people) | people
        if character:
            few = everyone if isinstance(everyone, tuple) else {"sample": _CHARACTERS} | everyone
            return CharacterCheck(people=few)
        if not isinstance(study, Questionnaire):
            raise InputError(f"{source} is a {study.kind}. A backtest takes a survey, or a table.")
        given = backtest_fields(study) | settings | {"people": everyone}
        if only:
            given["questions"] = _chosen(study.questions, only)
            given["hide"] = [*given.get("hide", ()), *_columns(study.questions)]
        return Backtest(**given)
    if character:
        return CharacterCheck(people={"file": source, "sample": _CHARACTERS, **people})

    table, beside = read_table(source), source.with_name("questions.json")
    questions_file = questions_file or (beside if beside.is_file() else None)
    if not (questions_file or only):
        raise InputError(
            f"Say which columns of {source} are answers: --question COLUMN for each, or "
            "--questions FILE with their ids, texts and options."
        )
    known, topics = (
        load_questions(questions_file)
        if questions_file
        else ([_column(table, n) for n in only], {})
    )
    asked = _chosen(known, only) if only and questions_file else known
    defaults: dict[str, Any] = {"weight": "weight"} if table.find("weight") is not None else {}
    everyone = {"file": source, **defaults, **people}
    backtest = Backtest(people=everyone, questions=asked, hide=_columns(known), **settings)
    return backtest.with_topics(topics)


def backtest_fields(study: Questionnaire) -> dict[str, Any]:
    return {k: v for k, v in _set(study).items() if k in Backtest.model_fields and k != "kind"}


def folders_for(models: Sequence[str], options: Options) -> list[Path]:
    """Check every name before any is run. A model goes back to a folder that holds its work."""
    settings = Settings.of(options)
    out, base_url = settings.out, settings.base_url
    names = [resolve(model, base_url=base_url, calling=False).profile.name for model in models]
    here = read_revision(out).model if (out / "run.db").is_file() else None
    folders = []
    for model, name in zip(models, names, strict=True):
        plain = model.replace(":", "-") == folder_name(model)
        own = out / (folder_name(model) + ("" if plain else f"-{digest(model).hex()[:6]}"))
        folders.append(own if own.exists() or (models[1:] and name != here) else out)
    return folders


def compare(folders: Sequence[Path], out: Path) -> Path:
    reports = [BacktestReport(read_revision(folder)) for folder in folders]
    print_comparison(reports)
    return write_comparison(reports, out)


def _columns(questions: Sequence[Question]) -> list[str]:
    return [name for item in items_of(questions) for name in item.names]


def _given(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}


def _set(data: Any) -> dict[str, Any]:
    return {name: getattr(data, name) for name in data.model_fields_set}


def _chosen(questions: Sequence[Question], ids: Sequence[str]) -> list[Question]:
    by_id = {name_key(question.id): question for question in questions}
    for id_ in ids:
        if name_key(id_) not in by_id:
            raise InputError(f"There is no question {id_!r}. {suggest_spelling(id_, by_id)}")
    return [by_id[key] for key in dict.fromkeys(map(name_key, ids))]


def _column(table: Table, name: str) -> Question:
    """Take a column's header or label as the question, and its values as the options."""
    if (index := table.find(name)) is None:
        raise InputError(table.lacks(name))
    spellings = {name_key(cell): cell for cell in sorted(filter(None, table.column(index)))}
    labels = [label for label in table.labels.get(index, ()) if name_key(label) in spellings]
    options = labels if len(labels) == len(spellings) else list(spellings.values())
    text = table.texts.get(index, table.names[index])
    if not 2 <= len(options) <= _MOST_OPTIONS or (len(text.split()) < 2 and "?" not in text):
        raise InputError(
            f"{table.source}: the column {name!r} must be headed by its question and hold 2 to "
            f"{_MOST_OPTIONS} different answers. Otherwise describe it in --questions FILE."
        )
    return Question(id=table.names[index], text=text, options=options)
