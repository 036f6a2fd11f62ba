"""Traces. Each tracer's records become `Span`s, and the spans are then put together as conversations."""

from __future__ import annotations

from dataclasses import replace

from ..conversation import Conversation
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
    records = [each for record in records for each in _members(record)]
    for name, spans_in in _TRACERS.items():
        if spans := [span for record in records for span in spans_in(record)]:
            return [replace(conversation, format=name) for conversation in assemble(spans)]
    return []


def _members(record: Item) -> list[Item]:
    """An API's reply wraps its records in a page."""
    page = record.get(*_PAGE_KEYS)
    return page.each("the records") if isinstance(page.value, list) else [record]
