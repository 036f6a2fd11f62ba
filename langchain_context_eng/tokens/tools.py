"""Tool definitions in one format, converted and counted once."""

from __future__ import annotations

import copy
import hashlib
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from langchain_core.utils.function_calling import convert_to_openai_tool

from ..derived import Shelf, empty_shelf
from ..memo import MEGABYTE, Memo
from ..messages.content import as_bytes, as_json
from .counter import TokenCounter

Schema = dict[str, Any]


@dataclass(frozen=True, eq=False)
class ToolSet:
    schemas: tuple[Schema, ...]
    """OpenAI function schemas, and providers' built-in tools as they were given."""
    names: tuple[str, ...]
    tokens: int
    key: str
    """Equal for two sets that put the same bytes in a request."""
    shelf: Shelf = field(default_factory=empty_shelf, repr=False)
    """What scanners have worked out about these tools."""


# Keyed on identity. Each value holds its objects, so their ids cannot be reused while it lives.
_sets: Memo[Hashable, tuple[list[Any], list[Any], ToolSet]] = Memo(16 * MEGABYTE)
_schemas: Memo[int, tuple[Any, Schema]] = Memo(2 * MEGABYTE)


def read_tools(tools: Iterable[Any] | None, counter: TokenCounter) -> ToolSet:
    """Takes `BaseTool`s, functions, and OpenAI, Anthropic or MCP schemas."""
    if isinstance(tools, str | Mapping) or not isinstance(tools, Iterable | None) or hasattr(tools, "invoke"):
        raise TypeError(f"tools must be a list of tools, not {type(tools).__name__}")
    given = list(tools or ())
    key = (counter, *map(id, given))
    if (known := _sets.get(key)) and known[1] == given:
        return known[2]
    # Plain schemas can be edited in place, so a copy is kept to compare them with.
    snapshot = [copy.deepcopy(tool) if isinstance(tool, dict) else tool for tool in given]
    schemas = tuple(_schema_of(tool, index) for index, tool in enumerate(snapshot))
    names = tuple(str(s.get("function", s).get("name") or s.get("type")) for s in schemas)
    digest = hashlib.sha256(as_bytes(as_json(schemas))).hexdigest()[:16]
    toolset = ToolSet(schemas, names, counter.tools(schemas) if schemas else 0, digest)
    _sets.put(key, (given, snapshot, toolset), 20 * toolset.tokens)
    return toolset


def _schema_of(tool: Any, index: int) -> Schema:
    if isinstance(tool, dict):
        if "type" in tool and tool["type"] not in ("function", "custom", "object"):
            return tool  # built into the provider
        body = tool.get("function", tool)
        if isinstance(body, dict) and isinstance(body.get("name"), str):
            parameters = body.get("parameters") or body.get("input_schema") or body.get("inputSchema") or {}
            function = {"name": body["name"], "description": body.get("description") or ""}
            return {"type": "function", "function": {**function, "parameters": parameters}}
    if known := _schemas.get(id(tool)):
        return known[1]
    try:
        schema = convert_to_openai_tool(tool)
    except Exception as error:  # what comes out depends on what went in
        raise ValueError(f"tools[{index}] is not a tool or a tool schema: {tool!r:.80}") from error
    _schemas.put(id(tool), (tool, schema))
    return schema
