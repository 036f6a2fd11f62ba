"""Checks on options, which name the argument at fault."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable
from typing import TypeVar

T = TypeVar("T")


def whole_number(name: str, value: int, *, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, int):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if value < least:
        raise ValueError(f"{name} must be at least {least}, not {value}")
    return value


def optional_whole_number(name: str, value: int | None) -> int | None:
    return None if value is None else whole_number(name, value)


def number(name: str, value: float, *, most: float = math.inf) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if not 0 <= value <= most or value == math.inf:
        bounds = "finite, and 0 or more" if most == math.inf else f"between 0 and {most}"
        raise ValueError(f"{name} must be {bounds}, not {value}")
    return value


def positive(name: str, value: float, *, most: float = math.inf) -> float:
    if not number(name, value, most=most):
        raise ValueError(f"{name} must be more than 0")
    return value


def fraction(name: str, value: float) -> float:
    return number(name, value, most=1)


def one_of(name: str, value: T, choices: Collection[T]) -> T:
    if value not in tuple(choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def strings(name: str, values: Iterable[str], *, least: int = 0) -> tuple[str, ...]:
    items = tuple(values) if isinstance(values, Iterable) and not isinstance(values, str) else None
    if items is None or not all(isinstance(item, str) and item for item in items):
        raise TypeError(f"{name} must be a list of non-empty strings, not {values!r}")
    if len(items) < least:
        raise ValueError(f"{name} must hold at least {least}, not {len(items)}")
    return items
