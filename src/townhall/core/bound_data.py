"""Find the data that a function is bound to: by a partial, a closure, a method or an object."""

import contextlib
import dataclasses
import datetime
import enum
import functools
import hashlib
import inspect
import numbers
import pickle
import sys
import sysconfig
import types
import uuid
from collections import deque
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any, NamedTuple

from pydantic import BaseModel, SecretBytes, SecretStr

SCALARS = (str, bytes, numbers.Number, enum.Enum, PurePath, uuid.UUID, datetime.date, type(None))
_LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))

Named = list[tuple[str, Any]]


class BoundValue(NamedTuple):
    name: str
    """The nearest variable, attribute or key."""
    value: Any
    in_list: bool


def bound_objects(function: object) -> Named:
    """List what a callable is bound to directly, through any decorators and partials."""
    found: Named = []
    pending: Named = [("self", function)]
    seen: set[int] = set()
    while pending:
        name, value = pending.pop()
        if (inner := _inside_callable(value)) is None:
            found.append((name, value))
        elif id(value) not in seen:
            seen.add(id(value))
            pending += reversed(inner)
    return found


def bound_values(function: object) -> Iterator[BoundValue]:
    """Yield each text, number and the like within those objects, in an order that is stable."""
    pending = [BoundValue("self", function, False)]
    seen: dict[int, object] = {}  # Holds each object, so that its id is not used again.
    while pending:
        name, value, in_list = found = pending.pop()
        if isinstance(value, datetime.datetime):
            continue  # It usually says when the object was made, which differs in every run.
        if isinstance(value, SCALARS):
            yield found
        elif id(value) not in seen:
            seen[id(value)] = value
            in_list = in_list or isinstance(value, list | set | deque)
            inner = reversed(_contents(name, value))
            pending += (BoundValue(key, item, in_list) for key, item in inner)


def _inside_callable(value: Any) -> Named | None:
    """Return None for anything but a function, a method or a partial."""
    if isinstance(value, functools.partial):
        names = getattr(getattr(value.func, "__code__", None), "co_varnames", ())
        positional = [
            (names[at] if at < len(names) else "", arg) for at, arg in enumerate(value.args)
        ]
        return [("self", value.func), *positional, *sorted(value.keywords.items())]
    if inspect.ismethod(value) or inspect.isbuiltin(value):
        return [("self", value.__self__)]
    if not inspect.isfunction(value):
        return None
    found: Named = []
    for name, cell in zip(value.__code__.co_freevars, value.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # The variable has no value yet.
            found.append((name, cell.cell_contents))
    if "<" in value.__code__.co_qualname:  # A lambda or an inner function may bind by defaults.
        found += [("default", default) for default in value.__defaults__ or ()]
        found += (value.__kwdefaults__ or {}).items()
    return found


def _contents(name: str, value: Any) -> Named:
    if (inner := _inside_callable(value)) is not None:
        return inner
    if isinstance(value, type | types.ModuleType):
        return []
    if isinstance(value, dict | types.MappingProxyType):
        return [
            (str(key) if isinstance(key, SCALARS) else name, item) for key, item in value.items()
        ]
    if isinstance(value, list | tuple | deque):
        return [(name, item) for item in value]
    if isinstance(value, set | frozenset):
        return [(name, item) for item in sorted(value, key=repr)]
    if isinstance(value, SecretStr | SecretBytes):
        return [("secret", value.get_secret_value())]
    with contextlib.suppress(Exception):  # An object may refuse to give its state, in any way.
        if hasattr(type(value), "__array__"):
            return [(name, hashlib.blake2b(pickle.dumps(value)).digest())]
        if _holds_users_data(value):
            return [(name, value.__getstate__())]
    # Deeper inside a library's object are its pools and counters, and not whom it works for.
    attributes = getattr(value, "__dict__", {}).items()
    return [(key, item) for key, item in attributes if key[0] != "_" and isinstance(item, SCALARS)]


def _holds_users_data(value: object) -> bool:
    if dataclasses.is_dataclass(value) or isinstance(value, BaseModel | types.SimpleNamespace):
        return True
    module = type(value).__module__
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    is_ours = module.partition(".")[0] == "townhall"
    return not (is_ours or module in sys.builtin_module_names or file.startswith(_LIBRARIES))
