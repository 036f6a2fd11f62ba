"""What a provider reports of its cache."""

from __future__ import annotations

from dataclasses import dataclass

from ..messages.replies import usage_of

# OpenAI's service tiers put their name before a key, and Anthropic has one for each lifetime.
_READ = ("cache_read",)
_WRITTEN = ("cache_creation", "ephemeral_5m_input_tokens", "ephemeral_1h_input_tokens")


@dataclass(frozen=True)
class CacheUsage:
    input: int
    """With the tokens read and written."""
    read: int
    written: int


def cache_usage_of(reply: object) -> CacheUsage | None:
    """None where the reply does not say, which is no sign that nothing was read."""
    usage = usage_of(reply)
    details = usage.get("input_token_details") or {}
    reads = [count for key, count in details.items() if key.endswith(_READ) and count is not None]
    if not reads or not usage.get("input_tokens"):
        return None
    written = sum(count or 0 for key, count in details.items() if key.endswith(_WRITTEN))
    return CacheUsage(usage["input_tokens"], sum(reads), written)
