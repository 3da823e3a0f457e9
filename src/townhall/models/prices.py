"""The prices of models' calls."""

import functools

from townhall.core.model import Price, Usage


def given_price(prompt: float, reply: float) -> Price:
    """Price calls in US dollars per million tokens, with no discount for cached ones."""
    return lambda usage: (usage.prompt_tokens * prompt + usage.reply_tokens * reply) / 1e6


@functools.cache
def listed_price(vendor: str, name: str) -> Price | None:
    """Look a model up in the price list that `genai-prices` ships. This uses no network."""
    import genai_prices

    @functools.lru_cache(maxsize=4096)
    def price(usage: Usage) -> float:
        tokens = genai_prices.Usage(
            input_tokens=usage.prompt_tokens,
            cache_read_tokens=usage.cached_tokens,
            output_tokens=usage.reply_tokens,
        )
        return float(genai_prices.calc_price(tokens, name, provider_id=vendor).total_price)

    try:
        price(Usage())
    except LookupError:
        return None
    return price
