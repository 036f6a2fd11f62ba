"""The form in which hidden text is read back."""

from __future__ import annotations

import re

from ..messages.calls import Call
from ..messages.content import Block, as_json, attachments_of
from ..tokens.media import is_media
from .entry import Entry

RECALL_TOOL, SEARCH_TOOL = "recall_context", "search_context"
INDEX_HANDLE = "index"
"""Stands for the list of all earlier messages and their handles."""

_FOOTER = re.compile(r'\n\[More: recall_context\(handle="\w+", offset=\d+\)\]\Z')


def media_of(entry: Entry) -> list[Block]:
    """What comes back as media. A provider's own blocks are valid only in the reply that they came in."""
    return [] if entry.role == "assistant" else list(filter(is_media, attachments_of(entry.message)))


def original_text(entry: Entry) -> str:
    """The text exactly as it was, followed by any calls and any other blocks as JSON."""
    calls, media = [f"{call.name} {as_json(call.args)}" for call in entry.calls], media_of(entry)
    blocks = [as_json(block) for block in attachments_of(entry.message) if block not in media]
    return "\n".join(filter(None, (entry.text, *calls, *blocks)))


def page_footer(handle: str, offset: int) -> str:
    return f'\n[More: {RECALL_TOOL}(handle="{handle}", offset={offset})]'


def reopened_page(text: str, call: Call) -> tuple[str, str, int] | None:
    """A page's own text, with the handle and offset that it was read from."""
    args = call.args if isinstance(call.args, dict) else {}
    handle, offset = str(args.get("handle", "")), str(args.get("offset") or 0)
    is_page = handle.isalnum() and offset.isdecimal() and not args.get("query")
    return (_FOOTER.sub("", text), handle, int(offset)) if is_page else None
