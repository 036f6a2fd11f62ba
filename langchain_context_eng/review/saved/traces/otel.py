"""OpenTelemetry spans, as OTLP JSON or as the console exporter prints them.

Messages are read under the GenAI conventions, old and new, and under OpenInference's and Langfuse's.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..layouts import find_body, tools_in
from ..source import Item
from ..times import seconds_of
from .attributes import attributes_of, listed
from .langfuse import langfuse_usage
from .spans import NOTHING, Span, text_in

_NANOSECONDS = 1e9
_MODEL_OPERATIONS = ("chat", "text_completion", "generate_content", "completion", "llm", "generation")
_DROPPED = "the tracer dropped some of its attributes; raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT"


def otel_spans(record: Item) -> Iterator[Span]:
    for resource in record.get("resourceSpans", "resource_spans", "resourceLogs").each("the resources"):
        for scope in resource.get("scopeSpans", "scope_spans", "scopeLogs").each("the scopes"):
            yield from map(_span, scope.get("spans", "logRecords").each("the spans"))
    if record.has("context.span_id") or (record.has("attributes", "name") and not record.has("role")):
        yield _span(record)


def _span(record: Item) -> Span:
    attributes = attributes_of(record)
    context = record.get("context") if record.has("context") else record
    span = Span(
        record.place,
        attributes.get("input.value", "langfuse.observation.input"),
        attributes.get("output.value", "langfuse.observation.output"),
        is_model_call=_is_model_call(attributes),
        id=text_in(context.get("span_id", "spanId", "context.span_id")),
        parent=text_in(record.get("parent_id", "parentSpanId", "parent_span_id")),
        trace=text_in(context.get("trace_id", "traceId", "context.trace_id")),
        thread=text_in(attributes.get("gen_ai.conversation.id", "session.id")),
        start=_time(record, "start"),
        end=_time(record, "end"),
    )
    if span.is_model_call or attributes.has("gen_ai.input.messages"):
        span.tools, span.usage = _tools(attributes), _usage(attributes)
        _find_messages(span, attributes, dropped=bool(record.get("droppedAttributesCount").value))
    return span


def _is_model_call(attributes: Item) -> bool:
    kind = attributes.get("openinference.span.kind", "langfuse.observation.type", "gen_ai.operation.name")
    if kind.value:
        return text_in(kind).lower() in _MODEL_OPERATIONS
    return any(key.startswith(("gen_ai.input.", "gen_ai.prompt.", "llm.")) for key in attributes.value)


def _time(record: Item, edge: str) -> float | None:
    nanoseconds = text_in(record.get(f"{edge}TimeUnixNano", f"{edge}_time_unix_nano", "timeUnixNano"))
    if nanoseconds.isdecimal():
        return float(nanoseconds) / _NANOSECONDS
    return seconds_of(record.get(f"{edge}_time").value)


def _find_messages(span: Span, attributes: Item, *, dropped: bool) -> None:
    if attributes.has("gen_ai.input.messages"):
        messages = attributes.get("gen_ai.input.messages").decoded()
        system = attributes.get("gen_ai.system_instructions").decoded()
        span.inputs = Item(attributes.place, {"system": system.value, "messages": messages.value})
        span.outputs = attributes.get("gen_ai.output.messages")
        return
    sent = listed(attributes, "llm.input_messages") or listed(attributes, "gen_ai.prompt")
    # A span keeps 128 attributes by default, so the whole request is the safer copy.
    if not sent or (text_in(span.inputs).startswith("{") and find_body(span.inputs.decoded())):
        return
    replies = listed(attributes, "llm.output_messages") or listed(attributes, "gen_ai.completion")
    span.inputs = Item(attributes.place, list(map(_flat_turn, sent)))
    span.outputs = Item(attributes.place, list(map(_flat_turn, replies[:1]))) if replies else NOTHING
    span.fault = (
        _DROPPED if dropped or not all(each.get("message.role", "role").value for each in sent) else ""
    )


def _flat_turn(message: Item) -> dict[str, Any]:
    def field(name: str) -> Any:
        return message.get(f"message.{name}", name).value

    calls = [
        {
            "id": call.get("tool_call.id", "id").value,
            "name": call.get("tool_call.function.name", "name").value,
            "args": call.get("tool_call.function.arguments", "arguments").value,
        }
        for call in listed(message, "message.tool_calls") or listed(message, "tool_calls")
    ]
    content = list(map(_flat_block, listed(message, "message.contents"))) or field("content")
    named = {name: field(name) for name in ("role", "name", "tool_call_id")}
    return {**named, "content": content, "tool_calls": calls}


def _flat_block(block: Item) -> dict[str, Any]:
    if url := block.get("message_content.image.image.url").value:
        return {"type": "image_url", "image_url": {"url": url}}
    text = block.get("message_content.text").value
    is_reasoning = block.get("message_content.type").value == "reasoning"
    return {"type": "reasoning", "reasoning": text} if is_reasoning else {"type": "text", "text": text}


def _tools(attributes: Item) -> Item:
    if attributes.has("gen_ai.tool.definitions"):
        return attributes.get("gen_ai.tool.definitions")
    if (bound := tools_in(attributes.get("llm.invocation_parameters").decoded())).value:
        return bound
    schemas = [tool.get("tool.json_schema").value for tool in listed(attributes, "llm.tools")]
    schemas += [function.value for function in listed(attributes, "llm.request.functions")]
    return Item(attributes.place, schemas)


def _usage(attributes: Item) -> dict[str, Any]:
    if attributes.has("langfuse.observation.usage_details"):
        return langfuse_usage(attributes.get("langfuse.observation.usage_details").decoded())
    names = {
        "prompt_tokens": ("input_tokens", "prompt"),
        "completion_tokens": ("output_tokens", "completion"),
        "cacheRead": ("cache_read.input_tokens", "prompt_details.cache_read"),
        "cacheWrite": ("cache_creation.input_tokens", "prompt_details.cache_write"),
    }
    return {
        ours: attributes.get(f"gen_ai.usage.{gen_ai}", f"llm.token_count.{open_inference}").value
        for ours, (gen_ai, open_inference) in names.items()
    }
