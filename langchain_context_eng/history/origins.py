"""Keeping a rewritten message tied to the original, which is what recall reads."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from langchain_core.messages import BaseMessage

from ..messages.calls import call_id_of
from ..messages.metadata import tagged, tags_of
from .entry import Entry


def traced(rewritten: Sequence[BaseMessage], originals: Iterable[Entry]) -> list[BaseMessage]:
    """Each message that replaces an original, by its id or its call's, is given the original's handle."""
    by_id: dict[str | None, Entry] = {}
    by_call: dict[str, list[Entry]] = {}
    for entry in originals:
        by_id[entry.message.id] = entry
        by_call.setdefault(call_id_of(entry.message), []).append(entry)

    def trace(message: BaseMessage) -> BaseMessage:
        original = by_id.get(message.id or "")
        if not original and call_id_of(message) and len(results := by_call.get(call_id_of(message), [])) == 1:
            original = results[0]
        if not original or original.message is message or "stands_for" in tags_of(message):
            return message
        same = all(vars(message).get(f) == vars(original.message).get(f) for f in ("content", "tool_calls"))
        return message if same else tagged(message, stands_for=original.origin)

    return list(map(trace, rewritten))
