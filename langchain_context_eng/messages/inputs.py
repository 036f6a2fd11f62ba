"""Turning what callers pass into messages."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from langchain_core.messages import (
    BaseMessage,
    HumanMessage,
    RemoveMessage,
    SystemMessage,
    ToolMessage,
    convert_to_messages,
)
from langchain_core.prompt_values import PromptValue

from .computer_use import with_screenshot_as_block


def as_messages(source: Any) -> list[BaseMessage]:
    """Messages from a list, a prompt value, a string, or a state that holds `messages`."""
    if isinstance(source, Mapping):
        if "messages" not in source:
            raise TypeError(f'A mapping must hold "messages", and this one holds {list(source)!r:.200}')
        source = source["messages"]
    if isinstance(source, PromptValue):
        return source.to_messages()
    source = getattr(source, "messages", source)  # a state that is a dataclass or a pydantic model
    if isinstance(source, str | BaseMessage):
        source = [source]
    if not isinstance(source, Iterable) or isinstance(source, bytes | Mapping):
        raise TypeError(f"messages must be a list of messages, not {type(source).__name__}")
    items = list(source)
    if all(map(_is_message_class, set(map(type, items)))):
        return items
    return [_convert(item, index) for index, item in enumerate(items)]


def as_system_messages(system_prompt: str | SystemMessage | None) -> list[BaseMessage]:
    if not isinstance(system_prompt, str | SystemMessage | None):
        raise TypeError(f"system_prompt must be a string or a SystemMessage, not {system_prompt!r:.80}")
    prompt = SystemMessage(system_prompt) if isinstance(system_prompt, str) else system_prompt
    return [prompt] if prompt is not None and prompt.content else []


def _is_message_class(kind: type) -> bool:
    return BaseMessage in kind.__mro__ and kind is not RemoveMessage


def _convert(item: Any, index: int) -> BaseMessage:
    try:
        (message,) = convert_to_messages([item])
    except Exception as error:  # LangChain raises five kinds, none of which gives the index
        reason = str(error).partition("\n")[0]
        raise ValueError(f"messages[{index}] is not a message: {reason:.200}") from error
    if isinstance(message, RemoveMessage):
        raise ValueError(f"messages[{index}] is a RemoveMessage, which belongs in a state update")
    return message


def split_results(message: BaseMessage) -> list[BaseMessage]:
    """Anthropic's own format carries results inside a user turn. Here each becomes a `ToolMessage`."""
    if not isinstance(message, HumanMessage) or isinstance(message.content, str):
        return [with_screenshot_as_block(message) if message.additional_kwargs else message]
    results: list[BaseMessage] = []
    rest = []
    for block in message.content:
        if isinstance(block, dict) and block.get("type") == "tool_result":
            status = "error" if block.get("is_error") else "success"
            call_id = block.get("tool_use_id") or ""
            results.append(ToolMessage(block.get("content") or "", tool_call_id=call_id, status=status))
        else:
            rest.append(block)
    if not results:
        return [message]
    return [*results, message.model_copy(update={"content": rest})] if rest else results
