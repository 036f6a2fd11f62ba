"""A cache that threads can share, bounded in bytes."""

from __future__ import annotations

import threading
from collections.abc import Hashable
from operator import attrgetter
from typing import Generic, NamedTuple, TypeVar

from cachetools import LRUCache

MEGABYTE = 1_000_000
_BYTES_PER_ITEM = 400  # its key, and the cache's own bookkeeping

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class _Item(NamedTuple, Generic[V]):
    value: V
    size: int


class Memo(Generic[K, V]):
    """Forgets the least recently used values once they hold `capacity` bytes."""

    def __init__(self, capacity: int) -> None:
        self._items: LRUCache[K, _Item[V]] = LRUCache(capacity, getsizeof=attrgetter("size"))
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

    def put(self, key: K, value: V, size: int = 0) -> None:
        """`size` is the bytes that the value keeps alive. One larger than the whole cache is not kept."""
        item = _Item(value, size + _BYTES_PER_ITEM)
        with self._lock:
            if item.size <= self._items.maxsize:
                self._items[key] = item
            else:
                self._items.pop(key, None)
