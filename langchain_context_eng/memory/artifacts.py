"""What our tools keep in the log, beside their results."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from ..history.entry import Entry
from ..history.log import Log
from ..messages.metadata import KEY

T = TypeVar("T")


def kept_in(entry: Entry) -> Mapping[str, Any]:
    """What a tool of ours stored beside its result. An artifact is checkpointed and never sent."""
    artifact = vars(entry.message).get("artifact")
    return (artifact.get(KEY) if type(artifact) is dict else None) or {}


def collected(log: Log, name: object, read: Callable[[Entry], Iterable[T]]) -> tuple[T, ...]:
    """What `read` finds in every entry, in order. A longer log reads only its new entries."""
    count, found = log.shelf.get(name, (0, ()))
    found += tuple(item for entry in log.entries[count:] for item in read(entry))
    log.shelf[name] = len(log.entries), found
    return found  # type: ignore[no-any-return]
