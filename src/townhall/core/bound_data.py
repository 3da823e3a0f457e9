"""Find the data that a function is bound to.

A function is bound to data by a partial, a closure, a method's object or a context variable that
it reads. `tools/bindings.py` hashes that data to tell one user's calls from another's.
"""

import contextlib
import contextvars
import dataclasses
import datetime
import enum
import functools
import hashlib
import inspect
import io
import numbers
import pickle
import re
import sqlite3
import sys
import sysconfig
import time
import types
import uuid
import weakref
from collections import deque
from collections.abc import Iterator, Mapping
from pathlib import PurePath
from typing import Any, NamedTuple

from pydantic import BaseModel, SecretBytes, SecretStr

SCALARS = (str, bytes, numbers.Number, enum.Enum, PurePath, uuid.UUID, datetime.date, type(None))
_LIBRARY_FOLDERS = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_PLUMBING = {"_thread", "threading", "_asyncio", "asyncio", "_queue", "queue", "concurrent"}
"""The packages of locks, queues and pools, which say nothing about whom a function serves."""
_CLIENT_SETTINGS = ("base_url", "headers", "auth")
"""Where HTTP clients keep the account that they work for."""
_ADDRESS = re.compile(r"0x[0-9a-fA-F]{6,}")
_PROGRAM_START = time.time() - 60
"""Roughly when this process began. The minute allows for imports before this one."""

NamedValues = list[tuple[str, Any]]


class BoundValue(NamedTuple):
    """One text, number or the like within a function's bound data."""

    name: str
    """The nearest variable, attribute or key."""
    value: Any
    in_list: bool


class Unreadable:
    """Stands for an object whose contents cannot be read, so that it equals no other."""

    def __init__(self) -> None:
        self._token = uuid.uuid4().hex

    def __repr__(self) -> str:
        return self._token


def bound_objects(function: object) -> NamedValues:
    """List what a callable is bound to directly, through any decorators and partials."""
    objects: NamedValues = []
    pending: NamedValues = [("self", function)]
    seen: set[int] = set()
    while pending:
        name, value = pending.pop()
        if (inner := _unwrap(value)) is None:
            objects.append((name, value))
        elif id(value) not in seen:
            seen.add(id(value))
            pending += reversed(inner)
    return objects


def bound_values(function: object) -> Iterator[BoundValue]:
    """Yield each text, number and the like within a callable's bound data, in a stable order."""
    pending = [BoundValue("self", function, False)]
    seen: dict[int, object] = {}  # Holds each object, so that its id is not used again.
    while pending:
        name, value, in_list = current = pending.pop()
        if isinstance(value, (*SCALARS, Unreadable)):
            if not _is_fresh_timestamp(value):
                yield current
        elif id(value) not in seen:
            seen[id(value)] = value
            in_list = in_list or isinstance(value, list | set | deque)
            inner = reversed(_read_contents(name, value))
            pending += (BoundValue(key, item, in_list) for key, item in inner)


def _is_fresh_timestamp(value: object) -> bool:
    """Tell whether a value is a reading of the clock by this process, which no two runs share."""
    if isinstance(value, datetime.datetime):
        with contextlib.suppress(ValueError, OverflowError, OSError):
            return _PROGRAM_START <= value.timestamp() <= time.time()
    return False


