"""What our tools keep in the log, beside their results."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from ..derived import Slot
from ..messages.metadata import KEY
from .entry import Entry

if TYPE_CHECKING:
    from .log import Log

T = TypeVar("T")


def kept_in(entry: Entry) -> Mapping[str, Any]:
    """What a tool of ours stored beside its result. An artifact is checkpointed and never sent."""
    artifact = vars(entry.message).get("artifact")
    return (artifact.get(KEY) if type(artifact) is dict else None) or {}


class _Collected(NamedTuple, Generic[T]):
    entries_read: int
    found: tuple[T, ...]


class Collector(Generic[T]):
    """What `read` finds in every entry of a log, in order. A longer log reads only its new entries."""

    def __init__(self, read: Callable[[Entry], Iterable[T]]) -> None:
        self._read = read
        self._collected: Slot[_Collected[T]] = Slot()

    def __call__(self, log: Log) -> tuple[T, ...]:
        start, found = self._collected.get(log) or _Collected(0, ())
        found += tuple(item for entry in log.entries[start:] for item in self._read(entry))
        return self._collected.put(log, _Collected(len(log.entries), found)).found
