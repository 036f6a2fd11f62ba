"""Tool definitions in one format, converted and counted once.

A tool made for one request may close over a user's data, so nothing here keeps a tool alive.
"""

from __future__ import annotations

import copy
import hashlib
import weakref
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from operator import call
from typing import Any, NamedTuple

from langchain_core.utils.function_calling import convert_to_openai_tool

from ..derived import Shelf, empty_shelf
from ..memo import MEGABYTE, Memo
from ..messages.content import as_bytes, as_json
from .counter import TokenCounter

Schema = dict[str, Any]
Witness = Callable[[], object]
"""Gives something equal to an object for as long as that object lives unchanged. Ids alone get reused."""

_DEFERRED = "defer_loading"
_BYTES_PER_CHARACTER = 8  # of a schema's JSON, once it is dicts and strings
_BYTES_PER_WITNESS = 150


@dataclass(frozen=True, eq=False)
class ToolSet:
    schemas: tuple[Schema, ...]
    """OpenAI function schemas, and providers' built-in tools as they were given."""
    names: tuple[str, ...]
    tokens: int
    """Without the tools marked `defer_loading`, which are not in the prompt."""
    key: str
    """Equal for two sets that put the same bytes in a request."""
    shelf: Shelf = field(default_factory=empty_shelf, repr=False)
    """What scanners have worked out about these tools."""


class _Tool(NamedTuple):
    source: Witness
    schema: Schema
    key: str
    size: int


class _List(NamedTuple):
    tools: list[Witness]
    toolset: weakref.ref[ToolSet]


_lists: Memo[Hashable, _List] = Memo(8 * MEGABYTE)  # by the ids of the tools: the usual call ends here
_tools: Memo[Hashable, _Tool] = Memo(16 * MEGABYTE)
_toolsets: Memo[Hashable, ToolSet] = Memo(16 * MEGABYTE)  # by content


def read_tools(tools: Iterable[Any] | None, counter: TokenCounter) -> ToolSet:
    """Takes `BaseTool`s, functions, and OpenAI, Anthropic or MCP schemas."""
    if isinstance(tools, str | Mapping) or not isinstance(tools, Iterable | None) or hasattr(tools, "invoke"):
        raise TypeError(f"tools must be a list of tools, not {type(tools).__name__}")
    given = list(tools or ())
    ids = (counter, *map(id, given))
    if (known := _lists.get(ids)) and list(map(call, known.tools)) == given and (toolset := known.toolset()):
        return toolset
    read = [_read(tool, index) for index, tool in enumerate(given)]
    toolset = _toolset(read, counter)
    witnesses, size = [], _BYTES_PER_WITNESS * len(given)
    for tool, reading in zip(given, read, strict=True):
        plain = isinstance(tool, dict)
        witnesses.append(reading.source if plain else _witness(tool))
        size += reading.size * plain
    _lists.put(ids, _List(witnesses, weakref.ref(toolset)), size)
    return toolset


def _toolset(tools: list[_Tool], counter: TokenCounter) -> ToolSet:
    key = _hashed("".join([tool.key for tool in tools]))
    if (toolset := _toolsets.get((counter, key))) is None:
        schemas = tuple(tool.schema for tool in tools)
        names = tuple(str(each.get("function", each).get("name") or each.get("type")) for each in schemas)
        shown = [schema for schema in schemas if not schema.get(_DEFERRED)]
        toolset = ToolSet(schemas, names, counter.tools(shown) if shown else 0, key)
        _toolsets.put((counter, key), toolset, sum(tool.size for tool in tools))
    return toolset


def _read(tool: Any, index: int) -> _Tool:
    # Tool search copies its tools on each round, and the copies share their arguments' schema.
    fields = {} if isinstance(tool, dict | type) else getattr(tool, "__dict__", {})
    source = fields.get("args_schema") or tool
    deferred = _is_deferred(tool if isinstance(tool, dict) else fields.get("extras"))
    mark = (
        id(source),
        type(tool).__name__,
        str(fields.get("name")),
        str(fields.get("description")),
        deferred,
    )
    if (known := _tools.get(mark)) and known.source() == source:
        return known
    # A copy, since a plain schema can be edited in place.
    schema = copy.deepcopy(_schema_of(tool, index)) | ({_DEFERRED: True} if deferred else {})
    text = as_json(schema)
    known = _Tool(_witness(source), schema, _hashed(text), _BYTES_PER_CHARACTER * len(text))
    _tools.put(mark, known, known.size * (1 + isinstance(source, dict)))
    return known


def _is_deferred(options: object) -> bool:
    return isinstance(options, dict) and (
        options.get(_DEFERRED) is True or _is_deferred(options.get("function"))
    )


def _witness(value: object) -> Witness:
    if isinstance(value, dict):
        return partial(_itself, copy.deepcopy(value))
    try:
        return weakref.ref(value)
    except TypeError:
        return object  # equal to nothing, so this one is read each time


def _itself(value: object) -> object:
    return value


def _hashed(text: str) -> str:
    return hashlib.sha256(as_bytes(text)).hexdigest()[:16]


def _schema_of(tool: Any, index: int) -> Schema:
    if isinstance(tool, dict):
        if "type" in tool and tool["type"] not in ("function", "custom", "object"):
            return tool  # built into the provider
        body = tool.get("function", tool)
        if isinstance(body, dict) and isinstance(body.get("name"), str):
            parameters = body.get("parameters") or body.get("input_schema") or body.get("inputSchema") or {}
            function = {"name": body["name"], "description": body.get("description") or ""}
            return {"type": "function", "function": {**function, "parameters": parameters}}
    try:
        return convert_to_openai_tool(tool)
    except Exception as error:  # what comes out depends on what went in
        raise ValueError(f"tools[{index}] is not a tool or a tool schema: {tool!r:.80}") from error
