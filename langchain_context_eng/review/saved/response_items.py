"""The Responses API, which spreads one assistant turn over several items."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ...messages.content import CALL_BLOCKS, Block
from .blocks import as_blocks
from .errors import located
from .source import Item

_OUTPUT_ITEMS = ("_call", "reasoning", "mcp_list_tools", "mcp_approval_request")


def join_response_items(items: Iterable[Item]) -> list[Item]:
    """Reasoning, text and calls that follow one another become the blocks of one assistant message."""
    turns: list[Item] = []
    after_part = False
    for item in items:
        is_part = (
            item.has("type") and not item.has("role") and str(item.value["type"]).endswith(_OUTPUT_ITEMS)
        )
        turn = _as_reply(item.value) if is_part else item.value
        if (is_part or after_part) and turns and _is_reply(turn) and _is_reply(turns[-1].value):
            with located(item.place):
                earlier = turns[-1].value
                content = as_blocks(earlier.get("content"))
                content += as_blocks(turn.get("content"))
                earlier.update(turn, content=content)
        else:
            turns.append(item._replace(value=turn))
        after_part = is_part
    return turns


def _as_reply(part: Block) -> dict[str, Any]:
    usage = {"usage": part.pop("usage")} if "usage" in part else {}
    if part.get("call_id") and str(part["type"]) not in CALL_BLOCKS:
        # A shell, a patch or a computer. The client runs it and sends a result, as for a function.
        arguments = part.get("action") or part.get("operation") or part.get("arguments")
        name = part["type"].removesuffix("_call")
        part = {"type": "function_call", "call_id": part["call_id"], "name": name, "arguments": arguments}
    return {"role": "assistant", "content": [part], **usage}


def _is_reply(value: Any) -> bool:
    return isinstance(value, dict) and value.get("role") == "assistant"


def oldest_first(items: list[Item]) -> bool | None:
    """Which way a listing runs, by where its first call and result stand. None if nothing shows it."""
    first_seen: set[str] = set()
    for item in items:
        if call_id := item.get("call_id").value:
            if str(call_id) in first_seen:
                return str(item.get("type").value).endswith("_output")
            first_seen.add(str(call_id))
    if len(items) > 1 and items[0].get("role").value in ("system", "developer"):
        return True
    return None
