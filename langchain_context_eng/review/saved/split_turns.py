"""Formats that spread one assistant turn over several entries: agent logs and the Responses API."""

from __future__ import annotations

from typing import Any

from .blocks import as_blocks
from .errors import expect, located
from .source import Entry

_LOG_TURNS = ("user", "assistant", "message")
_OUTPUT_ITEMS = ("_call", "reasoning", "mcp_list_tools", "mcp_approval_request")


def is_log_line(value: Any) -> bool:
    """Claude Code and pi wrap each message in a record, among records of other kinds."""
    return isinstance(value, dict) and isinstance(value.get("message"), dict) and "role" not in value


def join_log_lines(entries: list[Entry]) -> list[Entry]:
    turns: list[Entry] = []
    reply: dict[str, Any] = {}
    for place, line in _main_thread(entries):
        with located(place):
            message = line["message"]
            if message.get("role") != "assistant":
                turns.append(Entry(place, message))
            elif message.get("id") and message["id"] == reply.get("id"):
                # A quick tool's result can be logged before the reply's last block. Usage grows by line.
                content = as_blocks(reply.get("content")) + as_blocks(message.get("content"))
                reply.update(message, content=content)
            else:
                reply = message
                turns.append(Entry(place, reply))
    return turns


def _main_thread(entries: list[Entry]) -> list[Entry]:
    lines: dict[str, Entry] = {}
    for index, entry in enumerate(entries):
        with located(entry.place):
            record = expect(entry.value, dict, "a log record")
            if is_log_line(record) or "role" in record or record.get("type") in _LOG_TURNS:
                expect(record.get("message"), dict, "'message'")
                # A resumed session writes earlier records again.
                lines.setdefault(str(record.get("uuid") or index), entry)
    if main := [entry for entry in lines.values() if not entry.value.get("isSidechain")]:
        return main
    # A sub-agent's own file: follow the first chain.
    chain: dict[str, Entry] = {}
    for uuid, entry in lines.items():
        parent = entry.value.get("parentUuid")
        if not chain or (parent and (str(parent) in chain or str(parent) not in lines)):
            chain[uuid] = entry
    return list(chain.values())


def join_response_items(entries: list[Entry]) -> list[Entry]:
    """Reasoning, text and calls that follow one another become the blocks of one assistant message."""
    turns: list[Entry] = []
    after_item = False
    for place, value in entries:
        item = isinstance(value, dict) and "role" not in value
        item = item and str(value.get("type")).endswith(_OUTPUT_ITEMS)
        turn = {"role": "assistant", "content": [value]} if item else value
        if (item or after_item) and turns and _is_reply(turn) and _is_reply(turns[-1].value):
            with located(place):
                earlier = turns[-1].value
                earlier.update(
                    turn, content=as_blocks(earlier.get("content")) + as_blocks(turn.get("content"))
                )
        else:
            turns.append(Entry(place, turn))
        after_item = item
    return turns


def _is_reply(value: Any) -> bool:
    return isinstance(value, dict) and value.get("role") == "assistant"
