"""OpenAI's computer use. Its calls are not among `tool_calls`, and each result must be a screenshot."""

from __future__ import annotations

from typing import Any

from langchain_core.messages import BaseMessage

from .content import blocks_of, unwrapped

COMPUTER_CALL = "computer_call"
"""The type of the block, which also serves as the tool's name."""
_OUTPUT = "computer_call_output"
_BLANK = (
    "data:image/png;base64,"
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGP4DwABAQEAsTj2FAAAAABJRU5ErkJggg=="
)


def is_computer_call(block: Any) -> bool:
    return isinstance(block, dict) and unwrapped(block).get("type") == COMPUTER_CALL


def with_screenshot_as_block(message: BaseMessage) -> BaseMessage:
    """A result's bare string is the image's URL, and must not be counted or cut as text."""
    if not isinstance(message.content, str) or message.additional_kwargs.get("type") != _OUTPUT:
        return message
    return message.model_copy(update={"content": [{"type": "input_image", "image_url": message.content}]})


def as_screenshot(result: BaseMessage) -> BaseMessage:
    """With a blank image, if it has none. The client then sends only that."""
    blocks = blocks_of(result)
    if any(unwrapped(block).get("type") in ("input_image", _OUTPUT) for block in blocks):
        return result
    content = [{"type": "input_image", "image_url": _BLANK}, *blocks]
    return result.model_copy(
        update={"content": content, "additional_kwargs": {**result.additional_kwargs, "type": _OUTPUT}}
    )
