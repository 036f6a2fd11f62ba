"""Traces. Each tracer's records become `Span`s, and the spans are then put together as conversations."""

from __future__ import annotations

from dataclasses import replace

from ..conversation import Conversation
from ..errors import error_at
from ..layouts import holds_list, is_message, longest_list
from ..source import Item
from .assembly import assemble
from .langfuse import langfuse_spans
from .langsmith import langsmith_spans
from .otel import otel_spans

_TRACERS = {
    "LangSmith data": langsmith_spans,
    "Langfuse data": langfuse_spans,
    "OpenTelemetry spans": otel_spans,
}
_PAGE_KEYS = ("data", "runs", "spans", "traces", "examples")


def read_traces(records: list[Item]) -> list[Conversation]:
    """Empty if the records are no tracer's."""
    # A graph's state may have "outputs", "observations" or "data" of its own.
    if any(map(holds_list, records)):
        return []
    records = [each for record in records for each in _members(record)]
    for name, spans_in in _TRACERS.items():
        found = [list(spans_in(record)) for record in records]
        if any(found):
            if foreign := next(
                (r for r, spans in zip(records, found, strict=True) if not spans and _may_hold_messages(r)),
                None,
            ):
                raise error_at(
                    foreign.place, f"this record is not {name}, as others are; save each kind apart"
                )
            conversations = assemble([span for spans in found for span in spans])
            return [replace(conversation, format=name) for conversation in conversations]
    return []


def _may_hold_messages(record: Item) -> bool:
    return is_message(record.value) or bool(longest_list(record).value)


def _members(record: Item) -> list[Item]:
    """An API's reply wraps its records in a page."""
    page = record.get(*_PAGE_KEYS)
    return page.each("the records") if isinstance(page.value, list) else [record]
