"""What the cache should hold of a request, and which of its prefixes are worth a mark."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from operator import attrgetter

from ..history.entry import Entry
from ..providers.cache_rules import CacheRules
from ..providers.marks import Mark
from ..providers.prices import Prices
from .budget import Budget
from .cache_record import CacheRecord, Forecast, Held
from .record import fingerprint_of

_LEAST_PAUSES = 0.25
"""One pause fades to this in about 140 requests, and the long-lived cache is then given up."""
_LONG_MARK_SERVES = 4
"""Requests until the next long-lived mark, or a compaction, takes its place. From 2 to 8 bill alike."""
_SURELY_TOO_SHORT = 0.75  # of the least prefix, since our count is an estimate and a mark costs nothing there


class CachePlan:
    """For one request. A prefix is known by its number of entries."""

    def __init__(
        self,
        entries: Sequence[Entry],
        budget: Budget,
        rules: CacheRules,
        record: CacheRecord,
        last_sent_at: float | None,
    ) -> None:
        now = budget.provider.clock()
        self.rules, self.record, self.now = rules, record, now
        self.pause = None if last_sent_at is None else now - last_sent_at
        self.is_warm = (self.pause or 0) <= record.short_life(rules)
        self.length = len(entries)
        self.system = next((n for n, entry in enumerate(entries) if entry.role != "system"), len(entries))
        self.tokens = list(accumulate(map(attrgetter("tokens"), entries), initial=budget.overhead))
        self._entries, self._tools = entries, budget.tools
        self._fingerprints: dict[int, str] = {}
        self.unchanged = self._still_prefixes(record.held)
        self._fingerprints.update((prefix.entries, prefix.fingerprint) for prefix in self.unchanged)
        self.alive = [prefix for prefix in self.unchanged if record.is_alive(prefix, rules, now)]
        self.read = self.alive[-1].entries if self.alive else 0
        """The longest prefix that should come from the cache."""
        self.read_tokens = self.alive[-1].tokens if self.alive else 0
        self.held_tokens = max((p.tokens for p in record.held if record.is_alive(p, rules, now)), default=0)
        """What would come from it, had nothing been edited."""
        self.wanted: list[Mark] = []
        """Best first."""

    def fingerprint(self, end: int) -> str:
        if end not in self._fingerprints:
            self._fingerprints[end] = fingerprint_of(self._entries[:end], self._tools)
        return self._fingerprints[end]

    def assume(self, read: int, held_tokens: int) -> None:
        """Where the cache is known to have more than the record lists."""
        self.read, self.held_tokens = read, held_tokens
        self.read_tokens = max(self.read_tokens, min(self.tokens[read], held_tokens))

    def choose(self, ends: Sequence[int], prices: Prices) -> None:
        """`ends` are the prefixes worth keeping, best first."""
        rules, least = self.rules, _SURELY_TOO_SHORT * self.rules.least_prefix
        ends = [end for end in dict.fromkeys(ends) if end and self.tokens[end] >= least]
        if not rules.opt_in:
            ends = [end for end in ends if end < self.length]  # the provider marks that itself
        if self.read and not any(self._reaches(end, self.read) for end in [self.length, *ends[:2]]):
            ends.insert(1, self.read)
        long_until = max((end for end in ends if self._repays_long_life(end, prices)), default=0)
        self.wanted = [Mark(end, end <= long_until) for end in ends]

    def record_after(self, marks: Sequence[Mark]) -> CacheRecord:
        """Once the request has been sent with these marks."""
        if not self.rules.opt_in or self.rules.dialect is None:  # then the provider or the user marks the end
            marks = [*marks, Mark(self.length)]
        if self.rules.hits_anywhere:
            marks = [*marks, *self.wanted]
        hit = self.alive[-1] if self.alive else None
        long_lived = {prefix.entries: prefix for prefix in self.alive if prefix.long}
        held = dict(list(long_lived.items())[-1:])  # the longest is what a pause will leave
        for mark in marks:
            if (tokens := self.tokens[mark.end]) >= self.rules.least_prefix:
                # A mark inside what was read writes nothing, and so cannot buy a longer life.
                bought = not hit or mark.end > hit.entries or hit.long or mark.end in long_lived
                fingerprint = self.fingerprint(mark.end)
                held[mark.end] = Held(mark.end, tokens, fingerprint, self.now, mark.long and bought)
        if hit and hit.long and marks:
            held[hit.entries] = replace(hit, used_at=self.now)
        prefixes = tuple(held[end] for end in sorted(held))
        return replace(self.record, held=prefixes, forecast=self._forecast())

    def _forecast(self) -> Forecast:
        if_warm = max(self.read_tokens, self.unchanged[-1].tokens if self.unchanged else 0)
        size = max(1, self.tokens[-1])
        return Forecast(
            pause=self.pause or 0,
            read=self.read_tokens / size,
            if_warm=if_warm / size,
            fixed=self.tokens[self.system] / size,
            due=self.is_warm and (bool(self.record.held) or self.record.is_useless),
        )

    def _still_prefixes(self, held: Sequence[Held]) -> Sequence[Held]:
        """Each is a prefix of the next, so the longest that matches vouches for those before it."""
        for count in range(len(held), 0, -1):
            prefix = held[count - 1]
            if prefix.entries <= self.length and self.fingerprint(prefix.entries) == prefix.fingerprint:
                return held[:count]
        return ()

    def _reaches(self, end: int, earlier: int) -> bool:
        """Whether a mark at `end` finds the prefix that ends at `earlier`."""
        if end < earlier or self.rules.look_back is None:
            return end >= earlier
        blocks = 0
        for entry in self._entries[earlier:end]:
            content = entry.message.content
            blocks += len(entry.calls) + (1 if isinstance(content, str) else len(content))
            if blocks >= self.rules.look_back:
                return False
        return True

    def _repays_long_life(self, end: int, prices: Prices) -> bool:
        """The surcharge is paid on what is written now, and protects all that no long-lived mark yet does."""
        long_life, pace = self.rules.long_life, self.record.pace
        if long_life is None or pace.paused < _LEAST_PAUSES:
            return False
        if end <= self.system:  # no compaction touches it
            return True
        safe = max((prefix.tokens for prefix in self.alive if prefix.long), default=0)
        chance = 1 - (1 - pace.share(pace.paused)) ** _LONG_MARK_SERVES
        gain = chance * max(0, self.tokens[end] - safe) * (prices.cache_write - prices.cache_read)
        return gain >= max(0, self.tokens[end] - self.read_tokens) * (long_life.write - prices.cache_write)
