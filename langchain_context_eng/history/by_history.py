"""A cache for callers that keep no state: what was made for a history, found again from a longer one."""

from __future__ import annotations

from typing import Generic, NamedTuple, TypeVar

from ..memo import Memo
from .log import Log

T = TypeVar("T")


class Found(NamedTuple, Generic[T]):
    value: T
    next_round: int
    """The first of the log's rounds that came after it."""


class ByHistory(Generic[T]):
    """Keyed on the thread and on the text as shown, so nothing made from one text is given for another."""

    def __init__(self, capacity: int) -> None:
        self._values: Memo[tuple[str | None, str], T] = Memo(capacity)

    def put(self, thread: str | None, chain: str, value: T, size: int = 0) -> None:
        self._values.put((thread, chain), value, size)

    def at(self, thread: str | None, chain: str) -> T | None:
        return self._values.get((thread, chain))

    def latest(self, thread: str | None, log: Log) -> Found[T] | None:
        for number in range(len(log.rounds), -1, -1):
            chain = log.chain if number == len(log.rounds) else log.rounds[number].chain
            if (value := self.at(thread, chain)) is not None:
                return Found(value, number + 1)
        return None
