"""Turns of Gemini, Bedrock Converse, OpenTelemetry, the Vercel AI SDK and ShareGPT, respelled as plain ones.

Their makers' converters are private or in other languages. A turn can hold both calls and results.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ...messages.content import Block, as_json
from .errors import LoadError, expect, quoted
from .source import Item

SavedTurn = dict[str, Any]

UNNAMED = "\0unnamed"
"""The id of a call or result in a format that pairs them by order."""
_SHAREGPT_ROLES = {"gpt": "assistant", "function_call": "assistant", "observation": "tool"}
_UI_ONLY = ("source", "data-", "tool-approval-")


@dataclass
class _Call:
    id: Any
    name: Any
    args: Any


@dataclass
class _Result:
    id: Any
    content: Any
    name: Any = None
    failed: bool = False


class _NewStep:
    """The model was called again, inside one of the Vercel AI SDK's messages."""


_Piece = Block | str | _Call | _Result | _NewStep


def respell(turn: SavedTurn) -> list[SavedTurn]:
    if "from" in turn and "value" in turn:
        return _from_sharegpt(turn)
    if turn.get("parts") is not None:
        parts = expect(turn["parts"], list, "'parts'")
        turn = {"role": "user", **turn}  # Gemini's default
    elif turn.get("toolInvocations"):
        made = expect(turn["toolInvocations"], list, "'toolInvocations'")
        parts = [*({"toolInvocation": call} for call in made), *filter(None, [turn.get("content")])]
    elif isinstance(turn.get("content"), list) and not turn.keys() & {"tool_call_id", "toolCallId"}:
        parts = turn["content"]
    else:
        return [turn]
    pieces = [piece for part in parts for piece in _pieces(part)]
    if parts is turn.get("content") and pieces == parts:
        return [turn]
    fields = {key: value for key, value in turn.items() if key not in ("parts", "toolInvocations", "id")}
    return list(_regroup(fields, pieces))


def _regroup(fields: SavedTurn, pieces: list[_Piece]) -> Iterator[SavedTurn]:
    steps: list[list[_Piece]] = [[]]
    for piece in pieces:
        follows_result = steps[-1] and isinstance(steps[-1][-1], _Result)
        if isinstance(piece, _NewStep) or (follows_result and isinstance(piece, dict | str)):
            steps.append([])
        if not isinstance(piece, _NewStep):
            steps[-1].append(piece)
    for step in list(filter(None, steps)) or [[]]:
        content = [piece for piece in step if isinstance(piece, dict | str)]
        calls = [{**vars(piece), "id": piece.id or UNNAMED} for piece in step if isinstance(piece, _Call)]
        if content or calls or not step:
            yield {**fields, "content": content or "", **({"tool_calls": calls} if calls else {})}
        for result in (piece for piece in step if isinstance(piece, _Result)):
            outcome = {"content": result.content, "name": result.name, "is_error": result.failed}
            yield {"role": "tool", "tool_call_id": result.id or UNNAMED, **outcome}


def _pieces(part: Any) -> list[_Piece]:
    if not isinstance(part, dict):
        return [part if isinstance(part, str) else as_json(part)]
    return _typed_pieces(part) if "type" in part and "toolInvocation" not in part else _keyed_pieces(part)


def _keyed_pieces(part: Block) -> list[_Piece]:
    """Gemini and Bedrock name a part by its key. Google's Python SDK writes the unused keys too, as null."""
    part = {key: value for key, value in part.items() if value is not None}
    match part:
        case {"text": text, "thought": True} | {"reasoningContent": {"reasoningText": {"text": text}}}:
            return [{"type": "reasoning", "reasoning": text}]
        case {"text": text} | {"guardContent": {"text": {"text": text}}}:
            return [{"type": "text", "text": text}]
        case {"json": data}:
            return [{"type": "text", "text": as_json(data)}]
        case {"functionCall": dict(call)} | {"function_call": dict(call)}:
            return [_Call(call.get("id"), call.get("name"), call.get("args"))]
        case {"functionResponse": dict(result)} | {"function_response": dict(result)}:
            return [_Result(result.get("id"), _data(result.get("response")), result.get("name"))]
        case {"inlineData": dict(file)} | {"inline_data": dict(file)}:
            return [_media(file.get("mimeType") or file.get("mime_type"), base64=file.get("data"))]
        case {"fileData": dict(file)} | {"file_data": dict(file)}:
            url = file.get("fileUri") or file.get("file_uri")
            return [_media(file.get("mimeType") or file.get("mime_type"), url=url)]
        case {"toolUse": {"toolUseId": call_id} as call}:
            return [_Call(call_id, call.get("name"), call.get("input"))]
        case {"toolResult": {"toolUseId": call_id, "content": list(content)} as result}:
            return [_Result(call_id, _blocks(content), failed=result.get("status") == "error")]
        case {"image": {"format": kind, "source": {"bytes": data}}}:
            return [_media(f"image/{kind}", base64=data)]
        case {"cachePoint": _} | {"reasoningContent": {"redactedContent": _}}:
            return []
        case {"toolInvocation": {"toolCallId": call_id, "toolName": name} as call}:
            results = [_Result(call_id, _data(call["result"]), name)] if "result" in call else []
            return [_Call(call_id, name, call.get("args")), *results]
    return [part]


