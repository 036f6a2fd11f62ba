"""One saved turn, in any dialect, as LangChain messages. What is broken in it stays broken."""

from __future__ import annotations

import re
from itertools import groupby
from typing import Any

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    FunctionMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
)

from ...messages.calls import calls_of
from ...messages.content import CALL_BLOCKS, Block
from .blocks import CALL_LIKE, as_blocks, read_content, read_result
from .dialects import SavedTurn, respell
from .errors import LoadError, expect, quoted
from .source import check_depth
from .usage import read_usage

_ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human", "custom", "hookmessage"), "user"),
    **dict.fromkeys(("assistant", "ai", "model"), "assistant"),
    **dict.fromkeys(("tool", "toolresult"), "tool"),
    "function": "function",
}
_BLANK = AIMessage("")  # a copy skips validation, and is far quicker than `model_construct`
_CALL_FIELDS = ("tool_calls", "function_call")
_PRINTED = re.compile(r"(\w+Message(Chunk)?\()?content=['\"\[]")


def read_turn(value: Any) -> list[BaseMessage]:
    if isinstance(value, BaseMessage):  # from a live thread
        return [value]
    return [message for turn in respell(_unwrap(value)) for message in _read_plain(turn)]


def _read_plain(turn: SavedTurn) -> list[BaseMessage]:
    said = turn.get("role") or turn.get("type")
    if said is None:
        raise LoadError(f"not a message: no 'role' among the keys {quoted(list(turn))}")
    # Class names (`AIMessageChunk`) spell the role too.
    spelling = str(said).lower()
    role = _ROLES.get(spelling) or _ROLES.get(spelling.removesuffix("chunk").removesuffix("message"))
    if role is None:
        raise LoadError(f"unknown role {quoted(said)}: expected system, user, assistant or tool")
    if not turn.keys() & {"content", "refusal", *_CALL_FIELDS} and (
        role != "assistant" or turn.keys() & {"text", "message", "value", "contents", "blocks"}
    ):
        raise LoadError(f"no 'content' among the keys {quoted(list(turn))}")
    for key, value in turn.items():
        if value and CALL_LIKE.fullmatch(key) and key not in _CALL_FIELDS:
            raise LoadError(f"the field {key!r} is of no known shape; save the messages in OpenAI's format")
    if role == "assistant":
        return [_reply(turn)]
    if role == "tool":
        return [_result(turn)]
    content = read_content(turn.get("content"))
    if role == "user":
        return _user_turn(turn, content)
    if role == "function":
        return [FunctionMessage(content=content, **{"name": "", **_shared_fields(turn)})]
    extra = {"__openai_role__": "developer"} if spelling == "developer" else {}
    return [SystemMessage(content, **_shared_fields(turn, **extra))]


def _unwrap(value: Any) -> SavedTurn:
    """The turn's own fields, out of whichever envelope holds them."""
    match value:
        case str() if _PRINTED.match(value):
            raise LoadError(
                "a message was saved as printed text, as by `default=str`, which loses its role; "
                "save with langchain_core.load.dumps"
            )
        case [str(role), content]:
            return {"role": role, "content": content}
        case {"lc": _, "id": [*_, str(class_name)], "kwargs": dict(fields)}:
            return {**fields, "type": class_name}
        case {"type": str(kind), "data": dict(fields)}:
            return {**fields, "type": kind}
        case {"type": str(kind), "call_id": call_id} if kind.endswith("_output"):
            return {
                "role": "tool",
                "tool_call_id": call_id,
                "content": value.get("output", value.get("tools")),
            }
        case {"role": "bashExecution", "command": command}:  # pi: a command that the user ran
            return {"role": "user", "content": f"$ {command}\n{value.get('output', '')}"}
    return expect(value, dict, "a message")


def _shared_fields(turn: SavedTurn, **extra: Any) -> dict[str, Any]:
    fields = {key: turn[key] for key in ("id", "name", "response_metadata") if turn.get(key) is not None}
    kwargs = expect(turn.get("additional_kwargs") or {}, dict, "'additional_kwargs'")
    return {**fields, "additional_kwargs": {**kwargs, **extra}}


