"""A span's attributes under their dotted names, however the exporter laid them out."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..source import Item

_DATA = ("value", "arguments", "content", "json_schema", "parameters")
"""Attributes with these endings hold the user's own JSON, whose keys are no part of a name."""


def attributes_of(span: Item) -> Item:
    """The conventions let a span's events carry its messages, so theirs count too."""
    columns = {  # of Phoenix's data frames
        key.removeprefix("attributes."): value
        for key, value in (span.value.items() if isinstance(span.value, dict) else ())
        if key.startswith("attributes.") and value is not None
    }
    for holder in (*span.get("events").each("the events"), span):
        held = holder.get("attributes")
        columns.update(_dotted(held.value if isinstance(held.value, dict) else _pairs(held)))
    return Item(span.get("attributes").place, columns)


def listed(attributes: Item, name: str) -> list[Item]:
    """The list whose members are spelled `name.0.key`, `name.1.key` and so on. A gap gives an empty one."""
    if isinstance((whole := attributes.get(name)).value, list):
        return [each._replace(value=dict(_dotted(each.value))) for each in whole.each(name)]
    members: dict[int, dict[str, Any]] = {}
    for key, value in attributes.value.items():
        index, _, rest = key.removeprefix(f"{name}.").partition(".")
        if key.startswith(f"{name}.") and index.isdecimal():
            members.setdefault(int(index), {})[rest] = value
    return [Item(f"{whole.place}.{index}", members.get(index, {})) for index in range(len(members))]


def _dotted(fields: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in fields.items() if isinstance(fields, dict) else ():
        if isinstance(value, dict) and not key.endswith(_DATA):
            yield from _dotted(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _pairs(pairs: Item) -> dict[str, Any]:
    return {str(pair.get("key").value): _unboxed(pair.get("value")) for pair in pairs.each("the attributes")}


def _unboxed(boxed: Item) -> Any:
    """OTLP wraps each value in an object that names its type."""
    if boxed.has("arrayValue"):
        return list(map(_unboxed, boxed.get("arrayValue").get("values").each("an array")))
    if boxed.has("kvlistValue"):
        return _pairs(boxed.get("kvlistValue").get("values"))
    return next(iter(boxed.value.values()), None) if isinstance(boxed.value, dict) else boxed.value
