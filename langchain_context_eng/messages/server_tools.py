"""Calls to a provider's own tools whose other half is in another message.

When Claude calls a server tool beside a client tool, the server's result opens its next reply. OpenAI's
approvals and patches are answered in a user turn. Providers reject either half without the other.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage

from .computer_use import is_computer_call
from .content import CALL_BLOCKS, Block, as_json, blocks_of, unwrapped

# Each type of block, and the field that names the call.
_CALLS = {
    **dict.fromkeys(("server_tool_use", "mcp_tool_use", "server_tool_call", "mcp_approval_request"), "id"),
    **dict.fromkeys(("apply_patch_call", "tool_search_call"), "call_id"),
}
_RESULTS = {
    **dict.fromkeys(("apply_patch_call_output", "tool_search_output"), "call_id"),
    "mcp_approval_response": "approval_request_id",
}
_STANDARD = ("server_tool_call", "server_tool_result")
_CLAUDES_IDS = ("srvtoolu_", "mcptoolu_")
_CAN_BE_UNAVAILABLE = ("web_search_tool_result", "web_fetch_tool_result", "code_execution_tool_result")
_BULKY_RESULT = 1_000  # characters


class Half(NamedTuple):
    id: str
    is_call: bool
    block: Block

    @property
    def is_claudes(self) -> bool:
        """Whether the server answers it, and not the caller."""
        return "_tool_" in unwrapped(self.block)["type"]


def halves_of(message: BaseMessage) -> list[Half]:
    """The calls in the message that have no result in it, and the results that have no call."""
    if isinstance(message.content, str):
        return []
    found = list(filter(None, map(_half, message.content)))
    present = {(half.id, half.is_call) for half in found}
    return [half for half in found if (half.id, not half.is_call) not in present]


def without_halves(message: BaseMessage, ids: Collection[str]) -> BaseMessage:
    content = [block for block in message.content if not ((half := _half(block)) and half.id in ids)]
    return message.model_copy(update={"content": content or "[Interrupted.]"})


def with_ties_of(original: BaseMessage, stand_in: BaseMessage) -> BaseMessage:
    """The stand-in, with any half that it has lost. A bulky result comes back as an unavailable one."""
    halves = halves_of(original)
    if any(map(is_computer_call, original.content)) or any(h.is_call and not h.is_claudes for h in halves):
        # OpenAI ties such a call to its reasoning by ids that it cannot do without, so the reply stays whole.
        is_whole = not isinstance(stand_in.content, str) and _kinds(original) <= _kinds(stand_in)
        return stand_in if is_whole else stand_in.model_copy(update={"content": original.content})
    if not halves:
        return stand_in
    kept = {half.id for half in halves_of(stand_in)}
    if not (lost := [half for half in halves if half.id not in kept]):
        return stand_in
    blocks = blocks_of(stand_in) if stand_in.content else []
    calls = next((n for n, block in enumerate(blocks) if block.get("type") in CALL_BLOCKS), len(blocks))
    blocks[calls:calls] = [half.block for half in lost if half.is_call]
    results = [_shrunk(half.block) for half in lost if not half.is_call]
    return stand_in.model_copy(update={"content": [*results, *blocks]})


def _kinds(message: BaseMessage) -> Counter[str]:
    return Counter(str(block.get("type")) for block in blocks_of(message))


def _half(given: Any) -> Half | None:
    if not isinstance(given, dict):
        return None
    block = unwrapped(given)
    kind = str(block.get("type"))
    if kind.endswith("_tool_result"):
        name = block.get("tool_use_id") or block.get("tool_call_id")
    else:
        name = block.get(_CALLS.get(kind) or _RESULTS.get(kind) or "")
    if not name or (kind in _STANDARD and not str(name).startswith(_CLAUDES_IDS)):
        return None  # other providers answer these within the reply, or not at all
    return Half(str(name), kind in _CALLS, given)


def _shrunk(result: Block) -> Block:
    is_standard = result.get("type") in _STANDARD
    kind = str((result.get("extras") or {}).get("block_type") if is_standard else result.get("type"))
    if not kind.endswith(_CAN_BE_UNAVAILABLE) or len(as_json(result)) <= _BULKY_RESULT:
        return result
    return {
        **result,
        "output" if is_standard else "content": {"type": f"{kind}_error", "error_code": "unavailable"},
    }