def _unwrap(value: Any) -> NamedValues | None:
    """Return what a function, method, partial or reference holds, or None for anything else."""
    if isinstance(value, contextvars.ContextVar):
        try:
            return [(value.name, value.get())]
        except LookupError:
            return [(value.name, None)]
    if isinstance(value, weakref.ref):
        return [("self", value())]
    if isinstance(value, functools.partial):
        names = value.func.__code__.co_varnames if inspect.isfunction(value.func) else ()
        positional = [
            (names[index] if index < len(names) else "", argument)
            for index, argument in enumerate(value.args)
        ]
        return [("self", value.func), *positional, *sorted(value.keywords.items())]
    if inspect.ismethod(value):
        return [("self", value.__self__), *_context_variables(value.__func__)]
    if inspect.isbuiltin(value):
        return [("self", value.__self__)]
    if not inspect.isfunction(value):
        return None
    held = _context_variables(value)
    for name, cell in zip(value.__code__.co_freevars, value.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # The variable has no value yet.
            held.append((name, cell.cell_contents))
    if "<" in value.__code__.co_qualname:  # A lambda or an inner function may bind by defaults.
        held += [("default", default) for default in value.__defaults__ or ()]
        held += (value.__kwdefaults__ or {}).items()
    return held


def _context_variables(function: object) -> NamedValues:
    """List the global context variables that a function names, or the user's code that it names."""
    variables: NamedValues = []
    pending, seen = [function], set[int]()
    while pending:
        value = pending.pop()
        if id(value) in seen:
            continue
        seen.add(id(value))
        if isinstance(value, contextvars.ContextVar):
            variables.append((value.name, value))
        elif inspect.isfunction(value) and _is_users_module(value.__module__):
            names = _names_in(value.__code__)
            named = [value.__globals__.get(name) for name in names]
            pending += named
            for module in filter(inspect.ismodule, named):
                pending += [vars(module).get(name) for name in names]
    return variables


def _names_in(code: types.CodeType) -> list[str]:
    nested = (constant for constant in code.co_consts if inspect.iscode(constant))
    return [*code.co_names, *(name for inner in nested for name in _names_in(inner))]


def _read_contents(name: str, value: Any) -> NamedValues:
    if (inner := _unwrap(value)) is not None:
        return inner
    if isinstance(value, types.ModuleType):
        return [(name, value.__name__)]
    if isinstance(value, type):
        return [(name, value.__qualname__), *_class_attributes(value)]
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
    try:
        return _read_object(name, value)
    except Exception:  # An object may refuse to give its state, in any way.
        return [(name, Unreadable())]


def _read_object(name: str, value: Any) -> NamedValues:
    cls = type(value)
    if hasattr(cls, "__array__"):
        return [(name, hashlib.blake2b(pickle.dumps(value)).digest())]
    if isinstance(value, sqlite3.Connection):
        files = [row[2] for row in sqlite3.Cursor(value).execute("PRAGMA database_list")]
        return [(name, files if all(files) else list(value.iterdump()))]
    if isinstance(value, io.StringIO | io.BytesIO):
        return [(name, value.getvalue())]
    is_record = dataclasses.is_dataclass(value) or isinstance(
        value, BaseModel | types.SimpleNamespace
    )
    if is_record or _is_users_module(cls.__module__):
        return [(name, value.__getstate__()), *_class_attributes(cls)]
    package = cls.__module__.partition(".")[0]
    if cls is object or package in _PLUMBING:
        return []
    # Deeper inside a library's object are its pools and counters, and not whom it works for.
    attributes = getattr(value, "__dict__", {}).items()
    contents: NamedValues = [
        (key, item) for key, item in attributes if key[0] != "_" and isinstance(item, SCALARS)
    ]
    if package == "townhall":
        return contents
    if isinstance(value, Mapping):
        return [(name, dict(value))]
    for setting in _CLIENT_SETTINGS:
        if inspect.getattr_static(value, setting, None) is not None:
            contents.append((setting, getattr(value, setting)))
    if not _ADDRESS.search(description := repr(value)):
        contents.append((name, description))
    return contents or [(name, Unreadable())]


def _class_attributes(cls: type) -> NamedValues:
    """List the data in the bodies of a user's class and its bases."""
    if issubclass(cls, BaseModel) or dataclasses.is_dataclass(cls):
        return []  # Their bodies hold only the defaults of fields.
    return [
        (name, value)
        for base in cls.__mro__
        if _is_users_module(base.__module__)
        for name, value in vars(base).items()
        if not name.startswith(("__", "_abc_")) and not hasattr(type(value), "__get__")
    ]


def _is_users_module(module: str | None) -> bool:
    if not module or module.partition(".")[0] == "townhall" or module in sys.builtin_module_names:
        return False
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    return not file.startswith(_LIBRARY_FOLDERS)
