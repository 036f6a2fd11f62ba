"""What a thread has found out about its provider's limits, from errors and from usage."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Learned:
    """Limits below those that the model's description gives."""

    model: str = ""
    """They hold for this one alone."""
    window: int | None = None
    media: int | None = None
    """The most images and files in a request."""
    bytes: int | None = None
    until: float | None = None
    """When to try for more again, since a server may have been restarted with other limits."""


@dataclass(frozen=True)
class Reports:
    """The input tokens that the provider has reported, which show a server that truncates in silence."""

    estimate: int = 0
    """Ours, of the latest request that had a report."""
    reported: int = 0
    most: int = 0
    has_risen: bool = False
    """Whether a report has ever grown with its request. Some proxies give a constant."""
    shortfalls: int = 0
    """Requests that grew while their reports did not, since the last one that was reported whole."""


def least(*limits: int | None) -> int | None:
    return min(filter(None, limits), default=None)
