"""One description of the provider, which the engine, telemetry and `replay` all read."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from .cache_rules import AUTOMATIC, BREAKPOINTS, CLAUDE, CacheRules, rules_of
from .clients import Client, client_of
from .price_list import Listed, listed
from .prices import Prices
from .request_rules import RequestRules, request_rules_of
from .window import reply_limit_of, window_of

_USUAL = Prices()
_UNKNOWN = Prices(cache_write=1)
_UNKNOWN_RULES = RequestRules()
_UNLISTED = Listed(None, None, None)


def _now() -> float:
    return time.time()


@dataclass(frozen=True, kw_only=True)
class Provider:
    """What a model can be sent, what it caches and what it charges."""

    model: str = ""
    """Its name, where the client gives one."""
    window: int | None = None
    reply_limit: int | None = None
    """The longest reply that the request asks for."""
    prices: Prices = _UNKNOWN
    """A read and a write both cost 1 where there is no cache."""
    cache: CacheRules | None = AUTOMATIC
    clock: Callable[[], float] = field(default=_now, compare=False, repr=False)
    """What its cache expires by. A replay has a clock of its own."""
    rules: RequestRules = _UNKNOWN_RULES

    def uncached(self) -> Provider:
        return replace(self, cache=None, prices=Prices(1, 1, self.prices.output))

    def unmarked(self) -> Provider:
        """As it is when we place no cache marks."""
        return replace(self, cache=replace(self.cache, dialect=None)) if self.cache else self


PROVIDERS = {
    "automatic": Provider(),
    "claude": Provider(cache=CLAUDE, prices=_USUAL),
    "gpt": Provider(cache=BREAKPOINTS, prices=_USUAL),
    "uncached": Provider().uncached(),
}
"""The kinds of provider, for when there is no model to describe."""


def describe(model: Any, settings: Mapping[str, Any] | None = None) -> Provider:
    """From the model's class, profile and options. One that is unknown, or None, is taken to cache unasked.

    `settings` are the options of this one request, which outrank the model's.
    """
    client = client_of(model, settings)
    if isinstance(played := client.option("plays"), Provider):  # a replay's stand-in
        return played
    cache = rules_of(client)
    return Provider(
        model=client.name,
        window=window_of(model, settings),
        reply_limit=reply_limit_of(model, settings),
        prices=_prices(client, cache),
        cache=cache,
        rules=_UNKNOWN_RULES if model is None else request_rules_of(client),
    )


def _prices(client: Client, cache: CacheRules | None) -> Prices:
    known = listed(client.name, client.family.seller, client.url) or _UNLISTED
    output = known.output or _USUAL.output
    if cache is None:
        return Prices(1, 1, output)
    # The caches that take marks charge for a write. A list that names no price for a read may only lag.
    write = known.cache_write or (1 if cache.hits_anywhere else _USUAL.cache_write)
    return Prices(known.cache_read or _USUAL.cache_read, max(1, write), output)
