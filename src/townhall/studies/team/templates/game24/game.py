"""The rules. A step reads `13 - 9 = 4 (left: 4 4 10)`."""

import ast
import itertools
import operator
import re
from fractions import Fraction
from typing import Any

SIGNS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
NODES = dict(zip((ast.Add, ast.Sub, ast.Mult, ast.Div), SIGNS.values(), strict=True))


def left(task: str, steps: list[str]) -> list[int]:
    return sorted(map(int, re.findall(r"\d+", [task, *steps][-1].rpartition(":")[2])))


def moves(task: str, steps: list[str]) -> list[str]:
    """List the moves that give a whole number. A few puzzles need fractions, and are lost."""
    numbers, found = left(task, steps), dict[str, str]()
    for (i, b), (j, a) in itertools.combinations(enumerate(numbers), 2):
        for sign, apply in SIGNS.items():
            if sign != "/" or (b and a % b == 0):
                rest = [it for at, it in enumerate(numbers) if at not in (i, j)]
                after = " ".join(map(str, sorted([*rest, result := int(apply(a, b))])))
                found.setdefault(after, f"{a} {sign} {b} = {result} (left: {after})")
    return list(found.values())


def question(task: str, steps: list[str]) -> str:
    if len(numbers := left(task, steps)) == 2:
        return f"Does {', or '.join(f'{numbers[1]} {it} {numbers[0]} = 24' for it in SIGNS)}?"
    return f"Can {' and '.join(map(str, numbers))} make 24 with + - * /, using each once?"


def solution(task: str, steps: list[str]) -> str | None:
    if left(task, steps) != [24]:
        return None
    terms = [(str(it), str(it)) for it in left(task, [])]
    for a, sign, b, _, result, *_ in map(str.split, steps):
        x, y = (terms.pop([value for value, _ in terms].index(it))[1] for it in (a, b))
        terms.append((result, f"({x} {sign} {y})"))
    return terms[0][1][1:-1]


def is_right(answer: str, task: dict[str, str]) -> bool:
    """Look for an expression that has each number once, and equals 24."""
    numbers = sorted(task["numbers"].split())
    for text in re.findall(r"[\d(][\d()+*/ -]{5,80}", answer.replace("×", "*").replace("÷", "/")):
        try:
            has_each = sorted(re.findall(r"\d+", text)) == numbers
            if has_each and value(ast.parse(text.strip(), mode="eval").body) == 24:
                return True
        except (SyntaxError, ZeroDivisionError, KeyError, AttributeError):
            continue
    return False


def value(node: Any) -> Any:
    if isinstance(node, ast.Constant):
        return Fraction(str(node.value))
    return NODES[type(node.op)](value(node.left), value(node.right))
