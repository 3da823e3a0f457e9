"""Lay out a piece of reasoning, be it a tree, a plan or a chain, as boxes and lines."""

import textwrap
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from townhall.core.events.memory import Reasoned, Step
from townhall.core.text import one_line

WIDTH = 660
_MOST_ACROSS, _MOST_ROWS = 5, 40
_GAP, _BETWEEN_ROWS, _PADDING, _LINE, _LETTER = 10, 26, 7, 15, 6.4
"""Sizes in the drawing, in pixels."""


@dataclass(frozen=True)
class Box:
    """One step of the reasoning, with its wrapped text and its place in the drawing."""

    step: Step
    heading: str
    lines: list[str]
    x: float
    y: float
    width: float
    height: float


@dataclass(frozen=True)
class Drawing:
    """A piece of reasoning that is laid out and ready to be written as SVG."""

    boxes: list[Box]
    links: list[tuple[str, bool]]
    """The SVG path of each line, and whether that line leads to the answer."""
    omitted: list[tuple[float, int]]
    """For each row that is too full, its height on the page and how many steps it leaves out."""
    height: float


def is_chain(reasoned: Reasoned) -> bool:
    """Return whether each step follows the one before, so that it is best shown as a list."""
    if reasoned.strategy in ("tree_of_thoughts", "self_consistency"):
        return False
    return all(step.after == (index - 1,) for index, step in enumerate(reasoned.steps) if index)


def draw_reasoning(reasoned: Reasoned) -> Drawing:
    """Lay out each step a row below those that it follows. A full row shows its best steps."""
    steps = reasoned.steps
    is_tree = reasoned.strategy == "tree_of_thoughts"
    boxes: dict[int, Box] = {}
    omitted = []
    y = 1.0

    def left_to_right(index: int) -> tuple[float, int]:
        parents = (boxes[earlier].x for earlier in steps[index].after if earlier in boxes)
        return min(parents, default=0), index

    for row in _group_into_rows(steps)[:_MOST_ROWS]:
        attached = [
            index for index in row if not is_tree or boxes.keys() >= set(steps[index].after)
        ]
        shown = sorted(attached, key=lambda index: _rank(steps[index]))[:_MOST_ACROSS]
        if not shown:
            break
        shown.sort(key=left_to_right)
        row_boxes = _lay_out_row([steps[index] for index in shown], y)
        boxes.update(zip(shown, row_boxes, strict=True))
        y += row_boxes[0].height + _BETWEEN_ROWS
        if len(row) > len(shown):
            omitted.append((y - _BETWEEN_ROWS + 13, len(row) - len(shown)))
    links = [
        (_link_path(boxes[earlier], box), box.step.state == "chosen")
        for box in boxes.values()
        for earlier in box.step.after
        if earlier in boxes
    ]
    return Drawing(list(boxes.values()), links, omitted, y - _BETWEEN_ROWS + 18)


def _group_into_rows(steps: Sequence[Step]) -> list[list[int]]:
    """Return the positions of the steps in each row, from the top."""
    rows = defaultdict(list)
    levels: list[int] = []
    for index, step in enumerate(steps):
        levels.append(1 + max((levels[earlier] for earlier in step.after), default=-1))
        rows[levels[-1]].append(index)
    return list(rows.values())


def _lay_out_row(steps: Sequence[Step], y: float) -> list[Box]:
    """Return boxes of one size for some steps, side by side and centred."""
    width = min((WIDTH - 2 + _GAP) / len(steps) - _GAP, 420)
    contents = [(step, _heading(step), _wrap_text(step.text, width)) for step in steps]
    most_lines = max(len(lines) + (1 if heading else 0) for _, heading, lines in contents)
    height = 2 * _PADDING + _LINE * most_lines
    left = (WIDTH - len(steps) * (width + _GAP) + _GAP) / 2
    return [
        Box(step, heading, lines, round(left + column * (width + _GAP)), y, round(width), height)
        for column, (step, heading, lines) in enumerate(contents)
    ]


def _rank(step: Step) -> tuple[int, float]:
    return ("chosen", "failed", "plain", "dropped").index(step.state), -(step.score or 0)


def _heading(step: Step) -> str:
    score = "" if step.score is None else f"score {round(step.score, 3):.4g}"
    state = {"failed": "failed", "dropped": "set aside" if step.label else ""}.get(step.state, "")
    return " · ".join(filter(None, [step.label, state, score]))


def _wrap_text(text: str, width: float) -> list[str]:
    """Wrap a step's text to a box. The step's result, after an arrow, starts a new line."""
    letters = int((width - 2 * _PADDING) / _LETTER)
    parts = text.replace("\n→", "\0→", 1).split("\0")
    return [
        line
        for part in parts
        for line in textwrap.wrap(
            one_line(part), letters, max_lines=6 // len(parts), placeholder="…"
        )
    ]


def _link_path(above: Box, below: Box) -> str:
    x1, y1 = above.x + above.width / 2, above.y + above.height
    x2, middle = below.x + below.width / 2, below.y - _BETWEEN_ROWS / 2
    return f"M{x1:g} {y1:g}C{x1:g} {middle:g} {x2:g} {middle:g} {x2:g} {below.y:g}"
