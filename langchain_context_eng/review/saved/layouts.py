"""Where a request body or a graph's state keeps its messages, system prompt and tools."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from .conversation import Conversation, read_turns
from .errors import error_at, quoted
from .source import Item
from .times import seconds_of
from .tools import read_tools

UNKNOWN_PLACE = "messages in a place that no known format has; save this list by itself"
_LIST_KEYS = ("messages", "contents", "conversations", "chat_history", "history")
_WRAPPER_KEYS = ("values", "channel_values", "checkpoint", "body", "request", "inputs", "kwargs", "input")
_SYSTEM_KEYS = ("system", "instructions", "systemInstruction", "system_instruction")


def is_pair(value: Any) -> bool:
    return isinstance(value, list) and len(value) == 2 and isinstance(value[0], str)


def is_message(value: Any) -> bool:
    return is_pair(value) or (
        isinstance(value, dict) and bool(value.keys() & {"role", "type", "parts", "from"})
    )


def find_body(item: Item) -> Item | None:
    """The request body or graph state in this value, however it is wrapped."""
    if not isinstance(item.value, dict) or item.has("role") or item.has("call_id"):
        return None
    if isinstance(item.get(*_LIST_KEYS, "input").value, list | str):
        return item
    return next(filter(None, (find_body(item.get(key)) for key in _WRAPPER_KEYS)), None)


def holds_list(body: Item) -> bool:
    return isinstance(body.get(*_LIST_KEYS).value, list)


def is_checkpoint(record: Item) -> bool:
    values = record.get("values")
    return (
        isinstance(values.value, dict)
        and bool(checkpoint_field(record))
        and (not values.value or values.has("messages"))
    )


def checkpoint_field(record: Item, prefix: str = "", key: str = "checkpoint_id") -> str:
    """In a `StateSnapshot`, or in the thread state that LangGraph's server returns."""
    config = record.get(f"{prefix}config").get("configurable")
    return str(config.get(key).value or record.get(f"{prefix}checkpoint").get(key).value or "")


def read_body(body: Item) -> Conversation:
    if stored := body.get("previous_response_id").value:
        raise error_at(
            body.place,
            f"this request continues {quoted(stored)}, so its earlier turns are stored by the provider; "
            "save `client.responses.input_items.list(ID)` of its own response",
        )
    conversation = read_turns(_turns(body), tools=read_tools(tools_in(body)), name=body.place)
    seconds = body.get("seconds").value
    if isinstance(seconds, list) and len(seconds) == len(conversation.messages):
        return replace(conversation, times=list(map(seconds_of, seconds)))
    return conversation


def tools_in(body: Item) -> Item:
    holders = (body, body.get("toolConfig"), body.get("config"))
    found = (holder.get(key) for holder in holders for key in ("tools", "functions"))
    return next((tools for tools in found if tools.value), Item(body.place, None))


def list_of_turns(listed: Item) -> list[Item]:
    turns = listed.each("the messages")
    # Callbacks and traces hold a batch of one conversation.
    batched = len(turns) == 1 and isinstance(turns[0].value, list) and not is_pair(turns[0].value)
    return list_of_turns(turns[0]) if batched else turns


def _turns(body: Item) -> Iterator[Item]:
    for prompt in (*map(body.get, _SYSTEM_KEYS), body.get("config").get(*_SYSTEM_KEYS[2:])):
        content = prompt.get("parts").value or prompt.value
        # A graph's state may use these keys for things of its own.
        if content and isinstance(content, str | list):
            yield Item(prompt.place, {"role": "system", "content": content})
    listed = body.get(*_LIST_KEYS, "input").decoded()
    if isinstance(listed.value, str):
        yield Item(listed.place, {"role": "user", "content": listed.value})
    else:
        yield from list_of_turns(listed)
    if body.has("messages") or not body.get("chat_history", "history").value:
        return
    # A chain keeps the newest exchange apart from its history.
    for role, said in (("user", body.get("input", "question")), ("assistant", body.get("output", "answer"))):
        if isinstance(said.value, str):
            yield Item(said.place, {"role": role, "content": said.value})


def longest_list(item: Item) -> Item:
    """The longest list of messages anywhere in a value, to show what a reading has missed."""
    longest = Item(item.place, [])
    waiting = [item]
    while waiting:
        item = waiting.pop()
        if isinstance(item.value, dict):
            waiting += (item.get(key) for key, value in item.value.items() if isinstance(value, dict | list))
        elif isinstance(item.value, list):
            if not (item.value and all(map(_is_surely_message, item.value))):
                waiting += item.each("")
            elif len(item.value) > len(longest.value):
                longest = item
    return longest


def _is_surely_message(value: Any) -> bool:
    match value:
        case (
            {"role": str()}
            | {"type": "human" | "ai" | "tool" | "system"}
            | {"lc": 1, "kwargs": {"content": _}}
        ):
            return True
    return False
