"""What this package notes on a message. It lives in `response_metadata`, which no provider is sent."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeVar

from langchain_core.messages import BaseMessage

KEY = "context_eng"
Message = TypeVar("Message", bound=BaseMessage)


def tags_of(message: BaseMessage) -> Mapping[str, Any]:
    return message.response_metadata.get(KEY) or {}


def tagged(message: Message, **tags: Any) -> Message:
    """A copy of the message with these tags added."""
    metadata = {**message.response_metadata, KEY: {**tags_of(message), **tags}}
    return message.model_copy(update={"response_metadata": metadata})


def pin(message: Message, *, slot: str | None = None) -> Message:
    """Returns a copy of the message that compaction leaves verbatim.

    Of the messages pinned to one `slot`, only the newest is held: use it for a plan that gets revised.
    """
    if not isinstance(message, BaseMessage):
        raise TypeError(
            f"message must be a BaseMessage, such as HumanMessage(...), not {type(message).__name__}"
        )
    return tagged(message, pinned=slot or True)
