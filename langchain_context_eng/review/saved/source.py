"""From a path or a stream to JSON values, within limits."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path
from typing import IO, Any, NamedTuple

from .errors import LoadError, located

Source = str | os.PathLike[str] | IO[bytes]

MAX_BYTES = 256 * 2**20
MAX_DEPTH = 100
_VALUE_START = re.compile(r"[^\s\ufeff]")  # files joined with `cat` keep their byte-order marks


class Entry(NamedTuple):
    """A JSON value and where it stands in the file."""

    place: str
    value: Any


def name_of(source: Source) -> str:
    if isinstance(source, str | os.PathLike):
        return os.fspath(source)
    if not hasattr(source, "read"):
        raise TypeError(f"source must be a path or a binary file object, not {type(source).__name__}")
    name = getattr(source, "name", None)
    return name if isinstance(name, str) else "<stream>"


def read_entries(source: Source) -> list[Entry]:
    """Each top-level value: one for JSON, many for JSON Lines."""
    text = _read_text(source)
    decoder = json.JSONDecoder()
    entries = []
    line, counted, end = 1, 0, 0
    while found := _VALUE_START.search(text, end):
        line += text.count("\n", counted, found.start())
        counted = found.start()
        with located(f"line {line}"):
            try:
                value, end = decoder.raw_decode(text, counted)
            except json.JSONDecodeError as error:
                spot = f"line {error.lineno}, " if error.lineno != line else ""
                cause = error.msg.removesuffix(" at")
                raise LoadError(f"not valid JSON: {cause} at {spot}column {error.colno}") from None
            check_depth(value)
        entries.append(Entry(f"line {line}", value))
    if not entries:
        raise LoadError("the file is empty")
    return entries


def check_depth(value: Any) -> None:
    """Refuses what would overflow the stack of any code that walks it later."""
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        nested = [v.values() if isinstance(v, dict) else v for v in level if isinstance(v, dict | list)]
        if not nested:
            return
        level = [item for items in nested for item in items]
    raise LoadError(f"nested too deeply: the limit is {MAX_DEPTH} levels")


def _read_text(source: Source) -> str:
    if isinstance(source, str | os.PathLike):
        _check_size(Path(source).stat().st_size)
        with open(source, "rb") as file:
            return _read_text(file)
    data = source.read(MAX_BYTES + 1)
    if isinstance(data, str):
        raise TypeError("source must be opened in binary mode, like open(path, 'rb') or sys.stdin.buffer")
    _check_size(len(data))
    try:
        return data.decode(json.detect_encoding(data), "surrogatepass")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise LoadError(f"line {line}: not valid {error.encoding} text; save the file as UTF-8") from None


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise LoadError(f"larger than the limit of {MAX_BYTES // 2**20} MiB")
