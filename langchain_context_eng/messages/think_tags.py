"""Reasoning that a model writes into its text, between `<think>` or `<thinking>` tags."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage

from .content import blocks_of, is_text

_MARK = re.compile(
    r"^[ \t]*(?:(?P<fence>```)|<(?P<opens>think|thinking)>)|</(?P<closes>think|thinking)>\s*", re.M
)


def tagged_thoughts(message: BaseMessage) -> list[str]:
    texts = (block["text"] for block in blocks_of(message) if is_text(block))
    return [text[inner].strip() for text in texts for _, inner in _spans(text)]


def without_tagged_thoughts(message: BaseMessage) -> BaseMessage:
    """A reply that holds nothing else is left as it is, since providers take no empty turn."""
    if not isinstance(message, AIMessage) or not tagged_thoughts(message):
        return message
    content: Any = message.content
    if isinstance(content, str):
        content = _without(content)
    else:
        blocks = ({**b, "text": _without(b["text"])} if is_text(b) else b for b in blocks_of(message))
        content = [block for block in blocks if not is_text(block) or block["text"]] or ""
    return message.model_copy(update={"content": content}) if content or message.tool_calls else message


def _without(text: str) -> str:
    kept, start = [], 0
    for whole, _ in _spans(text):
        kept.append(text[start : whole.start])
        start = whole.stop
    return "".join([*kept, text[start:]]).strip() if kept else text


def _spans(text: str) -> Iterator[tuple[slice, slice]]:
    """Each thought, with its tags and without. A tag in a listing or in mid-sentence is only talked about."""
    opening, in_listing, is_first = None, False, True
    for mark in _MARK.finditer(text) if "</think" in text else ():
        if opening:
            if mark["closes"] == opening["opens"]:
                yield slice(opening.start(), mark.end()), slice(opening.end(), mark.start())
                opening = None
        elif mark["fence"]:
            in_listing = not in_listing
        elif in_listing:
            continue
        elif mark["opens"]:
            opening, is_first = mark, False
        elif is_first and text.endswith("\n", 0, mark.start()) and f"<{mark['closes']}>" not in text:
            # Some chat templates write the opening tag themselves.
            is_first = False
            yield slice(0, mark.end()), slice(0, mark.start())
