"""One traced operation, and the messages that went into it and came out."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from ..conversation import Conversation, read_turns
from ..layouts import find_body, is_message, list_of_turns, read_body
from ..source import Item
from ..tools import read_tools

NOTHING = Item("", None)
_LONGEST_EVENT = 2_000  # characters. Longer outputs are states, which need no decoding.


@dataclass
class Span:
    place: str
    inputs: Item
    outputs: Item
    is_model_call: bool = False
    id: str = ""
    parent: str = ""
    trace: str = ""
    thread: str = ""
    start: float | None = None
    end: float | None = None
    tools: Item = NOTHING
    usage: Any = None
    fault: str = ""
    """Why its messages cannot be trusted, if they cannot."""


def text_in(item: Item) -> str:
    return str(item.value or "")


def compaction_in(span: Span) -> str:
    """The reason, if this is the span that the engine leaves when it compacts."""
    is_small = isinstance(span.outputs.value, str) and len(span.outputs.value) < _LONGEST_EVENT
    outputs = span.outputs.decoded() if is_small and "event_type" in span.outputs.value else span.outputs
    return text_in(outputs.get("reason")) if outputs.get("event_type").value == "compaction" else ""


def read_inputs(span: Span) -> Conversation:
    inputs = span.inputs.decoded()
    if isinstance(inputs.get("prompts", "prompt").value, str | list):  # a model that takes plain text
        inputs = inputs if find_body(inputs) else inputs.get("prompts", "prompt")
    match inputs.value:
        case str(text) | [str(text)]:
            read = read_turns([Item(inputs.place, {"role": "user", "content": text})])
        case [first, *_] if is_message(first) or isinstance(first, list):
            turns = list_of_turns(inputs)
            schemas = [turn.get("content").value for turn in turns if _is_schema(turn)]
            said = (turn for turn in turns if not _is_schema(turn))
            read = read_turns(said, tools=read_tools(Item(inputs.place, schemas)))
        case _:
            body = find_body(inputs)
            read = read_body(body) if body else Conversation([])
    return read if read.tools else replace(read, tools=read_tools(span.tools))


def _is_schema(turn: Item) -> bool:
    """Langfuse's LangChain handler appends each tool's definition to the messages."""
    content = turn.get("content")
    is_definition = content.has("function") or content.has("name") or content.has("type")
    return turn.get("role").value == "tool" and is_definition and not turn.has("tool_call_id")


def read_outputs(span: Span) -> Conversation:
    outputs = span.outputs
    # A reply that is JSON, or only starts like it, is still text.
    is_reply = span.is_model_call and isinstance(outputs.value, str) and not _names_a_role(outputs.value)
    return read_turns(_said(outputs if is_reply else outputs.decoded()))


def _names_a_role(text: str) -> bool:
    return any(mark in text for mark in ('"role', '"type', '"generations'))


def _said(outputs: Item) -> list[Item]:
    """The turns in what a model or a graph returned. Of several candidates, the first."""
    match outputs.value:
        case str(text) if text:
            return [Item(outputs.place, {"role": "assistant", "content": text})]
        case {"role": _} | {"lc": _, "kwargs": {"content": _}} | {"type": "ai" | "AIMessageChunk"}:
            return [outputs]
        case {"messages": list()}:
            return list_of_turns(outputs.get("messages"))
        case [first, *_] if is_message(first):
            return outputs.each("the messages")
        case {"generations": [_, *_]} | {"choices": [_, *_]} | {"candidates": [_, *_]}:
            first = list_of_turns(outputs.get("generations", "choices", "candidates"))[:1]
            return [turn for each in first for turn in _said(each.get("message", "content", "text"))]
        case dict():
            return _said(outputs.get("output", "message", "answer", "content"))
    return []
