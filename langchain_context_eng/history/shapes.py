"""What a large text is made of, where it is JSON or a table."""

from __future__ import annotations

import csv
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from io import StringIO
from itertools import chain, islice
from operator import itemgetter
from typing import Any

from ..messages.content import as_json
from .quoting import brief

_SAMPLE = 200
"""Records from which fields and their types are read. Counts are always of every record."""
_MOST_FIELDS, _MOST_VALUES, _DEEPEST = 40, 8, 4
_LONGEST_NAME = 40
_RECORDS_PER_VALUE = 3  # with fewer, counts of a field's values would only repeat the records
_TYPES = {str: "string", int: "number", float: "number", bool: "boolean", list: "array", dict: "object"}
_COLUMN_NAME = re.compile(r"(?:[^\W\d][^\n{}:]{0,60}|#.{0,20})?")
_RULE = re.compile(r"[-+|: ]+\n")  # under the header of a Markdown or SQL table


def shape_of(text: str) -> list[str]:
    """Lines that describe it, the most telling first. None for prose, code or a log."""
    with suppress(ValueError, RecursionError, csv.Error):
        return _json(text) if re.match(r"\s*[\[{]", text) else _table(text)
    return []


def _json(text: str) -> list[str]:
    try:
        kind, value = "JSON", json.loads(text)
    except ValueError:
        kind, value = "JSON Lines", json.loads(f"[{','.join(filter(str.strip, text.split(chr(10))))}]")
    # Breadth first, so that where room runs out it is the deepest that go.
    lines: list[str] = []
    level = [(kind, [value])]
    for depth in range(_DEEPEST):
        lines += (f"{path}: {_described(values)}" for path, values in level)
        inner = (part for path, values in level for part in _parts(path if depth else "", values))
        level = list(islice(inner, _MOST_FIELDS))
    return lines


def _parts(path: str, values: list[Any]) -> Iterator[tuple[str, list[Any]]]:
    """Every value at each path one step further in."""
    if items := list(chain.from_iterable(value for value in values if type(value) is list)):
        yield f"{path}[]", items
    objects = [value for value in values if type(value) is dict]
    names = dict.fromkeys(name for each in _spread(objects) for name in islice(each, _MOST_FIELDS + 1))
    if len(objects) == 1 and len(names) > _MOST_FIELDS:  # records by their ids
        yield f"{path}.*", list(objects[0].values())
        return
    for name in islice(names, _MOST_FIELDS):
        yield f"{path}.{brief(name, _LONGEST_NAME)}", [each[name] for each in objects if name in each]


def _described(values: list[Any]) -> str:
    kinds = Counter(map(type, values))
    if len(values) == 1:
        (value,) = values
        if isinstance(value, list | dict):
            return f"{_TYPES[type(value)]} of {len(value):,} {'items' if type(value) is list else 'keys'}"
        return as_json(brief(value, 2 * _LONGEST_NAME) if type(value) is str else value)
    if not kinds.keys() & {list, dict} and _is_category(_spread(values)):
        counts = Counter(zip(map(type, values), values, strict=True))  # or 1 and true would be one value
        if listed := _listed(Counter({as_json(value): n for (_, value), n in counts.items()})):
            return listed
    named: Counter[str] = Counter()
    for kind, count in kinds.items():
        named[_TYPES.get(kind, "null")] += count
    return ", ".join(f"{name} ×{count:,}" for name, count in named.most_common())


def _table(text: str) -> list[str]:
    for delimiter in "\t|,;":
        header, *sample = list(islice(_rows(text[: 500 * _SAMPLE], delimiter), _SAMPLE)) or [[]]
        names = [name.strip() for name in header]
        regular = sum(len(row) == len(header) for row in sample)
        if sum(map(bool, names)) < 2 or not all(map(_COLUMN_NAME.fullmatch, names)):
            continue
        if regular < max(_RECORDS_PER_VALUE, 0.9 * len(sample)):
            continue
        sample = [row for row in sample if len(row) == len(header)]
        counted = [n for n, name in enumerate(names) if name and _is_category([row[n] for row in sample])]
        rows = (row for row in islice(_rows(text, delimiter), 1, None) if len(row) == len(header))
        pick = itemgetter(*counted, *counted[:1]) if counted else len  # two at least, so that it gives tuples
        together: Counter[Any] = Counter(map(pick, rows))
        columns = ", ".join(brief(name, _LONGEST_NAME) for name in filter(None, names))
        lines = [f"Table of {together.total():,} rows. Columns: {columns}"]
        for place, column in enumerate(counted):
            counts: Counter[str] = Counter()
            for values, count in together.items():
                counts[values[place].strip() or "(empty)"] += count
            if listed := _listed(counts):
                lines.append(f"{brief(names[column], _LONGEST_NAME)}: {listed}")
        return lines
    return []


def _rows(text: str, delimiter: str) -> Iterator[list[str]]:
    lines: Iterable[str] = StringIO(text)
    if delimiter == "|":
        lines = (line for line in lines if not _RULE.fullmatch(line))
    return csv.reader(lines, delimiter=delimiter, quotechar='"' if delimiter in ",;" else None)


def _spread(values: Sequence[Any]) -> Sequence[Any]:
    return values[:: len(values) // _SAMPLE + 1]


def _is_category(sample: Sequence[Any]) -> bool:
    return len(set(sample)) <= min(_MOST_VALUES, len(sample) // _RECORDS_PER_VALUE)


def _listed(counts: Counter[str]) -> str:
    """Empty where there are too many values for a list of them to say much."""
    if len(counts) > 2 * _MOST_VALUES:
        return ""
    return ", ".join(f"{brief(value, _LONGEST_NAME)} ×{count:,}" for value, count in counts.most_common())
