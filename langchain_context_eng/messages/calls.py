"""Tool calls. A message stores each up to three times, and providers differ on which copy is sent."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from langchain_core.messages import AIMessage, BaseMessage

from .computer_use import COMPUTER_CALL, is_computer_call
from .content import CALL_BLOCKS, Block, as_json, unwrapped

_RESPONSES_BLOCKS = ("function_call", "custom_tool_call", COMPUTER_CALL)


class Call(NamedTuple):
    id: str
    name: str
    args: dict[str, Any] | str
    """A string where the model wrote something that is not a JSON object."""


def calls_of(message: BaseMessage) -> list[Call]:
    """Every call that some provider would send for this message, each once."""
    if not isinstance(message, AIMessage):
        return []
    parsed: list[Any] = [*message.tool_calls, *message.invalid_tool_calls]
    calls = [_read(copy) for copy in parsed or message.additional_kwargs.get("tool_calls") or ()]
    if isinstance(message.content, list):
        known = {call.id for call in calls}
        calls += [call for call in map(_read, filter(_is_call, message.content)) if call.id not in known]
    return calls


def call_id_of(message: BaseMessage) -> str:
    """The id of the call that a result answers. Any other message has none."""
    return vars(message).get("tool_call_id") or ""


def with_calls(message: BaseMessage, calls: Sequence[Call]) -> BaseMessage:
    """A copy in which each of `calls_of(message)` has the id and arguments of its counterpart."""
    assert isinstance(message, AIMessage)
    pairs = list(zip(calls_of(message), calls, strict=True))

    def rewrite(copies: Sequence[Any]) -> list[Any]:
        waiting = list(pairs)
        rewritten = []
        for copy in copies:
            if copies is not message.content or _is_call(copy):
                old_id = _read(copy).id
                if pair := next((pair for pair in waiting if pair[0].id == old_id), None):
                    waiting.remove(pair)
                    copy = _write(copy, *pair)
            rewritten.append(copy)
        return rewritten

    parsed = rewrite([*message.tool_calls, *message.invalid_tool_calls])
    valid = len(message.tool_calls)
    update: dict[str, Any] = {"tool_calls": parsed[:valid], "invalid_tool_calls": parsed[valid:]}
    if raw := message.additional_kwargs.get("tool_calls"):
        update["additional_kwargs"] = {**message.additional_kwargs, "tool_calls": rewrite(raw)}
    if isinstance(message.content, list):
        update["content"] = rewrite(message.content)
    return message.model_copy(update=update)


def _is_call(block: Any) -> bool:
    return isinstance(block, dict) and unwrapped(block).get("type") in CALL_BLOCKS


def _id_key(copy: Block) -> str:
    return "call_id" if copy.get("type") in _RESPONSES_BLOCKS else "id"


def _args_key(copy: Block) -> str:
    for key in ("args", "arguments", "input"):
        if key in copy:
            return key
    return "args"


def _read(copy: Any) -> Call:
    copy = unwrapped(copy)
    if copy.get("type") == COMPUTER_CALL:
        actions = {key: copy[key] for key in ("action", "actions") if copy.get(key)}
        return Call(str(copy.get("call_id") or ""), COMPUTER_CALL, actions)
    body = copy.get("function", copy)
    args = body.get(_args_key(body)) or {}
    if isinstance(args, str):
        try:
            decoded = json.loads(args)
        except ValueError:
            decoded = None
        args = decoded if isinstance(decoded, dict) else args
    elif not isinstance(args, dict):
        args = as_json(args)
    if not isinstance(name := body.get("name") or "", str):
        raise ValueError(f"a call's name must be a string, not {name!r:.80}")
    return Call(str(copy.get(_id_key(copy)) or ""), name, args)


def _write(copy: Block, old: Call, new: Call) -> Block:
    if (inner := unwrapped(copy)) is not copy:
        return {**copy, "value": _write(inner, old, new)}
    written = {**copy, _id_key(copy): new.id}
    if new.args == old.args or is_computer_call(copy):  # whose actions have a fixed form
        return written
    body = dict(written.get("function", written))
    body.pop("partial_json", None)  # a streamed block's fourth copy
    args: Any = new.args
    if not isinstance(args, str) and isinstance(body.get(_args_key(body)), str):
        # A custom tool's one free-text input is parsed into a dict with a single value.
        args = next(iter(args.values())) if copy.get("type") == "custom_tool_call" else as_json(args)
    body[_args_key(body)] = args
    return {**written, "function": body} if "function" in written else body
