"""A dataset's labels: their quotas, and whether a text bears one out."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Annotated, Any

from pydantic import BeforeValidator, TypeAdapter, ValidationError

from townhall.core.data import Line, wrap_string
from townhall.core.errors import Unanswered
from townhall.core.model import LABELS, Message, Request, listing
from townhall.core.prompts import load_prompts
from townhall.core.scope import Scope
from townhall.core.text import name_key, suggest_spelling
from townhall.models.asking import ask_choice
from townhall.people.population import Shares
from townhall.people.shares import read_shares
from townhall.records import shapes
from townhall.records.shapes import RecordField

_PROMPTS = load_prompts(__package__, "dataset")
_DOUBT = 0.1
"""A label is doubted if the judge gives it less than this part of the likeliest label's odds."""
EVEN = "even"


def _read_quotas(quotas: Any) -> Any:
    """Accept a field's name, or a list of names, as a quota that is `even`, which becomes None."""
    quotas = wrap_string(quotas)
    quotas = dict.fromkeys(quotas, EVEN) if isinstance(quotas, list | tuple) else quotas
    if not isinstance(quotas, Mapping):
        return quotas
    return {key: None if str(shares).lower() == EVEN else shares for key, shares in quotas.items()}


Quotas = Annotated[dict[Line, Shares | None], BeforeValidator(_read_quotas)]


def label_shares(slot: RecordField, quota: Mapping[str, str] | None) -> dict[Any, Fraction]:
    """Return each value's share of the records. What a quota leaves over is shared evenly."""
    if slot.fields or slot.many:
        raise ValueError("only a field with a single value can have a quota.")
    values: Sequence[Any] = (True, False) if slot.kind == "boolean" else slot.choices
    if slot.kind == "integer" and slot.min is not None and slot.max is not None:
        values = range(int(slot.min), int(slot.max) + 1) if slot.max - slot.min < 250 else ()
    adapter, spellings = (
        TypeAdapter[Any](slot.annotation()),
        {name_key(str(choice)): choice for choice in slot.choices},
    )
    shares: dict[Any, Fraction] = {}
    for written, share in read_shares(quota or {}).items():
        try:
            value = adapter.validate_python(spellings.get(name_key(written), written))
        except ValidationError:
            hint = (
                suggest_spelling(written, map(shapes.format_value, values))
                if values
                else "Check its type."
            )
            raise ValueError(f"{written!r} does not fit the field. {hint}") from None
        shares[adapter.dump_python(value, mode="json")] = share
    if left := 1 - sum(shares.values(), Fraction()):
        if not (others := [value for value in values if value not in shares]):
            raise ValueError("give values with shares that add up to 100%.")
        shares |= dict.fromkeys(others, left / len(others))
    return {value: share for value, share in shares.items() if share}


async def doubts_label(
    scope: Scope, name: str, options: tuple[str, ...], label: Any, text: str
) -> bool:
    """Return whether the model doubts that a text has its label.

    The model labels the text without being told the label. A doubt counts only if it stands with
    the options in reverse order too.
    """
    if not 1 < len(options) <= len(LABELS):
        return False
    for order_scope, shown in ((scope, options), (scope / "reversed", options[::-1])):
        # The options come before the text, so that a server reads them once.
        asked = _PROMPTS["check"].format(name=name, listed=listing("", shown), text=text)
        messages = Message("system", _PROMPTS["judge"]), Message("user", asked)
        try:
            odds = (
                await ask_choice(order_scope, Request(messages=messages, options=shown))
            ).probabilities
        except Unanswered:
            return False
        if odds[shown.index(str(label))] >= _DOUBT * max(odds):
            return False
    return True
