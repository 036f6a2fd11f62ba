"""Content blocks. Those that LangChain's integrations accept stay as they are; the rest are respelled."""

from __future__ import annotations

from typing import Any

from ...messages.content import Block, as_json
from .errors import LoadError, expect

# Read as unknown blocks, these would hide the calls that they hold.
_FOREIGN_CALLS = frozenset({"toolUse", "toolResult", "functionCall", "tool-call", "tool-result"})


def as_blocks(content: Any) -> list[Any]:
    if isinstance(content, list):
        return content
    if isinstance(content, dict):
        return [content]
    return [{"type": "text", "text": expect(content, str, "'content'")}] if content else []


def read_content(content: Any) -> str | list[Any]:
    if content is None or isinstance(content, str):
        return content or ""
    if not isinstance(content, list | dict):
        expect(content, str, "'content'")
    return [part if isinstance(part, str) else _read_block(part) for part in as_blocks(content)]


def read_result(content: Any) -> str | list[Any]:
    """Like `read_content`, but a tool may also have returned plain data, which is sent as JSON."""
    parts = content if isinstance(content, list) else [content]
    if content is None or all(isinstance(part, str) or _is_block(part) for part in parts):
        return read_content(content)
    return as_json(content)


def _is_block(part: Any) -> bool:
    return isinstance(part, dict) and isinstance(part.get("type"), str)


def _read_block(part: Any) -> Block:
    block = expect(part, dict, "a content block")
    kind = expect(block.get("type", ""), str, "a block's 'type'")
    if foreign := _FOREIGN_CALLS.intersection([kind] if kind else block):
        raise LoadError(f"{min(foreign)!r} blocks are not supported; save the messages in OpenAI's format")
    if kind.strip().lower() in ("text", "input_text", "output_text"):
        return {**block, "type": "text", "text": expect(block.get("text") or "", str, "a block's 'text'")}
    match block:
        case {"type": "toolCall"}:  # this and the next two are pi's
            call = {"id": block.get("id"), "name": block.get("name"), "input": block.get("arguments") or {}}
            return {"type": "tool_use", **call}
        case {"type": "thinking", "thinkingSignature": signature}:
            return {"type": "thinking", "thinking": block.get("thinking", ""), "signature": signature}
        case {"type": "image", "data": data, "mimeType": mime_type}:
            return {"type": "image", "base64": data, "mime_type": mime_type}
    return block
