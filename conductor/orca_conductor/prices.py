"""List prices of models, from the data that genai-prices ships. Nothing is fetched."""

import asyncio
from collections.abc import Iterable

lazy import genai_prices

from orca_core.wire import Usage

# Dollars a token, in the order of Usage's fields.
Rates = tuple[float, ...]
_SAMPLE = 1000


async def rates(models: Iterable[str]) -> dict[str, Rates | None]:
    """On a thread, since the first call loads the price list."""
    return await asyncio.to_thread(lambda: {model: _rates(model) for model in models})


def cost(prices: Rates | None, usage: Usage) -> float | None:
    return (
        round(sum(price * count for price, count in zip(prices, usage.__dict__.values(), strict=True)), 6)
        if prices
        else None
    )


def _rates(model: str) -> Rates | None:
    """Priced on a small sample: a day's total, priced as one request, would fall in the tier for long prompts."""
    provider, _, name = model.partition(":")
    samples = (
        genai_prices.Usage(input_tokens=_SAMPLE),
        genai_prices.Usage(output_tokens=_SAMPLE),
        genai_prices.Usage(input_tokens=_SAMPLE, cache_read_tokens=_SAMPLE),
        genai_prices.Usage(input_tokens=_SAMPLE, cache_write_tokens=_SAMPLE),
    )
    try:
        return tuple(
            float(genai_prices.calc_price(one, name, provider_id=provider).total_price) / _SAMPLE for one in samples
        )
    except LookupError:
        return None
