"""The messages in whatever a Runnable is called with, and the same input with other messages."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage
from langchain_core.prompt_values import ChatPromptValue, PromptValue
from langgraph.types import Command
from pydantic import BaseModel

from ...messages.content import as_json
from ...messages.inputs import as_messages


def fields_of(value: Any) -> Mapping[str, Any] | None:
    """A state, in any of the forms that graphs take."""
    if isinstance(value, Command):
        return fields_of(value.update) or {}
    if isinstance(value, BaseModel) and not isinstance(value, BaseMessage | PromptValue):
        return vars(value)
    return value if isinstance(value, Mapping) else None


def messages_in(input: Any) -> list[BaseMessage]:
    """A template's variables count too: its lists of messages, then its texts, each as a user turn."""
    fields = fields_of(input)
    if fields is None:
        if isinstance(input, str | list | tuple | BaseMessage | PromptValue):
            return as_messages(input)
        return [] if input is None else [HumanMessage(as_json(input))]
    if "messages" in fields:
        given = fields["messages"]
        # A graph also takes one message by itself.
        is_pair = isinstance(given, tuple) and all(isinstance(part, str) for part in given)
        return as_messages([given] if is_pair or isinstance(given, Mapping) else given)
    histories = [value for value in fields.values() if _is_history(value)]
    texts = [value for value in fields.values() if value and not _is_history(value)]
    turns = [HumanMessage(text if isinstance(text, str) else as_json(text)) for text in texts]
    return [*(message for history in histories for message in history), *turns]


def with_messages(input: Any, messages: list[BaseMessage]) -> Any:
    if isinstance(input, Command):
        return replace(input, update=with_messages(input.update, messages))
    if isinstance(input, PromptValue):
        return ChatPromptValue(messages=messages)
    if isinstance(input, str) and len(messages) == 1:
        return messages[0].text
    if isinstance(input, str | list | tuple | BaseMessage):
        return messages
    if "messages" not in (fields_of(input) or {}):
        # To send the original instead would undo a redaction without a word.
        raise TypeError(
            'A pre scanner rewrote the messages, but the input has no "messages" to put them in. '
            "Wrap the model instead: prompt | GuardrailMiddleware(model, ...)."
        )
    update = {"messages": messages}
    return input.model_copy(update=update) if isinstance(input, BaseModel) else {**input, **update}


def holds_messages(input: Any) -> bool:
    return isinstance(input, list | tuple | PromptValue) or "messages" in (fields_of(input) or {})


def _is_history(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, BaseMessage) for item in value)
