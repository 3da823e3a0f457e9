"""Lay out a piece of reasoning, be it a tree, a plan or a chain, as boxes and lines."""

import textwrap
from collections import defaultdict
from dataclasses import dataclass

from townhall.core.events.memory import Reasoned, Step
from townhall.core.text import one_line

WIDTH = 660
_MOST_ACROSS, _MOST_ROWS = 5, 40
_GAP, _BETWEEN_ROWS, _PADDING, _LINE, _LETTER = 10, 26, 7, 15, 6.4
"""In pixels."""


@dataclass(frozen=True)
class Box:
    step: Step
    heading: str
    lines: list[str]
    x: float
    y: float
    width: float
    height: float


@dataclass(frozen=True)
class Drawing:
    boxes: list[Box]
    links: list[tuple[str, bool]]
    """Each an SVG path, and whether it is on the way to the answer."""
    omitted: list[tuple[float, int]]
    """At what height how many steps are not drawn."""
    height: float


def is_chain(reasoned: Reasoned) -> bool:
    """One step after another reads better as a list, where each has room for its whole text."""
    if reasoned.strategy in ("tree_of_thoughts", "self_consistency"):
        return False
    return all(it.after == (at - 1,) for at, it in enumerate(reasoned.steps) if at)


def draw(reasoned: Reasoned) -> Drawing:
    """Each step goes a row below those that it follows. A full row shows its best."""
    steps, rows, levels = reasoned.steps, defaultdict(list), list[int]()
    for at, step in enumerate(steps):
        levels.append(1 + max((levels[it] for it in step.after), default=-1))
        rows[levels[-1]].append(at)
    boxes, omitted, y = dict[int, Box](), [], 1.0
    is_tree = reasoned.strategy == "tree_of_thoughts"
    for row in list(rows.values())[:_MOST_ROWS]:
        attached = [at for at in row if not is_tree or boxes.keys() >= set(steps[at].after)]
        shown = sorted(attached, key=lambda at: _rank(steps[at]))[:_MOST_ACROSS]
        if not shown:
            break
        shown.sort(
            key=lambda at: (
                min((boxes[it].x for it in steps[at].after if it in boxes), default=0),
                at,
            )
        )
        width = min((WIDTH - 2 + _GAP) / len(shown) - _GAP, 420)
        texts = [_wrapped(steps[at].text, width) for at in shown]
        headings = [_heading(steps[at]) for at in shown]
        height = 2 * _PADDING + _LINE * max(
            len(a) + bool(b) for a, b in zip(texts, headings, strict=True)
        )
        x = (WIDTH - len(shown) * (width + _GAP) + _GAP) / 2
        for place, at in enumerate(shown):
            left = round(x + place * (width + _GAP))
            boxes[at] = Box(steps[at], headings[place], texts[place], left, y, round(width), height)
        y += height + _BETWEEN_ROWS
        omitted += [(y - _BETWEEN_ROWS + 13, len(row) - len(shown))] * (len(row) > len(shown))
    links = [
        (_link(boxes[earlier], box), box.step.state == "chosen")
        for box in boxes.values()
        for earlier in box.step.after
        if earlier in boxes
    ]
    return Drawing(list(boxes.values()), links, omitted, y - _BETWEEN_ROWS + 18)


def _rank(step: Step) -> tuple[int, float]:
    return ("chosen", "failed", "plain", "dropped").index(step.state), -(step.score or 0)


def _heading(step: Step) -> str:
    score = "" if step.score is None else f"score {round(step.score, 3):.4g}"
    state = {"failed": "failed", "dropped": "set aside" * bool(step.label)}.get(step.state, "")
    return " · ".join(filter(None, [step.label, state, score]))


def _wrapped(text: str, width: float) -> list[str]:
    """What a step gave follows an arrow, and keeps lines of its own."""
    letters = int((width - 2 * _PADDING) / _LETTER)
    parts = text.replace("\n→", "\0→", 1).split("\0")
    return [
        line
        for part in parts
        for line in textwrap.wrap(
            one_line(part), letters, max_lines=6 // len(parts), placeholder="…"
        )
    ]


def _link(above: Box, below: Box) -> str:
    x1, y1 = above.x + above.width / 2, above.y + above.height
    x2, middle = below.x + below.width / 2, below.y - _BETWEEN_ROWS / 2
    return f"M{x1:g} {y1:g}C{x1:g} {middle:g} {x2:g} {middle:g} {x2:g} {below.y:g}"
