"""Where each kind of file keeps its messages, system prompt and tools."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from .errors import LoadError, expect, located, quoted
from .source import Entry
from .split_turns import is_log_line, join_log_lines, join_response_items

_MESSAGE_KEYS = ("messages", "history", "input")
_WRAPPER_KEYS = ("values", "channel_values", "checkpoint", "body", "request", "inputs", "kwargs")
_SYSTEM_KEYS = ("system", "instructions")


class Layout(NamedTuple):
    """One conversation, found but not yet read."""

    place: str
    messages: list[Entry]
    tools: Entry | None = None
    seconds: list[float | None] | None = None


def find_conversations(entries: list[Entry]) -> list[Layout]:
    if len(entries) == 1:
        value = entries[0].value
        if isinstance(value, list) and not _is_pair(value):
            entries = _items(Entry("", value))
        elif body := _find_body(Entry("", value)):
            return [_lay_out(body)]
        elif not _is_message(value):
            found = f"an object with the keys {quoted(list(value))}" if isinstance(value, dict) else None
            raise LoadError(
                "unknown format: expected a list of messages, or an object with "
                f"'messages', 'input', 'history' or 'values'; found {found or quoted(value)}"
            )
    bodies = [body for entry in entries if (body := _find_body(entry))]
    if bodies and len(bodies) == len(entries):
        return [_lay_out(body) for body in bodies]
    if any(is_log_line(entry.value) for entry in entries):
        return [Layout("", join_log_lines(entries))]
    return [Layout("", join_response_items(entries))]


def _is_pair(value: Any) -> bool:
    return isinstance(value, list) and len(value) == 2 and isinstance(value[0], str)


def _is_message(value: Any) -> bool:
    return _is_pair(value) or (isinstance(value, dict) and ("role" in value or "type" in value))


def _inside(parent: Entry, key: str) -> Entry:
    return Entry(f"{parent.place}.{key}".removeprefix("."), parent.value[key])


def _items(parent: Entry) -> list[Entry]:
    with located(parent.place):
        values = expect(parent.value, list, "the messages")
    items = [Entry(f"{parent.place}[{index}]", value) for index, value in enumerate(values)]
    # Callbacks and traces hold a batch of one conversation.
    batched = len(values) == 1 and isinstance(values[0], list) and not _is_pair(values[0])
    return _items(items[0]) if batched else items


def _message_key(body: dict[str, Any]) -> str | None:
    return next((key for key in _MESSAGE_KEYS if body.get(key) is not None), None)


def _find_body(entry: Entry) -> Entry | None:
    """The request body or graph state in this value, however it is wrapped."""
    value = entry.value
    if not isinstance(value, dict) or "role" in value or "call_id" in value:
        return None
    key = _message_key(value)
    if key and not isinstance(value[key], dict):
        return entry
    wrapped = (_find_body(_inside(entry, key)) for key in (*_WRAPPER_KEYS, "input") if key in value)
    return next(filter(None, wrapped), None)


def _lay_out(body: Entry) -> Layout:
    tools = next((_inside(body, key) for key in ("tools", "functions") if body.value.get(key)), None)
    return Layout(body.place, list(_turns(body)), tools, body.value.get("seconds"))


def _turns(body: Entry) -> Iterator[Entry]:
    for key in _SYSTEM_KEYS:
        # A graph's state may use these keys for things of its own.
        if (prompt := body.value.get(key)) and isinstance(prompt, str | list):
            yield Entry(_inside(body, key).place, {"role": "system", "content": prompt})
    key = _message_key(body.value) or ""
    turns = _inside(body, key)
    if key == "input" and isinstance(turns.value, str):
        yield Entry(turns.place, {"role": "user", "content": turns.value})
    else:
        yield from join_response_items(_items(turns))
