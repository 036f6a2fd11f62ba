"""Telling a file's format from its content."""

from __future__ import annotations

from dataclasses import replace
from itertools import takewhile

from langgraph.types import StateSnapshot

from . import agent_logs
from .conversation import Conversation, read_turns
from .errors import LoadError, error_at, quoted
from .layouts import (
    UNKNOWN_PLACE,
    find_body,
    holds_list,
    is_checkpoint,
    is_message,
    is_pair,
    list_of_turns,
    longest_list,
    read_body,
)
from .response_items import oldest_first
from .source import Item
from .times import time_of
from .traces import read_traces

_STREAM_EVENTS = {
    "thread.started": "the events of `codex exec --json`, which lack the prompt; use the rollout file",
    "on_chain_start": "a stream of events; save the graph's state, or a trace",
}


def read_conversations(items: list[Item]) -> list[Conversation]:
    """One for each request, state or log in the file. Some may be starts of others."""
    records = _records(items)
    if kind := next((_STREAM_EVENTS.get(str(first.get("event", "type").value)) for first in records), None):
        raise LoadError(f"the file holds {kind}")
    if traced := read_traces(records):
        return traced
    if any(map(agent_logs.is_codex_line, records)):
        return [agent_logs.read_codex(records)]
    if records and agent_logs.is_gemini_session(records[0]):
        return [agent_logs.read_gemini_session(records)]
    if records and all(map(is_checkpoint, records)):
        from .checkpoints import read_threads  # it loads the engine, which other files do without

        return read_threads(records)
    whole = list(takewhile(bool, map(_read_whole, records)))
    if len(whole) == len(records):
        return list(filter(None, whole))
    if any(map(agent_logs.is_session_line, records)):
        return [agent_logs.read_session(records)]
    if not any(is_message(record.value) or isinstance(record.value, str) for record in records):
        return [_read_updates(records, unknown=records[len(whole)])]
    return [read_turns(records)]


def _records(items: list[Item]) -> list[Item]:
    """JSON Lines and a JSON list are read alike."""
    if len(items) == 1:
        only = Item("", items[0].value)
        is_list = isinstance(only.value, list) and not is_pair(only.value) and not _is_snapshot(only)
        items = only.each("the records") if is_list else [only]
    return [
        Item(item.place, dict(zip(StateSnapshot._fields, item.value, strict=False)))
        if _is_snapshot(item)
        else item
        for item in items
    ]


def _is_snapshot(item: Item) -> bool:
    """`json.dumps` writes LangGraph's `StateSnapshot`, a named tuple, as a list."""
    match item.value:
        case [dict(), list(), {"configurable": _}, *_]:
            return True
    return False


def _read_whole(record: Item) -> Conversation | None:
    """The conversation, if this one record holds it all."""
    if agent_logs.is_atif(record):
        return replace(agent_logs.read_atif(record), name=record.place)
    if record.has("object", "data") and record.value["object"] == "list":
        return _read_listing(record)
    if isinstance(record.value, list) and not is_pair(record.value):
        return read_turns(list_of_turns(record), name=record.place)
    if body := find_body(record):
        return _read_state(record, body)
    # The first state of a thread is empty.
    return Conversation([]) if record.has("values", "next") else None


def _read_state(record: Item, body: Item) -> Conversation:
    conversation = read_body(body)
    missed = longest_list(record)
    if len(missed.value) > len(conversation.messages):
        if not holds_list(body):
            raise error_at(missed.place, UNKNOWN_PLACE)
        conversation.notes.append(f"left out the {len(missed.value):,} messages at {missed.place}")
    if conversation.times and conversation.times[-1] is None:
        conversation.times[-1] = time_of(record)
    return conversation


def _read_listing(listing: Item) -> Conversation:
    items = listing.get("data").each("the items")
    ascending = oldest_first(items)
    notes = []
    if ascending is None and len(items) > 1:
        notes.append(
            "nothing shows the order of the items, so the first was taken as the newest, as is the default"
        )
    if listing.get("has_more").value:
        notes.append("the file is one page of a longer list")
    turns = items if ascending else items[::-1]
    return read_turns(turns, name=listing.place, format="Responses API items", notes=notes)


def _read_updates(records: list[Item], unknown: Item) -> Conversation:
    """LangGraph's `stream_mode="updates"`: each record maps the nodes that ran to what they returned."""
    turns: dict[object, Item] = {}
    for record in records:
        for node in record.value if isinstance(record.value, dict) else ():
            added = record.get(node).get("messages")
            for turn in [added] if is_message(added.value) else list_of_turns(added):
                # A message replaces an earlier one with its id, as under `add_messages`.
                known_as = turn.get("kwargs").get("id").value or turn.get("id").value
                turns[known_as if isinstance(known_as, str) else turn.place] = turn
    if len(records) > 1 and turns and all(isinstance(record.value, dict) for record in records):
        note = "a stream of updates lacks the graph's input; save its state to have the user's turns"
        return read_turns(turns.values(), format="a LangGraph stream", notes=[note])
    value, hint = unknown.value, longest_list(unknown)
    found = f"an object with the keys {quoted(list(value))}" if isinstance(value, dict) else quoted(value)
    advice = f"; {hint.place} looks like messages, so save that list by itself" if hint.value else ""
    raise error_at(
        unknown.place,
        f"unknown format: expected messages, a request, a graph's state or a trace; found {found}{advice}",
    )
