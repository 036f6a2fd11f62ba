"""A bounded cache that threads can share."""

from __future__ import annotations

import threading
from collections.abc import Hashable
from operator import itemgetter
from typing import Generic, TypeVar

from cachetools import LRUCache

V = TypeVar("V")


class Memo(Generic[V]):
    """Forgets the least recently used values once their weights add up to `capacity`."""

    def __init__(self, capacity: int) -> None:
        self._items: LRUCache[Hashable, tuple[V, int]] = LRUCache(capacity, getsizeof=itemgetter(1))
        self._heaviest = max(1, capacity // 2)
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[type, tuple[float]]:
        """A copy starts empty."""
        return Memo, (self._items.maxsize,)

    def get(self, key: Hashable) -> V | None:
        with self._lock:
            return self._items[key][0] if key in self._items else None

    def pop(self, key: Hashable) -> V | None:
        with self._lock:
            return self._items.pop(key)[0] if key in self._items else None

    def put(self, key: Hashable, value: V, weight: int = 1) -> None:
        # An outsize value is kept all the same: it is the one that would cost most to work out again.
        with self._lock:
            self._items[key] = (value, min(weight, self._heaviest))
