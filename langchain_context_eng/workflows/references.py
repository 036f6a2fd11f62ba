"""Arguments that name a text in place of repeating it."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any

from langchain_core.tools import ToolException

from ..history.artifacts import kept_in
from ..history.editor import TokenEditor
from ..history.entry import Entry
from ..history.log import Log
from ..history.stored import holders, lineage, parts_of, replayed
from ..memo import MEGABYTE, Memo
from ..memory.recall import entry_at
from ..scanning.reporting import logger

INSTRUCTIONS = (
    "Never retype a text that has a handle: write {{ref:HANDLE}} in your reply, or make that the whole of "
    "a tool's argument. "
    'For a part, use "{{ref:HANDLE:L3-9}}" (lines) or "{{ref:HANDLE:0-500}}" (character offsets).'
)

LONGEST_NAME = 200
_BYTES_PER_WORD = 200
_REFERENCE = re.compile(rf"\{{\{{ref:([^\s{{}}]{{1,{LONGEST_NAME}}})\}}\}}")
_SPAN = re.compile(r"([LT]?)([0-9]{1,12})-\1?([0-9]{1,12})")
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_editors: Memo[Hashable, TokenEditor] = Memo(64 * MEGABYTE)
"""Keyed on content."""


def expanded(value: Any, log: Callable[[], Log]) -> Any:
    """Replaces each string that is a reference and nothing else. What a reference gives is never expanded."""
    if isinstance(value, dict):
        return {key: expanded(item, log) for key, item in value.items()}
    if isinstance(value, list):
        return [expanded(item, log) for item in value]
    if not is_reference(value):
        return value
    handle, colon, span = value[len("{{ref:") : -len("}}")].partition(":")
    return _part(log(), handle, span) if colon else text_at(log(), handle).text


def filled_in(text: str, log: Callable[[], Log]) -> str:
    """Replaces every reference inside the text. One that leads nowhere stays as it is."""

    def named(reference: re.Match[str]) -> str:
        try:
            return str(expanded(reference[0], log))
        except ToolException:
            logger.warning("The reply holds a reference that leads to no text.")
            return reference[0]

    return _REFERENCE.sub(named, text)


def is_reference(value: Any) -> bool:
    return isinstance(value, str) and _REFERENCE.fullmatch(value) is not None


def text_at(log: Log, handle: str) -> Entry:
    entry = entry_at(log, handle)
    if not entry.text and (parts := parts_of(entry)):
        names = ", ".join(f"{entry.handle}_{name}" for name in parts)
        raise ToolException(f"{entry.handle} has no text of its own. Its parts have the handles {names}.")
    return entry


class Checkout:
    """An editor on loan. Whoever edits it sets `handle` to that of the new version."""

    def __init__(self, editor: TokenEditor, handle: str) -> None:
        self.editor, self.handle = editor, handle


@contextmanager
def editing(log: Log, handle: str) -> Iterator[Checkout]:
    """The editor is kept for the next call, unless an error may have left it half edited."""
    holder = holders(log).get(handle)
    if not (holder and "version" in kept_in(holder)):
        handle = text_at(log, handle).handle
    root, edits = lineage(log, handle)
    root = root or entry_at(log, handle)
    loan = Checkout(_editors.pop((root.key, handle)) or replayed(root, edits), handle)
    try:
        yield loan
    except ValueError as error:
        raise ToolException(f"In {handle}: {error}. Look the words up again for their ids.") from None
    _editors.put((root.key, loan.handle), loan.editor, _BYTES_PER_WORD * len(loan.editor))


def _part(log: Log, handle: str, span: str) -> str:
    if not (match := _SPAN.fullmatch(span)):
        raise ToolException(
            f"{span!r} is not a span. Use L3-9 (lines), 0-500 (characters) or T5-40 (word ids)."
        )
    unit, first, last = match[1], int(match[2]), int(match[3])
    if unit == "T":
        with editing(log, handle) as loan:
            return loan.editor.span(str(first), str(last))
    text = text_at(log, handle).text
    if unit == "L":
        lines = _LINE.findall(text)
        if not 1 <= first <= last <= len(lines):
            raise ToolException(f"{handle} has lines 1 to {len(lines)}, so {span} is not in it.")
        return "".join(lines[first - 1 : last])
    if not first < last <= len(text):
        raise ToolException(f"{handle} has offsets 0 to {len(text)}, so {span} is not in it.")
    return text[first:last]
