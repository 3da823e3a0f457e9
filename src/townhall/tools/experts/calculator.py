"""Arithmetic, dates and units."""

import ast
import datetime
import functools
import math
import operator
import re
from collections.abc import Callable, Sequence
from typing import Any

from townhall.core.tool import Tool, ToolError
from townhall.tools.functions import from_function
from townhall.tools.sandbox import Sandbox
from townhall.tools.spec import Kit

_OPERATORS: dict[type, Callable[..., float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: math.pow,  # It overflows at once, where ** would work for hours.
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_FUNCTIONS: dict[str, Callable[..., float]] = {
    "abs": abs,
    "min": min,
    "max": max,
    "round": lambda number, places=0: round(float(number), places),
    **{it: getattr(math, it) for it in ["sqrt", "exp", "log", "log10", "log2", "floor", "ceil"]},
    **{it: getattr(math, it) for it in ["sin", "cos", "tan", "radians"]},
}
_LONGEST = 500
_UNIT = re.compile(r"([^\W\d]|[°%/ ]|\*(?!\*)|(\^|\*\*)-?\d(?![\d^]|\*\*)){1,60}")
"""No tower of powers, which the library would try to work out."""


class Calculator(Kit):
    def make_tools(self, sandbox: Sandbox) -> Sequence[Tool]:
        return [from_function(calculate)]


class Dates(Kit):
    def make_tools(self, sandbox: Sandbox) -> Sequence[Tool]:
        return [from_function(it) for it in (date_after, days_between)]


class Units(Kit):
    def make_tools(self, sandbox: Sandbox) -> Sequence[Tool]:
        return [from_function(convert_units)]


def calculate(expression: str) -> str:
    """Work out arithmetic on numbers, like (2 + 3) * sqrt(16)."""
    if len(expression) > _LONGEST:
        raise ToolError(f"An expression may have up to {_LONGEST} characters.")
    spelt = expression.strip(" =").replace("^", "**").replace("×", "*").replace("÷", "/")
    if "(" not in re.sub(r"(?<!\w)\(", "", spelt):  # With no function, commas mark thousands.
        spelt = re.sub(r"(?<=\d),(?=\d{3}(?!\d))", "", spelt)
    try:
        return _written(_value(ast.parse(spelt, mode="eval").body))
    except SyntaxError:
        raise ToolError("That is not arithmetic. Write numbers and + - * / only.") from None


def _value(node: ast.expr) -> float:
    match node:
        case ast.Constant(int() | float() as number):
            return number
        case ast.Name("pi" | "e" as name):
            return float(getattr(math, name))
        case ast.UnaryOp(sign, inner) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](_value(inner))
        case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](_value(left), _value(right))
        case ast.Call(ast.Name(name), arguments, []) if name in _FUNCTIONS:
            return _FUNCTIONS[name](*map(_value, arguments))
    raise ToolError(f"{ast.unparse(node)} is not a number. Write the number itself.")


def _written(number: float) -> str:
    return str(number) if isinstance(number, int) else f"{number:.15g}"


def date_after(date: str, days: int = 0, weeks: int = 0, months: int = 0) -> str:
    """Give the date and weekday some time after a date (YYYY-MM-DD or today). Minus goes back."""
    from dateutil.relativedelta import relativedelta

    then = _date(date) + relativedelta(days=days, weeks=weeks, months=months)
    return f"{then:%A}, {then}"


def days_between(first: str, second: str) -> str:
    """Count the days from one date to another (YYYY-MM-DD or today)."""
    return f"{(_date(second) - _date(first)).days} days"


def _date(given: str) -> datetime.date:
    if given.strip().lower() == "today":
        return datetime.date.today()
    try:
        return datetime.date.fromisoformat(given.strip())
    except ValueError:
        raise ToolError(f"Write {given!r} as a real date like 2025-03-31.") from None


def convert_units(amount: float, from_unit: str, to_unit: str) -> str:
    """Convert an amount to another unit, like miles to km or fahrenheit to celsius."""
    import pint

    try:
        converted = _units().Quantity(amount, _unit(from_unit)).to(_unit(to_unit))
    except pint.PintError as error:
        raise ToolError(f"{error}.") from None
    return f"{converted.magnitude:.8g} {to_unit}"


def _unit(given: str) -> str:
    if not _UNIT.fullmatch(given := given.strip()):
        raise ToolError(f"Write {given!r} as a unit, like kg or m/s^2.")
    # To the library, C is a coulomb and F a farad.
    heat = re.fullmatch(r"(?:degrees? ?|°)?(?:(c)(?:elsius)?|(f)(?:ahrenheit)?)", given, re.I)
    if heat:
        return f"deg{(heat[1] or heat[2]).upper()}"
    # Kelvin is kelvin, but Mbit is not mbit.
    is_word = given.istitle() and len(given) > 3 and given not in _units()
    return given.lower() if is_word else given


@functools.cache
def _units() -> Any:
    import pint

    return pint.UnitRegistry()