def _typed_pieces(part: Block) -> list[_Piece]:
    """OpenTelemetry's parts, then the Vercel AI SDK's."""
    match part:
        case {"type": "text", "content": text} if "text" not in part:
            return [{"type": "text", "text": _data(text)}]
        case {"type": "reasoning" | "thinking", "content": str(text)} | {"type": "reasoning", "text": text}:
            return [{"type": "reasoning", "reasoning": text}]
        case {"type": "tool_call", "name": name} if "args" not in part:
            return [_Call(part.get("id"), name, part.get("arguments"))]
        case {"type": "tool_call_response"}:
            return [_Result(part.get("id"), part.get("response", part.get("result")), part.get("name"))]
        case {"type": "blob", "content": data}:
            return [_media(part.get("mime_type") or part.get("modality"), base64=data)]
        case {"type": "uri", "uri": url}:
            return [_media(part.get("mime_type") or part.get("modality"), url=url)]
        case {"type": "tool-call", "toolCallId": call_id, "toolName": name}:
            return [_Call(call_id, name, part.get("input", part.get("args")))]
        case {"type": "tool-result", "toolCallId": call_id, "output": {"type": str(kind)} as output}:
            value = output.get("value", output.get("reason"))
            content = _blocks(value) if kind == "content" and isinstance(value, list) else _data(value)
            return [_Result(call_id, content, part.get("toolName"), kind.startswith("error"))]
        case {"type": "tool-result", "toolCallId": call_id, "result": result}:
            return [_Result(call_id, _data(result), part.get("toolName"), bool(part.get("isError")))]
        case {"type": str(kind), "toolCallId": call_id, "state": str(state)}:
            name = part.get("toolName") or kind.removeprefix("tool-")
            content = _data(part.get("output", part.get("errorText")))
            result = _Result(call_id, content, name, failed=state != "output-available")
            return [
                _Call(call_id, name, part.get("input")),
                *([result] if state.startswith("output") else []),
            ]
        case {"type": "step-start"}:
            return [_NewStep()]
        case {"type": "file" | "media" | "image-data", "mediaType": mime_type}:
            return [_media(mime_type, url=part.get("url"), base64=part.get("data"))]
        case {"type": str(kind)} if kind.startswith(_UI_ONLY):
            return []
    return [part]


def _blocks(parts: list[Any]) -> list[Any]:
    return [piece for part in parts for piece in _pieces(part) if isinstance(piece, dict | str)]


def _data(value: Any) -> str:
    return "" if value is None else value if isinstance(value, str) else as_json(value)


def _media(mime_type: Any, **source: Any) -> Block:
    family = str(mime_type).partition("/")[0]
    kind = family if family in ("image", "audio", "video") else "file"
    return {
        "type": kind,
        **{key: value for key, value in {**source, "mime_type": mime_type}.items() if value},
    }


def _from_sharegpt(turn: SavedTurn) -> list[SavedTurn]:
    speaker, text = str(turn["from"]), turn["value"]
    fields = {"role": _SHAREGPT_ROLES.get(speaker, speaker)}
    if speaker == "observation":
        return list(_regroup(fields, [_Result(None, text)]))
    if speaker != "function_call":
        return [{**fields, "content": text}]
    made = Item("", text).decoded().value
    calls: list[_Piece] = []
    for call in made if isinstance(made, list) else [made]:
        if not isinstance(call, dict):
            raise LoadError(f"a function_call must hold JSON with 'name' and 'arguments', not {quoted(call)}")
        calls.append(_Call(None, call.get("name"), call.get("arguments")))
    return list(_regroup(fields, calls))
