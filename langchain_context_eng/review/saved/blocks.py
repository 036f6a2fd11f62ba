"""Content blocks. Those that LangChain's integrations accept stay as they are; the rest are respelled."""

from __future__ import annotations

import re
from typing import Any

from ...messages.content import CALL_BLOCKS, Block, as_json
from .errors import LoadError, expect

# Read as an unknown block or field, anything so named would hide the calls or results that it holds.
CALL_LIKE = re.compile(r"(tool|function)[-_]?(call|use|invocation|result|response|return|request)s?", re.I)
_PAYLOADS = {
    "source",
    "data",
    "base64",
    "url",
    "image_url",
    "file",
    "file_id",
    "file_data",
    "file_url",
    "text",
}
_RESULT_BLOCKS = {
    **dict.fromkeys(("text", "input_text", "output_text", "text-plain"), frozenset({"text"})),
    **dict.fromkeys(("image", "image_url", "input_image", "audio", "video", "media"), _PAYLOADS),
    **dict.fromkeys(("file", "input_file", "document", "computer_screenshot", "search_result"), _PAYLOADS),
    "tool_reference": {"tool_name"},
}
"""The blocks that a result can hold, each with the fields of which it needs one."""


def as_blocks(content: Any) -> list[Any]:
    if isinstance(content, list):
        return content
    if isinstance(content, dict):
        return [content]
    return [{"type": "text", "text": expect(content, str, "'content'")}] if content else []


def read_content(content: Any) -> str | list[Any]:
    if content is None or isinstance(content, str):
        return content or ""
    if not isinstance(content, list | dict):  # Langfuse parses any text that happens to be JSON
        return as_json(content)
    return [part if isinstance(part, str) else _read_block(part) for part in as_blocks(content)]


def read_result(content: Any) -> str | list[Any]:
    """Like `read_content`, but a tool may also have returned plain data, which is sent as JSON."""
    parts = content if isinstance(content, list) else [content]
    if content is None or all(isinstance(part, str) or _is_block(part) for part in parts):
        return read_content(content)
    return as_json(content)


def _is_block(part: Any) -> bool:
    """A tool's own records may have a "type" too."""
    return isinstance(part, dict) and not part.keys().isdisjoint(
        _RESULT_BLOCKS.get(str(part.get("type")), ())
    )


def _read_block(part: Any) -> Block:
    block = expect(part, dict, "a content block")
    kind = expect(block.get("type", ""), str, "a block's 'type'")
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
    for name in [kind] if kind else block:
        if CALL_LIKE.fullmatch(name) and kind not in (*CALL_BLOCKS, "tool_result"):
            raise LoadError(f"a {name!r} block is of no known shape; save the messages in OpenAI's format")
    return block
