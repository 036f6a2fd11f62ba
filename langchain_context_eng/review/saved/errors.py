"""Errors that name the file and the place in it."""

from __future__ import annotations

import reprlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from pydantic import ValidationError

from ...printing import printable

T = TypeVar("T")
_JSON_NAMES = {dict: "an object", list: "a list", str: "a string", int: "a whole number"}


class LoadError(ValueError):
    """A file cannot be loaded. The message is one line: file, place and cause."""


@contextmanager
def located(place: str) -> Iterator[None]:
    """Puts the place in front of any error that the data inside it causes."""
    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        raise error_at(place, f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    except RecursionError:
        raise error_at(place, "nested too deeply") from None
    except OSError as error:
        raise error_at(place, error.strerror or str(error)) from None
    except ValueError as error:
        raise error_at(place, str(error)) from None


def expect(value: Any, kind: type[T], what: str) -> T:
    if not isinstance(value, kind):
        raise LoadError(f"{what} must be {_JSON_NAMES[kind]}, not {quoted(value)}")
    return value


def quoted(value: Any) -> str:
    return "null" if value is None else reprlib.repr(value)[:80]


def error_at(place: str, cause: str) -> LoadError:
    line = f"{place}: {cause}" if place else cause
    # Names and values from the file must not break the line or steer a terminal.
    return LoadError(printable(line))
