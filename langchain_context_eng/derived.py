"""What has been worked out about an object, kept with it. All of it is safe to lose."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Generic, NewType, Protocol, TypeVar, cast

Shelf = NewType("Shelf", dict[object, object])
"""Only a `Slot` reads or writes one."""

T = TypeVar("T")


class Holder(Protocol):
    @property
    def shelf(self) -> Shelf: ...


H = TypeVar("H", bound=Holder)


def empty_shelf() -> Shelf:
    return Shelf({})


class Slot(Generic[T]):
    """A place for one type of value on any shelf. Whoever makes the slot owns what is in it."""

    def get(self, holder: Holder) -> T | None:
        return cast("T | None", holder.shelf.get(self))

    def put(self, holder: Holder, value: T) -> T:
        holder.shelf[self] = value
        return value


def derived(work: Callable[[H], T]) -> Callable[[H], T]:
    """Makes a function of one object run once for it."""

    @wraps(work)
    def remembered(holder: H) -> T:
        shelf = holder.shelf
        if work not in shelf:
            shelf[work] = work(holder)
        return shelf[work]  # type: ignore[return-value]

    return remembered
