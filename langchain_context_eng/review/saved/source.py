"""From a path or a stream to JSON values, within limits."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path
from typing import IO, Any, NamedTuple

from .errors import LoadError, expect, located

Source = str | os.PathLike[str] | IO[bytes]

MAX_BYTES = 256 * 2**20
MAX_DEPTH = 100
_VALUE_START = re.compile(r"[^\s\ufeff]")  # files joined with `cat` keep their byte-order marks
JSON_START = re.compile(r"""[\s\ufeff\[]*(\{\s*"|\[\s*["\[{])""")
_BINARY_FILES = {
    b"\x1f\x8b": "a gzip file; unpack it",
    b"PK\x03\x04": "a zip file; unpack it",
    b"PAR1": "a Parquet file; save its rows as JSON Lines",
    b"SQLite format": "a database; save `graph.get_state(config).values` with langchain_core.load.dumps",
}


class Item(NamedTuple):
    """A JSON value and where it stands in the file."""

    place: str
    value: Any
    time: float | None = None
    """When it was logged, where the record around it says."""

    def get(self, *keys: str) -> Item:
        """The first of these fields that is set. Its value is None if there is none."""
        fields = self.value if isinstance(self.value, dict) else {}
        key = next((key for key in keys if fields.get(key) is not None), keys[0])
        return Item(f"{self.place}.{key}".removeprefix("."), fields.get(key))

    def each(self, what: str) -> list[Item]:
        """The members of a list, which may be missing."""
        with located(self.place):
            values = expect([] if self.value is None else self.value, list, what)
        return [Item(f"{self.place}[{index}]", value) for index, value in enumerate(values)]

    def has(self, *keys: str) -> bool:
        return isinstance(self.value, dict) and all(key in self.value for key in keys)

    def decoded(self) -> Item:
        """Tracers keep JSON inside strings, at times twice over. Other text stays as it is."""
        if not isinstance(self.value, str) or not self.value.lstrip().startswith(("{", "[", '"')):
            return self
        with located(self.place):
            try:
                value = json.loads(self.value)
            except json.JSONDecodeError:
                if JSON_START.match(self.value):
                    raise LoadError("holds JSON that is broken or cut short, as by a limit on size") from None
                return self
            check_depth(value)
        return self._replace(value=value).decoded()


def name_of(source: Source) -> str:
    if isinstance(source, str | os.PathLike):
        return os.fspath(source)
    if not hasattr(source, "read"):
        raise TypeError(f"source must be a path or a binary file object, not {type(source).__name__}")
    name = getattr(source, "name", None)
    return name if isinstance(name, str) else "<stream>"


def read_items(text: str) -> list[Item]:
    """Each top-level value: one for JSON, many for JSON Lines."""
    decoder = json.JSONDecoder()
    items = []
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
        items.append(Item(f"line {line}", value))
    if not items:
        raise LoadError("the file is empty")
    return items


def check_depth(value: Any) -> None:
    """Refuses what would overflow the stack of any code that walks it later."""
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        nested = [v.values() if isinstance(v, dict) else v for v in level if isinstance(v, dict | list)]
        if not nested:
            return
        level = [item for items in nested for item in items]
    raise LoadError(f"nested too deeply: the limit is {MAX_DEPTH} levels")


def read_text(source: Source) -> str:
    if isinstance(source, str | os.PathLike):
        _check_size(Path(source).stat().st_size)
        with open(source, "rb") as file:
            return read_text(file)
    data = source.read(MAX_BYTES + 1)
    if isinstance(data, str):
        raise TypeError("source must be opened in binary mode, like open(path, 'rb') or sys.stdin.buffer")
    _check_size(len(data))
    for signature, kind in _BINARY_FILES.items():
        if data.startswith(signature):
            raise LoadError(f"not JSON, but {kind}")
    try:
        return data.decode(json.detect_encoding(data), "surrogatepass")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise LoadError(f"line {line}: not valid {error.encoding} text; save the file as UTF-8") from None


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise LoadError(f"larger than the limit of {MAX_BYTES // 2**20} MiB")
