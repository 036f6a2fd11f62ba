"""Texts that have a handle without being a whole message.

They are a reply's long arguments and reasoning, messages named by an id, sections of documents that a
search returned, and edited texts. All are derived from the log, so they resume and rewind with it.
"""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from langchain_core.messages import HumanMessage

from ..derived import Slot
from ..messages.content import as_bytes, as_json
from ..messages.reasoning import thoughts_of
from ..messages.think_tags import tagged_thoughts
from .artifacts import Collector, kept_in
from .editor import TokenEditor
from .entry import Entry, read_entry

if TYPE_CHECKING:
    from .log import Log

Edit = Mapping[str, Any]
_HELD_TEXTS: Slot[dict[str, Entry]] = Slot()


def handle_for(*content: Any) -> str:
    """Longer than a message's handle, so that the two never collide."""
    digest = hashlib.sha256(as_bytes(as_json(content))).digest()
    return f"h{int.from_bytes(digest[:8]) % 10**12:012}"


def holders(log: Log) -> dict[str, Entry]:
    """By id or handle, the newest message that holds each text."""
    return dict(_all_held(log))


def stored_entry(log: Log, name: str) -> Entry | None:
    """For a name that is not a message's own handle."""
    handle, _, part = name.partition("_")
    if (reply := log.find(handle)) and part in (parts := parts_of(reply)):
        return _alone(log, reply, name, lambda: parts[part], reply.kind)
    holder = holders(log).get(name)
    if holder is None or holder.tags.get("id") == name:
        return holder
    if sections := kept_in(holder).get("sections"):
        return _alone(log, holder, name, lambda: sections[name], "tool")
    root, edits = lineage(log, name)
    return _alone(log, holder, name, lambda: str(replayed(root, edits)), "assistant") if root else None


def parts_of(reply: Entry) -> dict[str, str]:
    """A reply's reasoning and text arguments, by what follows the underscore in their handles."""
    parts = {}
    if reply.role == "assistant" and (
        reasoning := "\n".join([*thoughts_of(reply.message), *tagged_thoughts(reply.message)])
    ):
        parts["reasoning"] = reasoning
    for number, call in enumerate(reply.calls, 1):
        for key, value in call.args.items() if isinstance(call.args, dict) else ():
            if isinstance(value, str) and key.isidentifier():
                parts[f"{key}_{number}" if key in parts else key] = value
    return parts


def lineage(log: Log, handle: str) -> tuple[Entry | None, list[Edit]]:
    """The text that a version began as, and the edits since. Only the edits are stored."""
    held = holders(log)
    edits: list[Edit] = []
    while handle in held and (version := kept_in(held[handle]).get("version")):
        handle, edits = version["base"], [*version["edits"], *edits]
    return log.find(handle) or stored_entry(log, handle), edits


def replayed(root: Entry, edits: Iterable[Edit]) -> TokenEditor:
    editor = TokenEditor(root.text)
    for edit in edits:
        apply_edit(editor, edit)
    return editor


def apply_edit(editor: TokenEditor, edit: Edit) -> list[str]:
    """Returns the new ids."""
    start, end = str(edit["id"]), edit.get("end_id")
    if edit["op"] == "insert":
        return editor.insert(edit["text"], None if start == "0" else start)
    return editor.replace(edit["text"] if edit["op"] == "replace" else "", start, end)


def _held(entry: Entry) -> list[tuple[str, Entry]]:
    kept = kept_in(entry)
    names = [entry.tags.get("id"), *kept.get("sections", ()), kept.get("version", {}).get("handle")]
    return [(name, entry) for name in names if name]


_all_held = Collector(_held)


def _alone(log: Log, holder: Entry, handle: str, text: Callable[[], str], kind: Any) -> Entry:
    held = _HELD_TEXTS.get(holder) or _HELD_TEXTS.put(holder, {})
    if (entry := held.get(handle)) is None:
        entry = read_entry(HumanMessage(text()), log.counter)
        entry.handle, entry.kind = handle, kind
        held[handle] = entry
    return entry
