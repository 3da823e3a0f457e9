"""What a person sees of a piece of software, and how to read it from an accessibility tree."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from townhall.core.text import shortened

_FIELDS = ("textbox", "searchbox", "spinbutton")
_CLICKED = ("link", "button", "checkbox", "radio", "switch", "tab", "menuitem")
_LINE = re.compile(r'( *)- ([a-z]+)(?: ("(?:[^"\\]|\\.)*"|/.*/))?((?: \[[^\]]*\])*)(?:: ?(.*))?')
_MOST_OPTIONS, _MOST_LINES = 12, 5000


@dataclass(frozen=True, slots=True, kw_only=True)
class Fault:
    sort: Literal["http", "script", "dead", "unnamed", "unusable", "message", "away"]
    text: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Move:
    """What is done to the software, in terms that can be replayed."""

    do: Literal["open", "click", "type", "enter", "select", "back"]
    role: str = ""
    name: str = ""
    nth: int = 0
    """Among those of that role and name, or of that role if it has no name."""
    text: str = ""


@dataclass(frozen=True)
class Control:
    words: str
    """How a person would think of using it. No two on a screen are the same."""
    move: Move


@dataclass(frozen=True, kw_only=True)
class Screen:
    place: str = ""
    text: str = ""
    says: str | None = None
    """What can show that a task is done, if that differs from the text: nothing that was typed."""
    controls: tuple[Control, ...] = ()
    faults: tuple[Fault, ...] = ()
    """Those that the last move brought."""
    picture: str = ""
    """The name of a blob."""


@dataclass(frozen=True)
class _Node:
    depth: int
    role: str
    name: str
    marks: str
    value: str


def _nodes(snapshot: str) -> Iterator[_Node]:
    """Playwright writes the tree as YAML with a node on each line, quoted if it holds a colon."""
    for line in snapshot.splitlines()[:_MOST_LINES]:
        if quoted := re.fullmatch(r"( *- )'((?:[^']|'')*)'(.*)", line):
            line = quoted[1] + quoted[2].replace("''", "'") + quoted[3]
        if found := _LINE.fullmatch(line):
            indent, role, name, marks, value = found.groups("")
            yield _Node(len(indent), role, _unquoted(name), marks, _unquoted(value))


def _unquoted(text: str) -> str:
    try:
        return str(json.loads(text)) if text.startswith('"') else text
    except ValueError:
        return text.strip('"')


def read_tree(snapshot: str) -> tuple[Screen, list[str]]:
    """Give what a page says and offers, and its alerts."""
    lines, controls, alerts, faults = list[str](), list[tuple[Control, str]](), list[str](), []
    seen, context, alert, says = Counter[tuple[str, str]](), "", None, list[str]()
    for it, options in _with_options(_nodes(snapshot)):
        move = Move(do="click", role=it.role, name=it.name, nth=seen[it.role, it.name])
        seen.update({(it.role, it.name), (it.role, "")})
        alert = it if it.role == "alert" else alert if alert and it.depth > alert.depth else None
        if it.role not in (*_FIELDS, *_CLICKED, "combobox", "option"):
            # A row is named by all of its cells.
            if said := it.value or it.name * (it.role in ("heading", "row", "img")):
                lines.append(said)
                says.append(said)
                context = said if it.role in ("heading", "row") else context
                alerts += [said] * bool(alert)
        elif "[disabled]" not in it.marks:
            says.append(it.name)
            if not it.name and it.role != "option":
                faults.append(Fault(sort="unnamed", text=f"A {it.role} has no name."))
            controls += ((own, context) for own in _controls(it, move, options))
            chosen = ", ".join(own.name for own in options if "[selected]" in own.marks)
            value = chosen or it.value * (it.role in _FIELDS)
            lines += [f"{it.name}: {value}"] * bool(value)
    screen = Screen(
        text="\n".join(lines),
        says=" ".join(says),
        controls=_told_apart(controls),
        faults=tuple(dict.fromkeys(faults)),
    )
    return screen, alerts


def _with_options(nodes: Iterable[_Node]) -> list[tuple[_Node, list[_Node]]]:
    grouped = list[tuple[_Node, list[_Node]]]()
    for it in nodes:
        if grouped and grouped[-1][0].role == "combobox" and it.depth > grouped[-1][0].depth:
            grouped[-1][1].extend([it] * (it.role == "option"))
        else:
            grouped.append((it, []))
    return grouped


def _controls(node: _Node, move: Move, options: list[_Node]) -> Iterator[Control]:
    """In a long list of options, people type what they want."""
    name = shortened(node.name, 70) or f"the {node.role} with no name"
    if 0 < len(options) <= _MOST_OPTIONS:
        for it in (it for it in options if "[selected]" not in it.marks):
            words = f"Choose {shortened(it.name, 60)} as {node.name or 'the option'}"
            yield Control(words, replace(move, do="select", text=it.name))
    elif node.role in _FIELDS or node.role == "combobox":
        yield Control(f"{'Retype' if node.value else 'Type in'} {name}", replace(move, do="type"))
        if node.value:
            yield Control(f"Press Enter in {name}", replace(move, do="enter"))
    elif node.role in ("checkbox", "switch"):
        yield Control(f"{'Untick' if '[checked]' in node.marks else 'Tick'} {name}", move)
    else:
        yield Control(f"Click {name}", move)


def _told_apart(controls: list[tuple[Control, str]]) -> tuple[Control, ...]:
    """Tell those of the same name by the heading above each. Failing that, keep the first."""
    times, kept = Counter(it.words for it, _ in controls), dict[str, Control]()
    for it, context in controls:
        words = it.words + f" ({shortened(context, 40)})" * bool(context and times[it.words] > 1)
        kept.setdefault(words, replace(it, words=words))
    return tuple(kept.values())
