"""Read prices as people write them."""

import re
from collections.abc import Sequence
from typing import Annotated

from pydantic import AfterValidator

from townhall.core.data import Line
from townhall.people.values import is_number, standardise

_AMOUNT = re.compile(r"\d(?:[\d.,'’]|\s(?=\d{3}\b))*(?<![.,])")
_NOT_PLAIN = re.compile(
    r"[-−]\D?\d|(?<!\w)[.,]\d|\d ?(%|¢|([kmcp]|bn|mn|cents?|pence|thousand|[mb]illion)\b(?!/))",
    re.IGNORECASE,
)


def amount_in(price: str) -> float:
    """Read the one amount in `$9.99`, `9,99 € a month` or `Free`. Raises ValueError."""
    if price.casefold() == "free":
        return 0.0
    if len(amounts := _AMOUNT.findall(price)) != 1 or not is_number(number := amounts[0]):
        raise ValueError(f"{price!r} must hold one amount, like $9.99")
    if _NOT_PLAIN.search(price):
        raise ValueError(f"write {price!r} as a plain amount, like $0.99 or $1,500")
    if grouped := re.fullmatch(r"([1-9]\d{0,2})([.,])(\d{3})", number):
        if grouped[2] == "." or not re.search("[$£¥₹]", price):
            raise ValueError(
                f"{price!r} could be {grouped[1]}{grouped[3]} or about {grouped[1]}. Leave the "
                "separator out, or add a fourth decimal"
            )
        number = grouped[1] + grouped[3]
    return float(standardise([number], None)[0])


def blank_amount(price: str) -> str:
    """Return a price with a blank in place of its amount, keeping its currency and period."""
    return _AMOUNT.sub("__", price)


def _check_price(price: str) -> str:
    amount_in(price)
    return price


def _check_alike(prices: Sequence[str]) -> Sequence[str]:
    """Only the amounts are compared, so the currency and the period must be the same."""
    frames = {
        "".join(_AMOUNT.sub("", price).casefold().split()): price
        for price in prices
        if amount_in(price)
    }
    if len(named := [price for frame, price in frames.items() if frame]) > 1:
        raise ValueError(
            f"{named[0]!r} and {named[1]!r} differ in more than the amount. Word them alike"
        )
    if len(set(map(amount_in, prices))) < len(prices):
        raise ValueError("two are the same amount. Keep one")
    return prices


Price = Annotated[Line, AfterValidator(_check_price)]
Prices = Annotated[tuple[Price, ...], AfterValidator(_check_alike)]
