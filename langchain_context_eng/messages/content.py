"""The parts of a message that reach the model, whichever provider's format holds them."""

from __future__ import annotations

import json
from typing import Any, Literal

from langchain_core.messages import AIMessage, BaseMessage, ChatMessage, SystemMessage, ToolMessage

Role = Literal["system", "user", "assistant", "tool"]
Block = dict[str, Any]

CALL_BLOCKS = frozenset(
    {"tool_use", "function_call", "tool_call", "invalid_tool_call", "custom_tool_call", "computer_call"}
)
REASONING_BLOCKS = frozenset({"thinking", "redacted_thinking", "reasoning", "reasoning_content"})
_NESTED = (dict, list, tuple)
_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=str)
_CHAT_ROLES: dict[str, Role] = {"system": "system", "developer": "system", "assistant": "assistant"}


def role_of(message: BaseMessage) -> Role:
    if isinstance(message, AIMessage):
        return "assistant"
    if isinstance(message, ToolMessage):
        return "tool"
    if isinstance(message, SystemMessage):
        return "system"
    if isinstance(message, ChatMessage):
        return _CHAT_ROLES.get(message.role, "user")
    return "user"


def blocks_of(message: BaseMessage) -> list[Block]:
    """The content as a list of blocks, with bare strings as text blocks."""
    parts = [message.content] if isinstance(message.content, str) else message.content
    return [{"type": "text", "text": part} if isinstance(part, str) else part for part in parts]


def unwrapped(block: Block) -> Block:
    """LangChain's standard format wraps the blocks that it has no type for."""
    value = block.get("value") if block.get("type") == "non_standard" else None
    return value if isinstance(value, dict) else block


def is_text(block: Block) -> bool:
    return block.get("type", "text") in ("text", "input_text", "output_text") and isinstance(
        block.get("text"), str
    )


def text_of(message: BaseMessage) -> str:
    """What the message says, without its calls, reasoning and media."""
    if isinstance(message.content, str):
        return message.content
    return "\n".join(block["text"] for block in blocks_of(message) if is_text(block))


def attachments_of(message: BaseMessage) -> list[Block]:
    """Blocks that are neither text, calls nor reasoning: media, documents, server-side results."""
    if isinstance(message.content, str):
        return []
    return [
        block
        for block in blocks_of(message)
        if not is_text(block) and block.get("type") not in CALL_BLOCKS | REASONING_BLOCKS
    ]


def leaves_of(value: Any) -> list[Any]:
    """Every scalar inside nested lists and dicts, in order."""
    if not isinstance(value, _NESTED):
        return [value]
    leaves: list[Any] = []
    for item in value.values() if isinstance(value, dict) else value:
        leaves += leaves_of(item) if isinstance(item, _NESTED) else (item,)
    return leaves


def as_json(value: Any) -> str:
    return _ENCODER.encode(value)


def as_bytes(text: str) -> bytes:
    """UTF-8 that tolerates the lone surrogates which truncated JSON leaves behind."""
    return text.encode("utf-8", "surrogatepass")
