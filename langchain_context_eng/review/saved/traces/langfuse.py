"""Langfuse's traces and observations, from its download button, its API and its batch exports."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..layouts import tools_in
from ..source import Item
from ..times import seconds_of
from .spans import Span, text_in


def langfuse_spans(record: Item) -> Iterator[Span]:
    if any(map(record.has, ("role", "content", "message", "payload"))):  # an application's own log
        return
    if record.has("type") and record.get("traceId", "trace_id").value:
        yield _observation(record, thread="")
    elif record.has("observations") or (record.has("input", "output") and _has_session(record)):
        trace = record.get("trace") if record.has("trace") else record
        name, thread = text_in(trace.get("id")), text_in(trace.get("sessionId", "session_id"))
        start = seconds_of(trace.get("timestamp").value)
        yield Span(
            trace.place, trace.get("input"), trace.get("output"), trace=name, thread=thread, start=start
        )
        for each in record.get("observations").each("the observations"):
            if isinstance(each.value, dict):  # a list of traces has only their ids
                yield _observation(each, thread)


def _has_session(record: Item) -> bool:
    return record.has("sessionId") or record.has("session_id")


def _observation(record: Item, thread: str) -> Span:
    metadata = record.get("metadata")
    return Span(
        record.place,
        record.get("input"),
        record.get("output"),
        is_model_call=text_in(record.get("type")).strip().upper() == "GENERATION",
        id=text_in(record.get("id")),
        parent=text_in(record.get("parentObservationId", "parent_observation_id")),
        trace=text_in(record.get("traceId", "trace_id")),
        thread=text_in(metadata.get("thread_id")) or thread,
        start=seconds_of(record.get("startTime", "start_time").value),
        end=seconds_of(record.get("endTime", "end_time").value),
        tools=tools_in(metadata if tools_in(metadata).value else record.get("output")),
        usage=langfuse_usage(record.get("usageDetails", "usage_details")),
    )


def langfuse_usage(details: Item) -> dict[str, Any]:
    """Langfuse splits the input into kinds that do not overlap, and names them as the provider does."""
    counts = details.value if isinstance(details.value, dict) else {}
    inputs = {key: count for key, count in counts.items() if "input" in key and isinstance(count, int)}
    return {
        "prompt_tokens": sum(inputs.values()) or counts.get("prompt_tokens"),
        "cacheRead": sum(count for key, count in inputs.items() if "cache_read" in key or "cached" in key),
        "cacheWrite": sum(count for key, count in inputs.items() if "cache_creation" in key),
        "completion_tokens": details.get("output", "completion_tokens").value,
    }
