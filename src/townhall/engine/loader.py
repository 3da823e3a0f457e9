"""Load a study file, or say line by line what is wrong with it."""

from collections.abc import Iterable
from pathlib import Path

from pydantic import ValidationError

from townhall.core.errors import InputError
from townhall.core.inputs import Permissions
from townhall.core.text import name_key, suggest_spelling
from townhall.engine.kinds import study_classes
from townhall.engine.source_map import describe_mistakes
from townhall.engine.study import Study
from townhall.engine.templates import kind_of_template
from townhall.engine.yaml_text import read_yaml


def load_study(path: str | Path, *, allow: Iterable[str] = ()) -> Study:
    """Read a study file, or the `study.yaml` in a folder.

    A study file is data, so it may read only from its own folder and the working folder.
    `allow` takes what `--allow` does: `["read:FOLDER"]` adds another, and `["code"]` lets it run
    its own functions.
    """
    path = Path(path)
    path = path / "study.yaml" if path.is_dir() else path
    permissions = Permissions.of(path.parent, allow)
    data, lines = read_yaml(path)
    if not isinstance(data, dict):
        raise InputError(
            f"{path}, line 1: a study is settings, starting with one like `kind: survey`. "
            "`townhall new survey` writes an example."
        )
    classes = study_classes()
    kind_key = next((key for key in data if name_key(key) == "kind"), None)
    if kind_key is None:
        typo = next(
            (key for key in data if suggest_spelling(key, ["kind"]).startswith("Did")), None
        )
        hint = f"Is {typo!r} meant to be 'kind'?" if typo else suggest_spelling("", classes)
        raise InputError(f"{lines.of([typo or ''])}: the study has no 'kind'. {hint}")
    if (kind := name_key(str(data[kind_key]))) not in classes:
        hint = suggest_spelling(kind_of_template(kind.replace("_", "-")) or kind, classes)
        raise InputError(
            f"{lines.of([kind_key])}: there is no kind {data[kind_key] or ''!r}. {hint}"
        )

    try:
        study = classes[kind].model_validate({**data, kind_key: kind}, context=permissions)
    except ValidationError as invalid:
        raise describe_mistakes(invalid, lines) from None
    return study.with_provenance(lines=lines, source=(path.resolve(),))
