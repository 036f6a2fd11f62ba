"""Saved tool definitions, as OpenAI function schemas."""

from __future__ import annotations

from typing import Any

from .errors import LoadError, expect, located, quoted
from .source import Entry

_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema")


def find_tools(entries: list[Entry]) -> list[dict[str, Any]]:
    if len(entries) > 1:
        return [_read_tool(entry) for entry in entries]
    match entries[0].value:
        case list(tools):
            return read_tools(Entry("", tools))
        case {"tools": tools} | {"result": {"tools": tools}}:
            return read_tools(Entry("tools", tools))
        case {"function": _} | {"name": _}:
            return [_read_tool(entries[0])]
    raise LoadError("unknown format: expected a list of tools, or an object with 'tools'")


def read_tools(listed: Entry) -> list[dict[str, Any]]:
    with located(listed.place):
        tools = expect(listed.value, list, "the tools")
    return [_read_tool(Entry(f"{listed.place}[{index}]", tool)) for index, tool in enumerate(tools)]


def _read_tool(entry: Entry) -> dict[str, Any]:
    with located(entry.place):
        tool = expect(entry.value, dict, "a tool")
        body = expect(tool.get("function") or tool.get("custom") or tool, dict, "'function'")
        kind = tool.get("type")
        if kind not in (None, "function", "custom") and not body.keys() & {"content", *_SCHEMA_KEYS}:
            # The provider holds the definition of its own tools, such as web search.
            body = {"name": kind, "description": f"The provider's built-in {kind} tool.", **body}
        if "name" not in body or "role" in body or "content" in body:
            raise LoadError(f"not a tool definition: its keys are {quoted(list(body))}")
        function: dict[str, Any] = {"name": expect(body["name"], str, "a tool's 'name'")}
        if body.get("description") is not None:
            function["description"] = expect(body["description"], str, "a tool's 'description'")
        if key := next((key for key in _SCHEMA_KEYS if body.get(key) is not None), None):
            function["parameters"] = expect(body[key], dict, f"a tool's {key!r}")
        if body.get("strict") is not None:
            function["strict"] = body["strict"]
        return {"type": "function", "function": function}
