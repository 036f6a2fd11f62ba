"""A provider's prompt cache, acted out by its rules."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

from ...providers.cache_rules import CLAUDE_HOUR, CacheRules
from ...providers.description import Provider
from ...providers.marks import Mark
from .billing import Part


@dataclass(frozen=True)
class Charge:
    size: int
    price: float
    """In ordinary input tokens."""
    read: int = 0
    written: int = 0


@dataclass(frozen=True)
class _Stored:
    used_at: float
    lifetime: float


class PromptCache:
    """A request is the tools, then the messages, so a mark's `end` is the index of the part that has it."""

    def __init__(self, provider: Provider) -> None:
        self._provider = provider
        # Each prefix has a number, found from the number of the prefix one part shorter.
        self._numbers: dict[tuple[int, Part], int] = {}
        self._stored: dict[int, _Stored] = {}

    def charge(self, request: Sequence[Part], marks: Sequence[Mark] = ()) -> Charge:
        sizes = list(accumulate(part.tokens for part in request))
        rules, prices, now = self._provider.cache, self._provider.prices, self._provider.clock()
        if rules is None:
            return Charge(sizes[-1], sizes[-1])
        prefixes = list(self._numbered(request))
        ends = {
            end: long
            for end, long in _ends(rules, request, marks).items()
            if sizes[end] >= rules.least_prefix
        }

        def life_left(end: int) -> float:
            stored = self._stored.get(prefixes[end])
            return stored.lifetime if stored and now - stored.used_at <= stored.lifetime else 0

        hit = max(filter(life_left, _searched(rules, request, list(ends))), default=None)
        read = cached = 0 if hit is None else sizes[hit]
        price, life_of_hit = read * prices.cache_read, 0 if hit is None else life_left(hit)
        if hit is not None:
            self._stored[prefixes[hit]] = _Stored(now, life_of_hit)
        for end, long in sorted(ends.items()):
            life = CLAUDE_HOUR.lifetime if long else rules.cold_after
            if sizes[end] > cached:
                price += (sizes[end] - cached) * (CLAUDE_HOUR.write if long else prices.cache_write)
                cached = sizes[end]
            elif end == hit:
                continue
            else:  # inside what was read, it writes nothing and so cannot buy a longer life
                life = min(life, max(life_of_hit, life_left(end)))
            self._stored[prefixes[end]] = _Stored(now, life)
        return Charge(sizes[-1], price + sizes[-1] - cached, read, cached - read)

    def fault_in(self, marks: Sequence[Mark]) -> str | None:
        """Why the provider would refuse these marks, if it would."""
        rules = self._provider.cache
        if rules is None or not rules.opt_in:
            return None
        if len(marks) > rules.most_marks:
            return "too many cache marks"
        in_order = all(early.long for early in marks for late in marks if late.long and early.end < late.end)
        return None if in_order else "long-lived cache mark after a short one"

    def _numbered(self, request: Sequence[Part]) -> Iterator[int]:
        number = 0
        for part in request:
            number = self._numbers.setdefault((number, part), len(self._numbers) + 1)
            yield number


def _ends(rules: CacheRules, request: Sequence[Part], marks: Sequence[Mark]) -> dict[int, bool]:
    """Where a prefix is stored, and whether in the long-lived cache."""
    if rules.hits_anywhere:
        return dict.fromkeys(range(len(request)), False)
    ends = {mark.end: mark.long for mark in marks}
    if rules.opt_in:
        return ends
    return dict.fromkeys([*sorted(ends)[-rules.most_marks :], len(request) - 1], False)


def _searched(rules: CacheRules, request: Sequence[Part], ends: Sequence[int]) -> Iterator[int]:
    """The prefixes that the provider looks for."""
    if rules.look_back is None:
        yield from range(max(ends, default=-1) + 1)
        return
    for mark in ends:
        blocks = 0
        for end in range(mark, -1, -1):
            if blocks >= rules.look_back:
                break
            yield end
            blocks += request[end].blocks
