"""The user's own code, as a setting: the thing itself in Python, or `file.py:name` in a file."""

import inspect
import sys
import types
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, PlainSerializer, PlainValidator, SerializationInfo, ValidationInfo

from townhall.core.data import mistake
from townhall.core.errors import InputError
from townhall.core.files import read_bytes
from townhall.core.inputs import NAMES_ONLY, Permissions, need_grant, resolve_input_file
from townhall.core.text import digest, name_key, suggest_spelling
from townhall.core.users_code import describe_error, name_of, version_of

_MEGABYTES = 5
_STUDIES = Path(__file__).parents[1] / "studies"


@dataclass(frozen=True)
class Reference:
    target: Any
    version: str
    place: str = ""
    """How a file would name it, if it came from one."""

    @property
    def name(self) -> str:
        return name_of(self.target)


def referred(given: Any, info: ValidationInfo) -> Reference:
    if isinstance(given, Reference):
        return given
    if callable(given):
        return Reference(given, version_of(given))
    if not is_reference(given):
        raise mistake(f"{given!r} names no function. Write it like tools.py:search.")
    written, _, name = given.strip().rpartition(":")
    file = resolve_input_file(Path(written), info)
    source = read_bytes(file, _MEGABYTES)
    if not (shipped := is_shipped(source)):
        need_grant(info, "code", f"the study would run {file.name} on this machine")
    module = _imported(file.resolve(), source, with_siblings=not shipped)
    if not callable(target := getattr(module, name, None)):
        own = (key for key, it in vars(module).items() if callable(it))
        raise mistake(f"{file.name} has no function {name!r}. {suggest_spelling(name, own)}")
    return Reference(target, digest(source.hex(), name).hex()[:16], f"{file.resolve()}:{name}")


def word_or_code(*words: str) -> Any:
    """Validate a setting that is one of these words, or a function."""

    def validate(given: Any, info: ValidationInfo) -> str | Reference:
        if not isinstance(given, str) or is_reference(given):
            return referred(given, info)
        if name_key(given) not in words:
            hint = f"{suggest_spelling(given, words)} A function is written like team.py:choose."
            raise mistake(f"{given!r} is not known. {hint}")
        return name_key(given)

    return PlainValidator(validate)


def is_reference(given: object) -> bool:
    file, _, name = str(given).strip().rpartition(":")
    return isinstance(given, str) and file.endswith(".py") and name.isidentifier()


def is_shipped(source: bytes) -> bool:
    """Tell whether code is a template's, unchanged. It is then ours, and needs no permission."""
    files = (
        file
        for file in _STUDIES.glob("*/templates/*/**/*")
        if file.suffix in (".py", ".js", ".html")
    )
    return any(file.read_bytes() == source for file in files)


def _imported(file: Path, source: bytes, *, with_siblings: bool) -> types.ModuleType:
    """Run the very bytes that were checked. A template's code gets none of its neighbours."""
    name = f"townhall_study_{digest(str(file), source.hex()).hex()}"
    if name not in sys.modules:
        if with_siblings and str(file.parent) not in sys.path:
            sys.path.append(str(file.parent))
        module = sys.modules[name] = types.ModuleType(name)
        module.__file__ = str(file)
        try:
            exec(compile(source, file, "exec", dont_inherit=True), vars(module))
        except (Exception, SystemExit) as error:
            del sys.modules[name]
            lacks = isinstance(error, ModuleNotFoundError) and error.name
            remedy = f"Install it with: pip install {lacks}" if lacks else "Mend it."
            raise mistake(f"{file.name} raised {describe_error(error)}. {remedy}") from None
    return sys.modules[name]


def _dumped(it: Reference, info: SerializationInfo) -> str:
    if info.context == NAMES_ONLY:
        return f"{it.name}@{it.version}"
    file, _, name = it.place.rpartition(":")
    if not it.place:
        module, name = inspect.getmodule(it.target), getattr(it.target, "__qualname__", "")
        file = getattr(module, "__file__", None) or ""
        if not file or not name.isidentifier() or getattr(module, "__name__", "") == "__main__":
            raise InputError(
                f"{it.name} cannot be saved. Define it at the top of a module that you import."
            )
    return f"{relative(Path(file), info)}:{name}"


def relative(file: Path, info: SerializationInfo) -> str:
    return info.context.spell(file) if isinstance(info.context, Permissions) else str(file)


Code = Annotated[Reference, PlainValidator(referred), PlainSerializer(_dumped)]


def _dumped_any(it: Any, info: SerializationInfo) -> Any:
    if isinstance(it, BaseModel):
        defaults, unset = info.exclude_defaults, info.exclude_unset
        return it.model_dump(
            mode=info.mode, context=info.context, exclude_defaults=defaults, exclude_unset=unset
        )
    return _dumped(it, info) if isinstance(it, Reference) else it


as_given = PlainSerializer(_dumped_any)
"""For a setting that may be words or code. Pydantic's own way warns of such a union."""
