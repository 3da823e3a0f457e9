"""A JSON Schema of the study file, for editors.

Pydantic's own describes values once they are tidied, and this one what users write: one item for
a list, or bare words for a thing's first setting. It checks names and shapes. The loader checks
the rest, and takes more spellings.
"""

import ast
import inspect
import itertools
import types
from collections.abc import Iterable
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel, BeforeValidator
from pydantic.fields import FieldInfo

from townhall.agents.strategies import STRATEGIES
from townhall.agents.strategies.turn import Strategy
from townhall.core.text import one_line
from townhall.engine.kinds import study_classes
from townhall.people import Person
from townhall.studies import Team
from townhall.teams.member import Member
from townhall.teams.members import Assistant, Function, SimulatedPerson, UserProxy
from townhall.teams.toolset import FOREIGN, KITS
from townhall.tools.spec import ToolSpec
from townhall.trials.settings import Stimulus

Schema = dict[str, Any]
_WORDS: Schema = {"type": ["string", "number", "boolean"]}
"""An editor reads `007` as a number."""
_TYPES = {bool: "boolean", int: "integer", float: "number"}
_BOUNDS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "lt": "exclusiveMaximum"}


def study_schema() -> Schema:
    defined = _Definitions()
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A Townhall study",
        **defined.one_of("kind", study_classes()),
        "definitions": dict(sorted(defined.items())),
    }


class _Definitions(dict[str, Schema]):
    def one_of(self, key: str, kinds: dict[str, Any]) -> Schema:
        cases = [
            {"if": {"properties": {key: {"const": name}}, "required": [key]}, "then": self.ref(it)}
            for name, it in kinds.items()
        ]
        names = {key: {"enum": list(kinds)}}
        return {"type": "object", "required": [key], "properties": names, "allOf": cases}

    def ref(self, kind: type[BaseModel]) -> Schema:
        name = f"{kind.__module__.split('.')[1]}.{kind.__name__}"
        if name not in self:
            self[name] = {}
            self[name] = self._settings(kind)
        return {"$ref": f"#/definitions/{name}"}

    def _settings(self, kind: type[BaseModel]) -> Schema:
        kind.model_rebuild()
        fields, notes = kind.model_fields, _notes(kind)
        needed = [name for name, it in fields.items() if it.is_required()]
        settings: Schema = {"type": "object", "properties": {}, "required": needed}
        for name, it in fields.items():
            if not (name == "people" and kind.model_fields[name].default == ()):
                value = self.of(it.annotation, it.metadata)
                blank = [{"type": "null"}] * (name not in needed)
                settings["properties"][name] = _any([value, *blank]) | notes.get(name, {})
        settings["additionalProperties"] = kind is Person
        validators = kind.__pydantic_decorators__.model_validators
        has_short_form = "_spelt_out" in validators
        return _any([settings, _WORDS, {"type": "array"}]) if has_short_form else settings

    def of(self, kind: Any, marks: Iterable[Any] = ()) -> Schema:
        if get_origin(kind) is Annotated:
            return self.of(get_args(kind)[0], [*get_args(kind)[1:], *marks])
        marks = [m for it in marks for m in (it.metadata if isinstance(it, FieldInfo) else [it])]
        plain, origin, inner = self._plain(kind, marks), get_origin(kind), get_args(kind)
        if origin is Literal or not any(isinstance(it, BeforeValidator) for it in marks):
            return plain
        if inner == (Stimulus, ...):  # By id, or lettered.
            return {"type": ["object", "array"]}
        if origin is tuple and inner[-1] is ...:
            return _any([plain, plain["items"]])
        return _any([plain, _WORDS, {"type": "array"}])

    def _plain(self, kind: Any, marks: list[Any]) -> Schema:
        origin, inner = get_origin(kind), get_args(kind)
        if origin in (Union, types.UnionType):
            return _any([self.of(it) for it in inner])
        if origin is Literal:
            return {"enum": list(inner)}
        if origin is tuple:
            return {"type": "array", "items": self.of(inner[0])}
        if origin is dict:
            return {"type": "object", "additionalProperties": self.of(inner[1])}
        if kind in _TYPES:
            bounds = {
                to: getattr(it, k) for it in marks for k, to in _BOUNDS.items() if hasattr(it, k)
            }
            return {"type": _TYPES[kind], **{k: it for k, it in bounds.items() if it < 2**53}}
        if kind in (Member, ToolSpec, Strategy):
            if (name := kind.__name__) not in self:
                self[name] = {}
                self[name] = _any(self._sorts(kind))
            return {"$ref": f"#/definitions/{name}"}
        if inspect.isclass(kind) and issubclass(kind, BaseModel):
            return self.ref(kind)
        return {} if kind is Any else {"type": "null"} if kind is type(None) else _WORDS

    def _sorts(self, kind: type) -> list[Schema]:
        if kind is Strategy:
            return [{"enum": list(STRATEGIES)}, self.one_of("use", STRATEGIES)]
        if kind is ToolSpec:
            kits = {"enum": list(KITS)}, self.one_of("use", KITS)
            return [{"type": "string"}, *kits, *map(self.ref, FOREIGN.values())]
        kinds: list[type[BaseModel]] = [Assistant, UserProxy, Function, SimulatedPerson, Team]
        return [{"type": "string"}, {"type": "object", "required": ["use"]}, *map(self.ref, kinds)]


def _any(choices: list[Schema]) -> Schema:
    flat = [one for it in choices for one in (it["anyOf"] if it.keys() == {"anyOf"} else [it])]
    return {"anyOf": [it for at, it in enumerate(flat) if it not in flat[:at]]}


def _notes(kind: type) -> dict[str, Schema]:
    """Give the docstrings under a class's fields, which Python keeps only in the source."""
    notes = {}
    for base in (it for it in reversed(kind.__mro__) if it.__module__.startswith("townhall")):
        (stated,) = ast.parse(inspect.getsource(base)).body
        for pair in itertools.pairwise(ast.iter_child_nodes(stated)):
            match pair:
                case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(note))):
                    notes[name] = {"description": one_line(note)}
    return notes
