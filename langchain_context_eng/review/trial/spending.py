"""Tokens, and what they cost."""

from __future__ import annotations

from dataclasses import astuple, dataclass

from langchain_core.messages import BaseMessage

from ...messages.replies import usage_of
from ...providers.clients import Client
from ...providers.price_list import calculated


@dataclass(frozen=True)
class Spend:
    calls: int = 0
    input_tokens: int = 0
    cached_tokens: int = 0
    """Those of the input that were read from the provider's cache."""
    output_tokens: int = 0
    dollars: float = 0.0
    """At list prices."""
    unpriced_calls: int = 0
    """The model has no list price, or its reply gave no usage."""

    def __add__(self, other: Spend) -> Spend:
        return Spend(*map(sum, zip(astuple(self), astuple(other), strict=True)))


def one_call(client: Client, sent: int, written: int, cached: int = 0, newly_cached: int = 0) -> Spend:
    price = calculated(
        client.name,
        client.family.seller,
        client.url,
        input_tokens=max(sent, cached + newly_cached),
        output_tokens=written,
        cache_read_tokens=cached,
        cache_write_tokens=newly_cached,
    )
    return Spend(1, sent, cached, written, float(price.total_price) if price else 0.0, int(not price))


def spent_on(reply: BaseMessage, client: Client) -> Spend:
    if not (usage := usage_of(reply)):
        return Spend(calls=1, unpriced_calls=1)
    details = usage.get("input_token_details") or {}

    def total(*endings: str) -> int:
        """Service tiers and cache lifetimes each give these counts names of their own."""
        return sum(count or 0 for name, count in details.items() if name.endswith(endings))

    newly_cached = total("cache_creation") or total("5m_input_tokens", "1h_input_tokens")
    return one_call(client, usage["input_tokens"], usage["output_tokens"], total("cache_read"), newly_cached)