def _user_turn(turn: SavedTurn, content: str | list[Any]) -> list[BaseMessage]:
    """Anthropic puts results in user turns. Their order among the other blocks is kept."""
    fields = _shared_fields(turn)
    if isinstance(content, str) or not any(map(_is_result, content)):
        return [HumanMessage(content, **fields)]
    fields.pop("id", None)  # it would stand on several messages
    messages: list[BaseMessage] = []
    for are_results, group in groupby(content, _is_result):
        blocks = list(group)
        messages += map(_result_block, blocks) if are_results else [HumanMessage(blocks, **fields)]
    return messages


def _is_result(block: Any) -> bool:
    return isinstance(block, dict) and block.get("type") == "tool_result"


def _result_block(block: Block) -> ToolMessage:
    content = read_result(block.get("content"))
    if content and (mark := block.get("cache_control")):
        *earlier, last = as_blocks(content)
        content = [*earlier, *({**part, "cache_control": mark} for part in as_blocks(last))]
    return _result({**block, "content": content})


def _result(turn: SavedTurn) -> ToolMessage:
    call_id = turn.get("tool_call_id") or turn.get("tool_use_id") or turn.get("toolCallId")
    if not call_id and (ids := turn.get("tool_call_ids")):  # SWE-agent
        call_id = expect(ids, list, "'tool_call_ids'")[0]
    failed = turn.get("is_error") or turn.get("isError") or turn.get("status") == "error"
    return ToolMessage(
        read_result(turn.get("content")),
        tool_call_id=_call_id(call_id),
        status="error" if failed else "success",
        artifact=turn.get("artifact"),
        **_shared_fields({"name": turn.get("toolName"), **turn}),
    )


def _call_id(value: Any) -> str:
    return str(value) if isinstance(value, int) else expect(value or "", str, "a call's id")


def _reply(turn: SavedTurn) -> AIMessage:
    extra = {key: turn[key] for key in ("reasoning_content", "function_call", "refusal") if turn.get(key)}
    fields = _shared_fields(turn, **extra)
    if isinstance(model := turn.get("model"), str):
        fields.setdefault("response_metadata", {"model_name": model})
    content = read_content(turn.get("content"))
    raw = expect(fields["additional_kwargs"].get("tool_calls") or [], list, "'tool_calls'")
    listed = [
        call
        for key in ("tool_calls", "invalid_tool_calls")
        for call in expect(turn.get(key) or [], list, repr(key))
    ]
    valid, invalid = _parse_calls(content, listed or raw)
    usage = turn.get("usage_metadata") or read_usage(turn.get("usage"))
    return AIMessage(content, tool_calls=valid, invalid_tool_calls=invalid, usage_metadata=usage, **fields)


def _parse_calls(content: str | list[Any], listed: list[Any]) -> tuple[list[Any], list[Any]]:
    """Calls with readable arguments, and those without."""
    copies = [_flat_call(call) for call in listed]
    blocks = [block for block in as_blocks(content) if isinstance(block, dict)]
    for block in blocks:
        if block.get("type") in CALL_BLOCKS:
            expect(block.get("function", block), dict, "a call's 'function'")
            for key in ("id", "call_id"):
                expect(block.get(key) or "", str, f"a call's {key!r}")
    free_text = [c.get("call_id") for c in (*copies, *blocks) if c.get("type") == "custom_tool_call"]
    unchecked = _BLANK.model_copy(update={"content": blocks, "additional_kwargs": {"tool_calls": copies}})
    valid: list[Any] = []
    invalid: list[Any] = []
    for call_id, name, args in calls_of(unchecked):
        check_depth(args)
        call = {"id": call_id, "name": name}
        if isinstance(args, dict):
            valid.append({**call, "args": args})
        elif call_id in free_text:
            valid.append({**call, "args": {"__arg1": args}})  # as ChatOpenAI parses a custom tool's input
        else:
            invalid.append({**call, "args": args, "error": "the arguments are not a JSON object"})
    return valid, invalid


def _flat_call(value: Any) -> Block:
    call = expect(value, dict, "a tool call")
    call_id = _call_id(call.get("id"))
    if isinstance(custom := call.get("custom"), dict):
        name, text = custom.get("name"), custom.get("input")
        return {"type": "custom_tool_call", "call_id": call_id, "name": name, "input": text}
    function = expect(call.get("function", call), dict, "a call's 'function'")
    if "name" not in function and function.keys() - {"id", "type", "index", "arguments", "args"}:
        raise LoadError(f"a tool call has no 'name' among the keys {quoted(list(function))}")
    return {"id": call_id, "function": {**function}}
