"""How a cache mark is spelled for each client, and where the client lets it through."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.messages import BaseMessage, ToolMessage

from ..messages.content import Block, blocks_of, is_text, role_of
from ..messages.metadata import KEY, tags_of
from .clients import Dialect

CONTROL, POINT, BREAKPOINT = "cache_control", "cachePoint", "prompt_cache_breakpoint"
_KEYS = frozenset({CONTROL, POINT, BREAKPOINT})
_WRAPPERS = ("extras", "value")  # where LangChain's standard blocks keep a provider's fields
_MAY_HOLD_ONE = _KEYS | {*_WRAPPERS, "content"}
_OURS = "cache_marked"


def marks_on(part: Any) -> list[Mapping[str, Any]]:
    """The marks, in any dialect, on a content block, a tool's schema or a request's options."""
    if not isinstance(part, dict) or _MAY_HOLD_ONE.isdisjoint(part):
        return []
    inner = [part.get(key) for key in _WRAPPERS]
    if part.get("type") == "tool_result" and isinstance(part.get("content"), list):
        inner += part["content"]
    own = [part[key] for key in _KEYS if isinstance(part.get(key), dict)]
    return own + [mark for each in inner for mark in marks_on(each)]


def marks_in(message: BaseMessage) -> list[Mapping[str, Any]]:
    blocks = () if isinstance(message.content, str) else message.content
    return [mark for part in (*blocks, message.additional_kwargs) for mark in marks_on(part)]


def is_ours(message: BaseMessage) -> bool:
    return _OURS in tags_of(message)


def unmarked(message: BaseMessage) -> BaseMessage:
    """Undoes `marked`, for a caller who hands our output back as its history."""

    def bare(part: Mapping[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in part.items() if key not in _KEYS}

    tags = {name: value for name, value in tags_of(message).items() if name != _OURS}
    update = {
        "content": list(filter(None, map(bare, blocks_of(message)))),
        "additional_kwargs": bare(message.additional_kwargs),
        "response_metadata": {**message.response_metadata, KEY: tags},
    }
    return message.model_copy(update=update)


def marked(
    messages: Sequence[BaseMessage], index: int, dialect: Dialect, ttl: str | None
) -> BaseMessage | None:
    """A copy of that message with a mark at its end, or None if it cannot take one."""
    message = messages[index]
    if not _may_be_marked(messages, index, dialect):
        return None
    if (update := _spelled(message, dialect, {"ttl": ttl} if ttl else {})) is None:
        return None
    update["response_metadata"] = {**message.response_metadata, KEY: {**tags_of(message), _OURS: True}}
    return message.model_copy(update=update)


def _may_be_marked(messages: Sequence[BaseMessage], index: int, dialect: Dialect) -> bool:
    message = messages[index]
    if isinstance(message, ToolMessage):
        # A `type` here says that the content is no text, but a screenshot's address or the like.
        return "type" not in message.additional_kwargs and not _answers_code(messages, index)
    # OpenAI takes no mark on a reply, and the other clients rebuild a reply's blocks without theirs.
    if role_of(message) == "assistant":
        return False
    # This client joins neighbours of one role into one text, unless one has blocks: a mark would be an edit.
    neighbours = (*messages[max(0, index - 1) : index], *messages[index + 1 : index + 2])
    return dialect is not Dialect.CONVERSE or all(other.type != message.type for other in neighbours)


def _answers_code(messages: Sequence[BaseMessage], index: int) -> bool:
    """Anthropic refuses a mark on the result of a call that its code execution tool made."""
    start = index
    while start and isinstance(messages[start], ToolMessage):
        start -= 1
    callers = (
        block.get("caller") or (block.get("extras") or {}).get("caller") or {}
        for block in blocks_of(messages[start])
        if block.get("id") == vars(messages[index])["tool_call_id"]
    )
    return any(caller.get("type", "direct") != "direct" for caller in callers)


def _spelled(message: BaseMessage, dialect: Dialect, life: Mapping[str, str]) -> dict[str, Any] | None:
    """The fields that differ in the marked message."""
    blocks, control = blocks_of(message), {"type": "ephemeral", **life}
    texts = [place for place, block in enumerate(blocks) if _says_something(block)]
    if isinstance(message, ToolMessage):
        if dialect is Dialect.VERTEX:
            return {"additional_kwargs": {**message.additional_kwargs, CONTROL: control}}
        if dialect is Dialect.INVOKE:  # it keeps a mark only on a whole result, whose content is a string
            result = {"type": "tool_result", "tool_use_id": message.tool_call_id, "content": message.content}
            return {"content": [{**result, CONTROL: control}]} if isinstance(message.content, str) else None
        if dialect is Dialect.ANTHROPIC and not texts:  # it moves a mark up to the result from any block
            texts = [place for place, block in enumerate(blocks) if not is_text(block)]
    if not texts:
        return None
    if dialect is Dialect.CONVERSE:  # which refuses a point after most kinds of document
        blocks.insert(texts[-1] + 1, {POINT: {"type": "default", **life}})
    else:
        mark = {BREAKPOINT: {"mode": "explicit"}} if dialect is Dialect.OPENAI else {CONTROL: control}
        blocks[texts[-1]] = {**blocks[texts[-1]], **mark}
    return {"content": blocks}


def _says_something(block: Block) -> bool:
    return is_text(block) and bool(block["text"]) and not block["text"].isspace()
