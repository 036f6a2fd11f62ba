"""The providers that a replay can act out."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from langchain_core.runnables import Runnable

from ... import options
from ...providers.clients import Dialect
from ...providers.description import PROVIDERS, Provider, describe
from ...providers.prices import Prices


def provider_for(given: str | Runnable[Any, Any], prices: Prices | None) -> Provider:
    """From a name in `PROVIDERS`, or from a chat model, which is only looked at."""
    if not isinstance(prices, Prices | None):
        raise TypeError(f"prices must be a Prices, not {type(prices).__name__}")
    if isinstance(given, Runnable):
        provider = describe(given)
    else:
        provider = PROVIDERS[options.one_of("provider", given, tuple(PROVIDERS))]
    rules = provider.cache
    if rules and rules.opt_in and rules.dialect:  # the clients differ only in how they spell a mark
        rules = replace(rules, dialect=Dialect.ANTHROPIC)
    return Provider(model=provider.model, cache=rules, prices=prices or provider.prices)
