"""A dataset's labels: their quotas, and whether a text bears one out."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Annotated, Any

from pydantic import BeforeValidator, TypeAdapter, ValidationError

from townhall.core.data import Line, listed
from townhall.core.errors import Unanswered
from townhall.core.model import LABELS, Message, Request, listing
from townhall.core.prompts import load_prompts
from townhall.core.scope import Scope
from townhall.core.text import name_key, nearest
from townhall.models.asking import ask_choice
from townhall.people.population import Shares
from townhall.people.shares import read_shares
from townhall.records import shapes
from townhall.records.shapes import Slot

_PROMPTS = load_prompts(__package__, "dataset")
_DOUBT = 0.1
"""A label is doubted if the judge gives it less than this part of the likeliest label's odds."""
EVEN = "even"


def _even(given: Any) -> Any:
    given = listed(given)
    given = dict.fromkeys(given, EVEN) if isinstance(given, list | tuple) else given
    if not isinstance(given, Mapping):
        return given
    return {key: None if str(it).lower() == EVEN else it for key, it in given.items()}


Quotas = Annotated[dict[Line, Shares | None], BeforeValidator(_even)]


def label_shares(slot: Slot, quota: Mapping[str, str] | None) -> dict[Any, Fraction]:
    """Share what a quota leaves over among the values that it does not name."""
    if slot.fields or slot.many:
        raise ValueError("only a field with a single value can have a quota.")
    values: Sequence[Any] = (True, False) if slot.kind == "boolean" else slot.choices
    if slot.kind == "integer" and slot.min is not None and slot.max is not None:
        values = range(int(slot.min), int(slot.max) + 1) if slot.max - slot.min < 250 else ()
    adapter, spellings = (
        TypeAdapter[Any](slot.annotation()),
        {name_key(str(o)): o for o in slot.choices},
    )
    shares: dict[Any, Fraction] = {}
    for given, share in read_shares(quota or {}).items():
        try:
            value = adapter.validate_python(spellings.get(name_key(given), given))
        except ValidationError:
            hint = nearest(given, map(shapes.spelt, values)) if values else "Check its type."
            raise ValueError(f"{given!r} does not fit the field. {hint}") from None
        shares[adapter.dump_python(value, mode="json")] = share
    if left := 1 - sum(shares.values(), Fraction()):
        if not (others := [value for value in values if value not in shares]):
            raise ValueError("give values with shares that add up to 100%.")
        shares |= dict.fromkeys(others, left / len(others))
    return {value: share for value, share in shares.items() if share}


async def doubts(scope: Scope, name: str, options: tuple[str, ...], label: Any, text: str) -> bool:
    """Have the text labelled blind. A doubt must stand in the reverse order too."""
    if not 1 < len(options) <= len(LABELS):
        return False
    for at, shown in ((scope, options), (scope / "reversed", options[::-1])):
        # The options come before the text, so that a server reads them once.
        asked = _PROMPTS["check"].format(name=name, listed=listing("", shown), text=text)
        messages = Message("system", _PROMPTS["judge"]), Message("user", asked)
        try:
            odds = (await ask_choice(at, Request(messages=messages, options=shown))).probabilities
        except Unanswered:
            return False
        if odds[shown.index(str(label))] >= _DOUBT * max(odds):
            return False
    return True
