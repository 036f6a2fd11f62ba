"""The shapes of what a graph gives, in each stream mode."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langgraph.types import GraphOutput

from ...messages.inputs import as_messages
from .inputs import fields_of


def as_chunks(
    state: Mapping[str, Any], reply: AIMessage, node: str, modes: Any, options: Mapping[str, Any]
) -> list[Any]:
    """What a graph would stream, under these modes and options, had that node made the reply."""
    single = isinstance(modes, str)
    payloads = {
        "messages": (AIMessageChunk(content=reply.content, id=reply.id), {"langgraph_node": node}),
        "updates": {node: {"messages": [reply]}},
        "values": state,
    }
    chunks: list[Any] = []
    for mode, payload in payloads.items():
        if mode not in ([modes] if single else modes):
            continue
        if options.get("version") == "v2":
            interrupts = {"interrupts": ()} if mode == "values" else {}
            chunks.append({"type": mode, "ns": (), "data": payload, **interrupts})
        else:
            labels = [*[()] * bool(options.get("subgraphs")), *[mode] * (not single)]
            chunks.append((*labels, payload) if labels else payload)
    return chunks


def replies_in(value: Any, depth: int = 4) -> Iterator[BaseMessage]:
    """The replies that a state, or a chunk of any stream mode, ends with."""
    fields = fields_of(value.value if isinstance(value, GraphOutput) else value)
    if isinstance(value, AIMessage):
        yield value
    elif fields and "messages" in fields:
        said = fields["messages"]
        last = said[-1] if isinstance(said, list) and said else said
        if isinstance(last, AIMessage):
            yield last
        elif isinstance(last, tuple | dict):
            yield from (message for message in as_messages([last]) if isinstance(message, AIMessage))
    elif depth and (fields or isinstance(value, tuple | list)):
        for item in fields.values() if fields else reversed(value):
            yield from replies_in(item, depth - 1)
