"""Arithmetic, dates and units."""

import ast
import datetime
import functools
import math
import operator
import re
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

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
    **{
        name: getattr(math, name)
        for name in ["sqrt", "exp", "log", "log10", "log2", "floor", "ceil"]
    },
    **{name: getattr(math, name) for name in ["sin", "cos", "tan", "radians"]},
}
_LONGEST = 500
_UNIT = re.compile(r"([^\W\d]|[°%/ ]|\*(?!\*)|(\^|\*\*)-?\d(?![\d^]|\*\*)){1,60}")
"""No tower of powers, which the library would try to work out."""


class Calculator(Kit):
    """The `calculator` tool, which does arithmetic."""

    is_self_contained: ClassVar[bool] = True

    def make_tools(self, sandbox: Sandbox) -> Sequence[Tool]:
        return [from_function(calculate)]


class Dates(Kit):
    """The `dates` tools, which add time to a date and count the days between two."""

    def make_tools(self, sandbox: Sandbox) -> Sequence[Tool]:
        return [from_function(function) for function in (date_after, days_between)]


class Units(Kit):
    """The `units` tool, which converts between units."""

    is_self_contained: ClassVar[bool] = True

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
    """Evaluate an expression that holds only numbers, operators and the known functions."""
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


def _date(text: str) -> datetime.date:
    if text.strip().lower() == "today":
        return datetime.date.today()
    try:
        return datetime.date.fromisoformat(text.strip())
    except ValueError:
        raise ToolError(f"Write {text!r} as a real date like 2025-03-31.") from None


def convert_units(amount: float, from_unit: str, to_unit: str) -> str:
    """Convert an amount to another unit, like miles to km or fahrenheit to celsius."""
    import pint

    try:
        converted = _units().Quantity(amount, _unit(from_unit)).to(_unit(to_unit))
    except pint.PintError as error:
        raise ToolError(f"{error}.") from None
    return f"{converted.magnitude:.8g} {to_unit}"


def _unit(text: str) -> str:
    """Return a unit as Pint spells it."""
    if not _UNIT.fullmatch(text := text.strip()):
        raise ToolError(f"Write {text!r} as a unit, like kg or m/s^2.")
    # To the library, C is a coulomb and F a farad.
    temperature = re.fullmatch(r"(?:degrees? ?|°)?(?:(c)(?:elsius)?|(f)(?:ahrenheit)?)", text, re.I)
    if temperature:
        return f"deg{(temperature[1] or temperature[2]).upper()}"
    # Kelvin is kelvin, but Mbit is not mbit.
    is_word = text.istitle() and len(text) > 3 and text not in _units()
    return text.lower() if is_word else text


@functools.cache
def _units() -> Any:
    import pint

    return pint.UnitRegistry()
