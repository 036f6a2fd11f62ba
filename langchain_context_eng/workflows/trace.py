"""The record of what the tools did, as text for a model that has no tools."""

from __future__ import annotations

from typing import Any

from .. import options
from ..history.entry import Entry
from ..history.quoting import brief, fenced
from ..history.reader import read_log
from ..messages.content import as_json, attachments_of
from ..messages.inputs import as_messages


def extract_raw_trace(messages: Any, *, max_chars_per_result: int | None = None) -> str:
    """Every call and its whole result, in order, whatever the model was shown. For a critic's prompt.

    `messages` is the history, or a state that holds it.
    """
    most = options.optional_whole_number("max_chars_per_result", max_chars_per_result)
    log = read_log(as_messages(getattr(messages, "values", None) if hasattr(messages, "next") else messages))
    parts = []
    for step in log.steps:
        for shown in step.entries:
            if shown.kind == "tool":
                entry = log.by_handle[shown.handle]
                parts.append(quoted(entry, entry.text[:most], arguments=None))
        parts += (fenced("tool_output", f"{c.name} {as_json(c.args)}\n[No result.]") for c in step.unanswered)
    return "\n".join(parts)


def quoted(entry: Entry, text: str, offset: int = 0, *, arguments: int | None = 200) -> str:
    """A message, or the part of it in `text`, as data under a line that says what it is."""
    what = entry.kind
    if entry.call:
        given = as_json(entry.call.args)
        what = f"{entry.call.name} {brief(given, arguments) if arguments else given}"  # type: ignore[assignment]
    remarks = [entry.handle]
    if entry.failed:
        remarks.append("failed")
    if len(text) < len(entry.text):
        remarks.append(f"characters {offset} to {offset + len(text)} of {len(entry.text)}")
    if media := attachments_of(entry.message):
        remarks.append(f"{len(media)} attachments left out")
    return fenced(
        "tool_output" if entry.kind == "tool" else "transcript", f"{what} ({'; '.join(remarks)})\n{text}"
    )
