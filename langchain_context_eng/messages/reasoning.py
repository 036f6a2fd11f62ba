"""Reasoning blocks, which providers tie to what surrounds them."""

from __future__ import annotations

from typing import Any

from langchain_core.messages import BaseMessage

from .content import REASONING_BLOCKS


def is_reasoning(block: Any) -> bool:
    return isinstance(block, dict) and block.get("type") in REASONING_BLOCKS


def has_signed_thinking(message: BaseMessage) -> bool:
    """Claude signs its thinking over everything before it, so an edit there makes the block invalid."""
    if isinstance(message.content, str):
        return False
    kinds = {block["type"] for block in message.content if isinstance(block, dict) and is_reasoning(block)}
    provider = message.response_metadata.get("model_provider")
    if provider is None:
        return bool(kinds - {"reasoning"})  # unlabelled `reasoning` is OpenAI's, which must stay
    return bool(kinds) and (provider == "anthropic" or "claude" in _bedrock_model(message, provider))


def _bedrock_model(message: BaseMessage, provider: str) -> str:
    return str(message.response_metadata.get("model_name", "claude")).lower() if "bedrock" in provider else ""


def without_reasoning(message: BaseMessage) -> BaseMessage:
    content = message.content
    if not isinstance(content, str):
        content = [_unlinked(block) for block in content if not is_reasoning(block)] or ""
    extras = {key: value for key, value in message.additional_kwargs.items() if key not in REASONING_BLOCKS}
    return message.model_copy(update={"content": content, "additional_kwargs": extras})


def _unlinked(block: Any) -> Any:
    """The Responses API ties an item to its reasoning by the item's id, and takes it as new without one."""
    if not isinstance(block, dict):
        return block
    if block.get("type") in ("text", "function_call", "custom_tool_call"):
        return {key: value for key, value in block.items() if key != "id"}
    if "item_id" in block.get("extras", ()):
        return {**block, "extras": {key: value for key, value in block["extras"].items() if key != "item_id"}}
    return block


def without_dangling_reasoning(message: BaseMessage) -> BaseMessage:
    """The Responses API rejects a reasoning item that has no item after it."""
    if isinstance(message.content, str):
        return message
    content = list(message.content)
    while content and is_reasoning(last := content[-1]) and str(last.get("id")).startswith("rs_"):  # type: ignore[union-attr]
        content.pop()
    return (
        message if len(content) == len(message.content) else message.model_copy(update={"content": content})
    )
