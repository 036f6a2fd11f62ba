"""Messages as JSON that `load_conversation` reads back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import BaseMessage, convert_to_openai_messages, messages_to_dict

from ..messages.calls import Call, calls_of
from ..messages.content import as_json, role_of, text_of


def request_body(messages: Sequence[BaseMessage], tools: Sequence[Any], form: str) -> dict[str, Any]:
    """`form` is "openai" or "langchain"."""
    written = list(map(_as_openai, messages)) if form == "openai" else messages_to_dict(messages)
    return {"messages": written, **({"tools": tools} if tools else {})}


def _as_openai(message: BaseMessage) -> Any:
    if role_of(message) != "assistant":
        return convert_to_openai_messages(message)
    # LangChain's converter keeps other providers' reasoning, and drops calls whose arguments are broken.
    calls = list(map(_as_openai_call, calls_of(message)))
    return {"role": "assistant", "content": text_of(message), **({"tool_calls": calls} if calls else {})}


def _as_openai_call(call: Call) -> dict[str, Any]:
    arguments = call.args if isinstance(call.args, str) else as_json(call.args)
    return {"type": "function", "id": call.id, "function": {"name": call.name, "arguments": arguments}}
