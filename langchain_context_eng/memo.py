"""A cache that threads can share, bounded in bytes."""

from __future__ import annotations

import threading
from collections.abc import Hashable
from operator import attrgetter
from typing import Generic, NamedTuple, TypeVar

from cachetools import LRUCache

MEGABYTE = 1_000_000
_BYTES_PER_ITEM = 400  # its key, and the cache's own bookkeeping
_MOST_LANES = 8

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class _Item(NamedTuple, Generic[V]):
    value: V
    size: int
    charge: int
    """What it counts for, which is its size unless it is the newest in a lane."""


class Memo(Generic[K, V]):
    """Forgets the least recently used values once they hold `capacity` bytes.

    A conversation may be larger than any capacity, and must still not be read anew on each round. So the
    newest large value in each `lane` is kept whatever its size, until another takes its place or it ages out.
    """

    def __init__(self, capacity: int) -> None:
        self._items: LRUCache[K, _Item[V]] = LRUCache(capacity, getsizeof=attrgetter("charge"))
        self._lanes: LRUCache[Hashable, K] = LRUCache(_MOST_LANES)
        self._lane_size = capacity // _MOST_LANES
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[type, tuple[float]]:
        """A copy starts empty."""
        return Memo, (self._items.maxsize,)

    def get(self, key: K) -> V | None:
        with self._lock:
            return self._items[key].value if key in self._items else None

    def pop(self, key: K) -> V | None:
        with self._lock:
            return self._items.pop(key).value if key in self._items else None

    def put(self, key: K, value: V, size: int = 0, lane: Hashable = None) -> None:
        """`size` is the bytes that the value keeps alive. A `lane` names a use, never a conversation."""
        size = charge = size + _BYTES_PER_ITEM
        with self._lock:
            if lane is not None and size > self._lane_size:
                self._take_lane(lane, key)
                charge = self._lane_size
            if charge <= self._items.maxsize:
                self._items[key] = _Item(value, size, charge)
            else:
                self._items.pop(key, None)

    def _take_lane(self, lane: Hashable, key: K) -> None:
        """The value that had it is charged in full from now on, but displaces none of the other lanes'."""
        former, self._lanes[lane] = self._lanes.get(lane, key), key
        item = self._items.pop(former, None)
        others = sum(self._items.get(each) is not None for each in self._lanes.values())  # now most recent
        if item and former != key and item.size <= self._items.maxsize - (others + 1) * self._lane_size:
            self._items[former] = item._replace(charge=item.size)
