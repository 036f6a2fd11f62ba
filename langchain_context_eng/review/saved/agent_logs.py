"""The logs that coding agents keep. Each is read in file order, through any rewind or compaction."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from .blocks import as_blocks
from .conversation import Conversation, read_turns
from .errors import expect, located
from .source import Item
from .times import time_of
from .tools import read_tools

_LOG_TURNS = ("user", "assistant", "message")
_GEMINI_COUNTS = {"prompt_tokens": "input", "cached_tokens": "cached", "completion_tokens": "output"}
_CODEX_BOOKKEEPING = ("ghost_snapshot", "compaction", "compaction_summary", "context_compaction", "other")


def is_session_line(line: Item) -> bool:
    """Claude Code and pi wrap each message in a record, among records of other kinds."""
    return isinstance(line.get("message").value, dict) and not line.has("role")


def read_session(lines: list[Item]) -> Conversation:
    turns: list[Item] = []
    reply: dict[str, Any] = {}
    logged = _logged_messages(lines)
    own = _main_thread(logged)
    for line in own:
        with located(line.place):
            message = line.value["message"]
            if message.get("role") == "assistant" and message.get("id") and message["id"] == reply.get("id"):
                # A quick tool's result can be logged before the reply's last block. Usage grows by line.
                content = as_blocks(reply.get("content"))
                content += as_blocks(message.get("content"))
                reply.update(message, content=content)
                continue
            reply = message if message.get("role") == "assistant" else reply
            turns.append(Item(line.place, message, time_of(line)))
    others = len(logged) - len(own)
    notes = [f"left out {others:,} of its lines, which are sub-agents'"] if others else []
    return read_turns(turns, format="an agent's session log", notes=notes)


def _logged_messages(lines: list[Item]) -> dict[str, Item]:
    logged: dict[str, Item] = {}
    for index, line in enumerate(lines):
        with located(line.place):
            record = expect(line.value, dict, "a log record")
            if is_session_line(line) or "role" in record or record.get("type") in _LOG_TURNS:
                expect(record.get("message"), dict, "'message'")
                # A resumed session writes earlier records again.
                logged.setdefault(str(record.get("uuid") or index), line)
    return logged


def _main_thread(logged: dict[str, Item]) -> list[Item]:
    if main := [line for line in logged.values() if not line.get("parent_tool_use_id", "isSidechain").value]:
        return main
    # A sub-agent's own file: follow the first chain.
    chain: dict[str, Item] = {}
    for uuid, line in logged.items():
        parent = line.value.get("parentUuid")
        if not chain or (parent and (str(parent) in chain or str(parent) not in logged)):
            chain[uuid] = line
    return list(chain.values())


def is_codex_line(line: Item) -> bool:
    return line.has("payload") and line.get("type").value in ("session_meta", "response_item")


def read_codex(lines: list[Item]) -> Conversation:
    """`event_msg` records repeat the items for display, so only their usage is read."""
    turns: list[Item] = []
    tools: list[dict[str, Any]] = []
    reply: dict[str, Any] = {}
    for line in lines:
        payload = line.get("payload")
        match line.value:
            case {"type": "session_meta"} if not turns:
                prompt = payload.get("base_instructions")
                if text := prompt.get("text").value if prompt.has("text") else prompt.value:
                    turns.append(Item(prompt.place, {"role": "system", "content": text}, time_of(line)))
                tools = read_tools(payload.get("dynamic_tools"))
            case {"type": "response_item", "payload": dict(item)} if (
                item.get("type") not in _CODEX_BOOKKEEPING
            ):
                turns.append(payload._replace(time=time_of(line)))
                if item.get("role") == "assistant" or str(item.get("type")).endswith("_call"):
                    reply = item
            case {"type": "event_msg", "payload": {"info": {"last_token_usage": usage}}}:
                reply["usage"] = usage
    return read_turns(turns, tools=tools, format="a Codex rollout")


def is_gemini_session(record: Item) -> bool:
    return record.has("sessionId", "projectHash")


def read_gemini_session(lines: list[Item]) -> Conversation:
    """One object, or lines in which a message is written again as it grows."""
    records: dict[str, Item] = {}
    for line in lines:
        listed = (line.get("$set") if line.has("$set") else line).get("messages").each("the messages")
        for record in [line] if line.has("type") else listed:
            records[str(record.get("id").value or record.place)] = record
    return read_turns(_gemini_turns(records.values()), format="a Gemini CLI session")


def _gemini_turns(records: Iterable[Item]) -> Iterator[Item]:
    for record in records:
        kind, content = record.get("type").value, record.get("content").value
        if kind in ("info", "warning", "error"):  # shown to the user alone
            continue
        parts = list(content) if isinstance(content, list) else [content] if content else []
        calls = record.get("toolCalls").each("the calls")
        parts += [{"functionCall": call.value} for call in calls]
        role = "model" if kind == "gemini" else kind
        counts = record.get("tokens")
        usage = {ours: counts.get(theirs).value for ours, theirs in _GEMINI_COUNTS.items()}
        yield Item(record.place, {"role": role, "parts": parts, "usage": usage}, time_of(record))
        for call in calls:
            if result := call.get("result").value:
                parts = result if isinstance(result, list) else [result]
                yield Item(call.place, {"role": "user", "parts": parts}, time_of(call))


def is_atif(record: Item) -> bool:
    return str(record.get("schema_version").value).startswith("ATIF")


def read_atif(trajectory: Item) -> Conversation:
    tools = read_tools(trajectory.get("agent").get("tool_definitions"))
    return read_turns(_atif_turns(trajectory), tools=tools, format="an ATIF trajectory")


def _atif_turns(trajectory: Item) -> Iterator[Item]:
    for step in trajectory.get("steps").each("the steps"):
        source, time = step.get("source").value, time_of(step)
        calls = [
            {
                "id": call.get("tool_call_id").value,
                "name": call.get("function_name").value,
                "args": call.get("arguments").value,
            }
            for call in step.get("tool_calls").each("the calls")
        ]
        turn = {
            "role": "assistant" if source == "agent" else source,
            "content": step.get("message").value,
            "reasoning_content": step.get("reasoning_content").value,
            "tool_calls": calls,
            "usage": step.get("metrics").value,
        }
        yield Item(step.place, turn, time)
        for result in step.get("observation").get("results").each("the results"):
            call_id = result.get("source_call_id").value
            # An agent that takes actions in plain text is told their outcome in a user turn.
            role = {"role": "tool", "tool_call_id": call_id} if call_id else {"role": "user"}
            yield Item(result.place, {**role, "content": result.get("content").value}, time)
