"""Describe the calls, tokens and cost of a run in words."""

from townhall.core.model import Usage
from townhall.core.text import count


def describe_usage(usage: Usage) -> str:
    """Return the number of calls and tokens, and their cost, as a phrase."""
    if not usage.calls:
        return "no calls"
    cached = f" ({usage.cached_tokens:,} from the cache)" if usage.cached_tokens else ""
    cost = "price unknown" if usage.cost is None else format_dollars(usage.cost)
    return (
        f"{count(usage.calls, 'call')}, {usage.prompt_tokens:,} prompt tokens{cached}, "
        f"{usage.reply_tokens:,} reply tokens, {cost}"
    )


def format_dollars(amount: float) -> str:
    """Format a cost in dollars, with more decimals if it is small."""
    if not amount:
        return "free"
    return f"${amount:,.2f}" if amount >= 0.1 else f"${amount:.4f}"
