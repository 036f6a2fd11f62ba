"""The form in which hidden text is read back."""

from __future__ import annotations

import re

from ..messages.calls import Call

RECALL_TOOL = "recall_context"
INDEX_HANDLE = "index"
"""Stands for the list of all earlier messages and their handles."""

_FOOTER = re.compile(r'\n\[More: recall_context\(handle="\w+", offset=\d+\)\]\Z')


def page_footer(handle: str, offset: int) -> str:
    return f'\n[More: {RECALL_TOOL}(handle="{handle}", offset={offset})]'


def reopened_page(text: str, call: Call) -> tuple[str, str, int] | None:
    """A page's own text, with the handle and offset that it was read from."""
    args = call.args if isinstance(call.args, dict) else {}
    handle, offset = str(args.get("handle", "")), str(args.get("offset") or 0)
    return (_FOOTER.sub("", text), handle, int(offset)) if handle.isalnum() and offset.isdecimal() else None
