"""Reasoning blocks, which providers tie to what surrounds them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, cast

from langchain_core.messages import BaseMessage

from .content import REASONING_BLOCKS, Block
from .model_names import author_of, claude_generation
from .think_tags import without_tagged_thoughts

_THOUGHT_FIELDS = ("thinking", "reasoning", "reasoning_content", "summary", "content", "text")
_DETAILS = "reasoning_details"  # OpenRouter's
_GEMINIS_FORMAT = "google-gemini-v1"
_FIRST_TO_BIND = 5
"""The generation of Claude from which a signature covers all that precedes it."""
_LEFT_OUT = "[Reasoning left out.]"
_SHORT_THOUGHT = 200  # characters


def is_reasoning(block: Any) -> bool:
    return isinstance(block, dict) and str(block.get("type")) in REASONING_BLOCKS


def is_reasoning_item(block: Any) -> bool:
    """One of the Responses API's, which it ties to the item that follows."""
    return isinstance(block, dict) and str(block.get("id")).startswith("rs_")


def _thoughts_in(holder: Mapping[str, Any]) -> Iterator[str]:
    """The readable text of a reasoning block."""
    for value in map(holder.get, _THOUGHT_FIELDS):
        for part in value if isinstance(value, list) else [value]:
            if isinstance(part, dict):
                yield from _thoughts_in(part)
            elif isinstance(part, str) and part:
                yield part


def thoughts_of(message: BaseMessage) -> Iterator[str]:
    """DeepSeek, Ollama and the older Responses format keep reasoning beside the content."""
    blocks = list(filter(is_reasoning, _blocks(message)))
    beside = {key: value for key, value in message.additional_kwargs.items() if key in REASONING_BLOCKS}
    if _is_deepseeks(message):
        beside = {}  # its client does not send them back
    for holder in blocks or [beside]:
        yield from _thoughts_in(cast(Block, holder))


def has_sealed_reasoning(message: BaseMessage) -> bool:
    """Whether the provider restores reasoning from it, of which we see at most a summary."""
    extras = message.additional_kwargs
    return (
        has_signed_thinking(message)
        or bool(extras.get(_DETAILS))
        or any(map(is_reasoning_item, (*_blocks(message), extras.get("reasoning"))))
    )


def is_bound(message: BaseMessage) -> bool:
    """Whether an edit before this reply voids its signed thinking, as is assumed of an unknown model."""
    return (claude_generation(author_of(message)) or _FIRST_TO_BIND) >= _FIRST_TO_BIND


def has_signed_thinking(message: BaseMessage) -> bool:
    """Whether it holds Claude's thinking, which must go back exactly as it came, or not at all."""
    if message.additional_kwargs and _has_claudes_details(message):
        return True
    if isinstance(message.content, str):
        return False
    kinds = {block["type"] for block in message.content if isinstance(block, dict) and is_reasoning(block)}
    provider = message.response_metadata.get("model_provider")
    if provider is None:
        return bool(kinds - {"reasoning"})  # unlabelled `reasoning` is OpenAI's, which must stay
    return bool(kinds) and (provider == "anthropic" or "claude" in _bedrock_model(message, provider))


def _has_claudes_details(message: BaseMessage) -> bool:
    return any("claude" in f"{each} {author_of(message)}" for each in _formats(message))


def _formats(message: BaseMessage) -> list[str]:
    details = message.additional_kwargs.get(_DETAILS) or ()
    return [str(each.get("format")) for each in details if isinstance(each, dict)]


def _is_deepseeks(message: BaseMessage) -> bool:
    return message.response_metadata.get("model_provider") == "deepseek"


def _blocks(message: BaseMessage) -> list[Any]:
    return [] if isinstance(message.content, str) else message.content


def _bedrock_model(message: BaseMessage, provider: str) -> str:
    return str(message.response_metadata.get("model_name", "claude")).lower() if "bedrock" in provider else ""


def without_reasoning(message: BaseMessage) -> BaseMessage:
    """Without as much of it as providers let go."""
    content = without_tagged_thoughts(message).content
    if not isinstance(content, str):
        content = [_unlinked(block) for block in content if not is_reasoning(block)] or ""
    extras = {key: value for key, value in message.additional_kwargs.items() if key not in REASONING_BLOCKS}
    thought = message.additional_kwargs.get("reasoning_content")
    if _has_claudes_details(message):
        del extras[_DETAILS]
    elif isinstance(thought, str) and (vars(message).get("tool_calls") or _is_deepseeks(message)):
        # Kimi rejects a reply with calls that comes back with none, and DeepSeek any reply of an agent's.
        extras["reasoning_content"] = thought if len(thought) <= _SHORT_THOUGHT else _LEFT_OUT
    return message.model_copy(update={"content": content, "additional_kwargs": extras})


def reasoning_like(reply: BaseMessage, call_id: str = "") -> dict[str, Any]:
    """The `additional_kwargs` without which that reply's provider would refuse a reply that we make up."""
    extras: dict[str, Any] = {}
    if reply.additional_kwargs.get("reasoning_content") and (call_id or _is_deepseeks(reply)):
        extras["reasoning_content"] = _LEFT_OUT
    if call_id and _GEMINIS_FORMAT in _formats(reply):
        # Google's word for a call that has no signature. Its own client adds that, and OpenRouter's does not.
        unsigned = {"type": "reasoning.encrypted", "data": "skip_thought_signature_validator", "index": 0}
        extras[_DETAILS] = [{**unsigned, "id": call_id, "format": _GEMINIS_FORMAT}]
    return {} if _has_claudes_details(reply) else extras


def _unlinked(block: Any) -> Any:
    """The Responses API ties an item to its reasoning by the item's id, and takes it as new without one."""
    if not isinstance(block, dict):
        return block
    if block.get("type") in ("text", "function_call", "custom_tool_call"):
        return {key: value for key, value in block.items() if key != "id"}
    if isinstance(block.get("extras"), dict) and "item_id" in block["extras"]:
        return {**block, "extras": {key: value for key, value in block["extras"].items() if key != "item_id"}}
    return block


def without_dangling_reasoning(message: BaseMessage) -> BaseMessage:
    """The Responses API rejects a reasoning item that has no item after it."""
    if isinstance(message.content, str):
        return message
    content = list(message.content)
    while content and is_reasoning(content[-1]) and is_reasoning_item(content[-1]):
        content.pop()
    return (
        message if len(content) == len(message.content) else message.model_copy(update={"content": content})
    )
