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
    """A function or class of the user's that a setting refers to."""

    target: Any
    """The function or class itself."""
    version: str
    """A hash of its source, which changes when the user edits it."""
    place: str = ""
    """How a file would name it, if it came from one."""

    @property
    def name(self) -> str:
        """The name of the function or class."""
        return name_of(self.target)


def parse_reference(value: Any, info: ValidationInfo) -> Reference:
    """Validate a setting that is a function or `file.py:name`. A file is imported if allowed."""
    if isinstance(value, Reference):
        return value
    if callable(value):
        return Reference(value, version_of(value))
    if not is_reference(value):
        raise mistake(f"{value!r} names no function. Write it like tools.py:search.")
    written, _, name = value.strip().rpartition(":")
    file = resolve_input_file(Path(written), info)
    source = read_bytes(file, _MEGABYTES)
    if not (shipped := is_shipped(source)):
        need_grant(info, "code", f"the study would run {file.name} on this machine")
    module = _import_source(file.resolve(), source, with_siblings=not shipped)
    if not callable(target := getattr(module, name, None)):
        functions = (key for key, value in vars(module).items() if callable(value))
        raise mistake(f"{file.name} has no function {name!r}. {suggest_spelling(name, functions)}")
    return Reference(target, digest(source.hex(), name).hex()[:16], f"{file.resolve()}:{name}")


def word_or_code(*words: str) -> Any:
    """Return a validator for a setting that is one of these words, or a function."""

    def validate(value: Any, info: ValidationInfo) -> str | Reference:
        if not isinstance(value, str) or is_reference(value):
            return parse_reference(value, info)
        if name_key(value) not in words:
            hint = f"{suggest_spelling(value, words)} A function is written like team.py:choose."
            raise mistake(f"{value!r} is not known. {hint}")
        return name_key(value)

    return PlainValidator(validate)


def is_reference(value: object) -> bool:
    """Return whether a value is text of the form `file.py:name`."""
    file, _, name = str(value).strip().rpartition(":")
    return isinstance(value, str) and file.endswith(".py") and name.isidentifier()


def is_shipped(source: bytes) -> bool:
    """Tell whether code is a template's, unchanged. It is then ours, and needs no permission."""
    files = (
        file
        for file in _STUDIES.glob("*/templates/*/**/*")
        if file.suffix in (".py", ".js", ".html")
    )
    return any(file.read_bytes() == source for file in files)


def _import_source(file: Path, source: bytes, *, with_siblings: bool) -> types.ModuleType:
    """Import exactly the bytes that were checked, and not the file as it may be by now."""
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
            missing = isinstance(error, ModuleNotFoundError) and error.name
            remedy = f"Install it with: pip install {missing}" if missing else "Mend it."
            raise mistake(f"{file.name} raised {describe_error(error)}. {remedy}") from None
    return sys.modules[name]


def _dump_reference(reference: Reference, info: SerializationInfo) -> str:
    if info.context == NAMES_ONLY:
        return f"{reference.name}@{reference.version}"
    file, _, name = reference.place.rpartition(":")
    if not reference.place:
        module, name = (
            inspect.getmodule(reference.target),
            getattr(reference.target, "__qualname__", ""),
        )
        file = getattr(module, "__file__", None) or ""
        if not file or not name.isidentifier() or getattr(module, "__name__", "") == "__main__":
            raise InputError(
                f"{reference.name} cannot be saved. Define it at the top of a module that you "
                "import."
            )
    return f"{relative(Path(file), info)}:{name}"


def relative(file: Path, info: SerializationInfo) -> str:
    """Return a file's path as a saved study writes it."""
    return info.context.spell(file) if isinstance(info.context, Permissions) else str(file)


Code = Annotated[Reference, PlainValidator(parse_reference), PlainSerializer(_dump_reference)]


def _dump_word_or_code(value: Any, info: SerializationInfo) -> Any:
    if isinstance(value, BaseModel):
        defaults, unset = info.exclude_defaults, info.exclude_unset
        return value.model_dump(
            mode=info.mode, context=info.context, exclude_defaults=defaults, exclude_unset=unset
        )
    return _dump_reference(value, info) if isinstance(value, Reference) else value


word_or_code_serializer = PlainSerializer(_dump_word_or_code)
"""Serialises a setting that may be words or code. Pydantic's own way warns of such a union."""
