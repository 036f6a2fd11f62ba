"""Saved tool definitions, as OpenAI function schemas."""

from __future__ import annotations

from typing import Any

from pydantic.alias_generators import to_camel

from .errors import LoadError, expect, located, quoted
from .source import Item

_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema", "parametersJsonSchema", "parameters_json_schema")
_GEMINI_BUILT_IN = ("google_search", "google_maps", "code_execution", "url_context", "file_search")


def find_tools(items: list[Item]) -> list[dict[str, Any]]:
    if len(items) > 1:
        return [tool for item in items for tool in _read_group(item)]
    match items[0].value:
        case list(tools):
            return read_tools(Item("", tools))
        case {"tools": tools} | {"result": {"tools": tools}} | {"toolConfig": {"tools": tools}}:
            return read_tools(Item("tools", tools))
        case {"function": _} | {"name": _} | {"toolSpec": _} | {"functionDeclarations": _}:
            return _read_group(items[0])
    raise LoadError("unknown format: expected a list of tools, or an object with 'tools'")


def read_tools(listed: Item) -> list[dict[str, Any]]:
    return [tool for item in listed.decoded().each("the tools") for tool in _read_group(item.decoded())]


def _read_group(item: Item) -> list[dict[str, Any]]:
    """A member of a list of tools. Gemini's can hold many, and Bedrock's none."""
    if item.has("cachePoint"):
        return []
    if item.has("toolSpec"):
        return [_read_tool(item.get("toolSpec"))]
    declared = item.get("functionDeclarations", "function_declarations").each("the functions")
    declared = [each._replace(value=_as_json_schema(each.value)) for each in declared]
    declared += [
        Item(item.place, {"type": name})
        for name in _GEMINI_BUILT_IN
        if item.get(name, to_camel(name)).value is not None
    ]
    return [_read_tool(each) for each in declared or [item]]


def _as_json_schema(value: Any) -> Any:
    """Gemini spells types in capitals, and Google's Python SDK writes every unused field as null."""
    if isinstance(value, list):
        return list(map(_as_json_schema, value))
    if not isinstance(value, dict):
        return value
    return {
        key: field.lower() if key == "type" and isinstance(field, str) else _as_json_schema(field)
        for key, field in value.items()
        if field is not None
    }


def _read_tool(item: Item) -> dict[str, Any]:
    with located(item.place):
        tool = expect(item.value, dict, "a tool")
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
            schema = expect(Item("", body[key]).decoded().value, dict, f"a tool's {key!r}")
            function["parameters"] = schema["json"] if list(schema) == ["json"] else schema  # Bedrock
        if body.get("strict") is not None:
            function["strict"] = body["strict"]
        return {"type": "function", "function": function}
