"""What a thread has shown of its provider's cache. It is part of the stored record."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from ..providers.cache_rules import HOUR, MINUTE, CacheRules
from ..providers.cache_usage import CacheUsage
from ..providers.description import Provider

_MOST_MISSES = 4
"""Requests in a row on which the cache saved nothing. Fewer can be a compaction, or a change of server."""
_TRY_AGAIN_EVERY = 16
"""After that, two requests in this many are marked: one to write, and one to see whether it is read."""
_SHORTEST_LIFETIME = 5 * MINUTE  # a miss after less has some other cause
_FADING = 0.99  # so a thread's pace is that of its last hundred requests or so
_TELLING_SHARE = 0.2


@dataclass(frozen=True)
class Held:
    """A prefix that the provider should have."""

    entries: int
    tokens: int
    fingerprint: str
    used_at: float
    long: bool = False


@dataclass(frozen=True)
class Pace:
    """Fading counts of the gaps between requests, by which cache would outlast them."""

    quick: float = 1.0  # a thread is first taken to be brisk
    paused: float = 0.0
    """Only the long-lived one."""
    lapsed: float = 0.0

    def after(self, gap: float, short: float, long: float) -> Pace:
        return Pace(
            self.quick * _FADING + (gap <= short),
            self.paused * _FADING + (short < gap <= long),
            self.lapsed * _FADING + (gap > max(short, long)),
        )

    def share(self, count: float) -> float:
        return count / (self.quick + self.paused + self.lapsed)


@dataclass(frozen=True)
class Forecast:
    """Of the last request's usage. Shares of the request, since the provider counts in its own way."""

    pause: float = 0.0
    read: float = 0.0
    if_warm: float = 0.0
    """What would be read had nothing expired."""
    fixed: float = 0.0
    """The tools and system prompt, which other threads may keep warm."""
    due: bool = False
    """Whether a working cache would have had something of the request before it."""


@dataclass(frozen=True)
class CacheRecord:
    model: str = ""
    held: tuple[Held, ...] = ()
    pace: Pace = field(default_factory=Pace)
    forecast: Forecast = field(default_factory=Forecast)
    misses: int = 0
    proven: bool = False
    """Whether the provider has ever reported a read or a write."""
    lifetime: float | None = None
    """Where reads after pauses have shown the description to be wrong."""

    @property
    def is_useless(self) -> bool:
        return self.misses >= _MOST_MISSES

    @property
    def is_worth_trying(self) -> bool:
        return not self.is_useless or self.misses % _TRY_AGAIN_EVERY < 2

    def short_life(self, rules: CacheRules) -> float:
        return self.lifetime or rules.cold_after

    def is_alive(self, prefix: Held, rules: CacheRules, now: float) -> bool:
        return now - prefix.used_at <= max(self.short_life(rules), HOUR * prefix.long)

    def corrected(self, provider: Provider) -> Provider:
        """An opt-in cache that we cannot mark counts only once somebody else is seen to use it."""
        rules = provider.cache
        unused = rules is not None and rules.opt_in and rules.dialect is None and not self.proven
        return provider.uncached() if unused or self.is_useless else provider

    def after(self, usage: CacheUsage, provider: Provider) -> CacheRecord:
        """With what the last request's usage shows."""
        if (rules := provider.cache) is None:
            return self
        prices, misses = provider.prices, self.misses
        if usage.read * (1 - prices.cache_read) > usage.written * (prices.cache_write - 1):
            misses = 0
        elif self.forecast.due and usage.input >= rules.least_prefix:
            misses += 1
        proven = self.proven or bool(usage.read or usage.written)
        return replace(self, misses=misses, proven=proven, lifetime=self._lifetime_shown(usage, rules))

    def _lifetime_shown(self, usage: CacheUsage, rules: CacheRules) -> float | None:
        told, read = self.forecast, usage.read / usage.input
        if told.pause < _SHORTEST_LIFETIME:
            return self.lifetime
        if told.pause > self.short_life(rules):
            if_cold = max(told.read, told.fixed)
            surprise = told.if_warm - if_cold >= _TELLING_SHARE and read > (told.if_warm + if_cold) / 2
        else:
            missed = told.read - told.fixed >= _TELLING_SHARE and read < (told.read + told.fixed) / 2
            surprise = missed and not self.misses  # a cache that never hits says nothing of its lifetime
            if surprise and rules.lifetime and told.pause > rules.lifetime:
                return None  # the description was right after all
        return told.pause if surprise else self.lifetime
