"""The history as it was given: read once, never changed."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage

from ..messages.inputs import split_results
from ..tokens.counter import TokenCounter
from .entry import Entry, read_entry
from .steps import Fault, Step, StepBuilder

_HANDLE_DIGITS = 9  # tokenizers take digits three at a time, so these cost less than hex
HANDLE = re.compile(rf"\bh(?:\d{{{_HANDLE_DIGITS}}}){{1,2}}(?!\d)")
_BYTES_PER_TOKEN, _BYTES_PER_MESSAGE = 5, 2_500


class Point(NamedTuple):
    """The log as it stood when the model was called, and what the model then said."""

    chain: str
    entries: int
    steps: int
    newest: int
    tokens: int
    reply: Entry


class Log:
    """Extending a log gives a new one that shares its entries."""

    def __init__(self, counter: TokenCounter) -> None:
        self.counter = counter
        self.messages: Sequence[BaseMessage] = ()
        """What the caller gave, the leading system messages included."""
        self.system: list[Entry] = []
        """The leading system messages."""
        self.entries: list[Entry] = []
        """The rest, unrepaired."""
        self.steps: list[Step] = []
        self.newest = 0
        """The first step that the model has not seen: its latest reply, which the newest results follow."""
        self.points: list[Point] = []
        self.by_address: dict[str, Entry] = {}
        self.chain = ""
        """A digest of all the entries, in order."""
        self.tokens = 0
        self.signed = False
        self.memory: dict[Any, Any] = {}
        """Results that a longer log may build on. Their users check that they still hold."""
        self._builder = StepBuilder(counter)
        self._repeats: dict[str, int] = {}
        self._slots: dict[str, str] = {}

    @property
    def weight(self) -> int:
        """About how many bytes of memory it holds on to."""
        return _BYTES_PER_TOKEN * self.tokens + _BYTES_PER_MESSAGE * (len(self.messages) + 4)

    @property
    def spoken(self) -> Sequence[int]:
        """The steps that are user turns or system messages."""
        return self._builder.spoken

    @property
    def turn(self) -> int:
        return self.steps[-1].turn if self.steps else 0

    def faults_after(self, reported: int) -> list[Fault]:
        """Among the messages after the first `reported`, or all of them if the history was cut short."""
        start = reported if reported <= len(self.messages) else 0
        faults = [fault for fault in self._builder.faults.values() if fault.position >= start]
        return sorted(faults, key=lambda fault: fault.position)

    def is_pinned(self, entry: Entry) -> bool:
        slot = entry.tags.get("pinned")
        return slot is True or (slot is not None and self._slots.get(slot) == entry.address)

    def has_passed(self, chain: str | None) -> bool:
        """Whether this log grew from one with that digest."""
        return any(point.chain == chain for point in reversed(self.points)) or any(
            step.chain == chain for step in reversed(self.steps)
        )

    def extended(self, entries: Iterable[Entry], *, in_place: bool = False) -> Log:
        """`in_place` lets the new log take over this one's lists, which then go on growing."""
        log = self._twin()
        if not in_place:
            log.entries, log.points = self.entries.copy(), self.points.copy()
            log.by_address, log.memory = self.by_address.copy(), self.memory.copy()
            log._repeats, log._slots = self._repeats.copy(), self._slots.copy()
            log._builder = self._builder.copy()
        for entry in entries:
            log._add(entry)
        log.steps, log.newest = log._builder.steps, log._builder.newest
        return log

    def past(self, start: int) -> Iterator[Log]:
        """The log at each of its points from `start` on. Each is valid only until the next is taken."""
        steps: list[Step] = []
        for number in range(start, len(self.points)):
            point, log = self.points[number], self._twin()
            steps += self.steps[len(steps) : point.steps]
            log.chain, log.tokens, log.newest = point.chain, point.tokens, point.newest
            log.steps, log.points = steps, self.points[max(0, number - 1) : number]
            yield log

    def _twin(self) -> Log:
        twin = object.__new__(Log)
        twin.__dict__.update(self.__dict__)
        return twin

    def _add(self, entry: Entry) -> None:
        if entry.role == "assistant" and not (self.entries and self.entries[-1].role == "assistant"):
            steps, newest = len(self._builder.steps), self._builder.newest
            self.points.append(Point(self.chain, len(self.entries), steps, newest, self.tokens, entry))
        self._name(entry)
        if isinstance(slot := entry.tags.get("pinned"), str):
            self._slots[slot] = entry.address
        self.entries.append(entry)
        self._builder.add(entry, self.chain)
        self.chain = hashlib.blake2b(
            f"{self.chain}{entry.identity}{bool(slot)}".encode(), digest_size=16
        ).hexdigest()
        self.tokens += entry.tokens
        self.signed |= entry.signed

    def _name(self, entry: Entry) -> None:
        digits = f"{int(entry.identity, 16):039}"
        entry.handle = entry.address = f"h{digits[-_HANDLE_DIGITS:]}"
        namesake = self.by_address.get(entry.handle)
        if namesake and namesake.identity != entry.identity:
            entry.handle = entry.address = f"h{digits[-2 * _HANDLE_DIGITS :]}"
        if entry.handle in self.by_address:
            self._repeats[entry.handle] = self._repeats.get(entry.handle, 1) + 1
            entry.address = f"{entry.handle}.{self._repeats[entry.handle]}"
        self.by_address[entry.address] = entry


def read_entries(
    messages: Sequence[BaseMessage],
    positions: range,
    counter: TokenCounter,
    known: Mapping[str, Entry],
) -> Iterator[Entry]:
    for index in positions:
        try:
            entries = [read_entry(message, counter, known) for message in split_results(messages[index])]
        except RecursionError:
            raise ValueError(f"messages[{index}] is nested too deeply to be sent") from None
        except (TypeError, AttributeError, ValueError) as error:
            raise ValueError(f"messages[{index}] cannot be read: {error!s:.200}") from error
        for entry in entries:
            entry.index, entry.untouched = index, entry.message is messages[index]
            yield entry
