"""The times that files give, as seconds."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import Any

from pydantic import TypeAdapter, ValidationError

from .source import Item

_MOMENT = TypeAdapter(datetime)


def seconds_of(value: Any) -> float | None:
    """From ISO 8601, or seconds or milliseconds since 1970. An unreadable time is unknown, not an error."""
    if value is None:
        return None
    try:
        moment = _MOMENT.validate_python(value)
    except ValidationError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def time_of(record: Item) -> float | None:
    if record.time is not None:
        return record.time
    return seconds_of(record.get("timestamp", "created_at", "createdAt", "ts").value)
