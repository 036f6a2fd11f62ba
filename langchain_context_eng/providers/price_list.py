"""A model's published prices, from the list that genai-prices ships. Nothing is fetched."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

_MODELS_REMEMBERED = 256


@dataclass(frozen=True)
class Listed:
    """As multiples of an ordinary input token, below any long-context tier. None where none is listed."""

    cache_read: float | None
    cache_write: float | None
    output: float | None


def load_price_list() -> None:
    """Called while an agent is built, so that no request, and no event loop, waits for the import."""
    listed("gpt-4o", "openai", None)


@lru_cache(_MODELS_REMEMBERED)
def listed(name: str, seller: str | None, url: str | None) -> Listed | None:
    calculation = calculated(name, seller, url)
    return _ratios(calculation.model_price) if calculation else None


def calculated(name: str, seller: str | None, url: str | None, **tokens: int) -> PriceCalculation | None:
    """The host at `url` sets the price where it is known. Any other may be a gateway to `seller`."""
    if not name or not seller:
        return None
    from genai_prices import Usage, calc_price

    if url:
        with suppress(LookupError):
            return calc_price(Usage(**tokens), name, provider_api_url=url)
    with suppress(LookupError):
        return calc_price(Usage(**tokens), name, provider_id=seller)
    return None


def _ratios(prices: Any) -> Listed | None:
    if not (ordinary := _lowest_tier(prices.input_mtok)):
        return None

    def ratio(price: Any) -> float | None:
        return None if price is None else float(_lowest_tier(price) / ordinary)

    return Listed(ratio(prices.cache_read_mtok), ratio(prices.cache_write_mtok), ratio(prices.output_mtok))


def _lowest_tier(price: Any) -> Any:
    return getattr(price, "base", price)
