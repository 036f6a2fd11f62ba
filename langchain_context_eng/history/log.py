"""The history as it was given: read once, never changed."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from langchain_core.messages import BaseMessage

from ..derived import Shelf, empty_shelf
from ..messages.inputs import split_results
from ..tokens.counter import TokenCounter
from .entry import Entry, read_entry
from .handles import HANDLE, HANDLE_DIGITS, handle_of
from .look_ups import looked_up
from .steps import Fault, Step, StepBuilder

_BYTES_PER_LOG = 10_000


class Round(NamedTuple):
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
        self.rounds: list[Round] = []
        self.by_handle: dict[str, Entry] = {}
        self.chain = ""
        """A hash of all the entries as they are shown, in order."""
        self.tokens = 0
        self.signed = False
        self.shelf = empty_shelf()
        """Results that a longer log may build on. Their owners check that they still hold."""
        self.entries_size = self.size = _BYTES_PER_LOG
        """About how many bytes it keeps alive. `size`, which the reader sets, takes in `messages` too."""
        self._builder = StepBuilder(counter)
        self._repeats: dict[str, int] = {}
        self._slots: dict[str, str] = {}

    @property
    def spoken(self) -> Sequence[int]:
        """The steps that are user turns or system messages."""
        return self._builder.spoken

    @property
    def depends_on_provider(self) -> bool:
        return self._builder.depends_on_provider

    @property
    def round(self) -> int:
        """How many replies the model has begun."""
        return self.steps[-1].round if self.steps else 0

    def faults_after(self, reported: int) -> list[Fault]:
        """Among the messages after the first `reported`, or all of them if the history was cut short."""
        start = reported if reported <= len(self.messages) else 0
        faults = [fault for fault in self._builder.faults.values() if fault.position >= start]
        return sorted(faults, key=lambda fault: fault.position)

    def chain_before(self, step: int) -> str:
        return self.steps[step].chain if step < len(self.steps) else self.chain

    def find(self, handle: str) -> Entry | None:
        """The entry with that handle, be it one that an earlier format showed or that of a removed twin."""
        if entry := self.by_handle.get(handle):
            return entry
        if not (parts := HANDLE.fullmatch(handle)):
            return None
        digits, occurrence = parts[1][-HANDLE_DIGITS:], f"x{parts[2]}" if parts[2] else ""
        first = next((name for name in self.by_handle if name.endswith(digits)), "")
        return self.by_handle.get(first + occurrence) or self.by_handle.get(first)

    def is_pinned(self, entry: Entry) -> bool:
        slot = entry.tags.get("pinned")
        return slot is True or (slot is not None and self._slots.get(slot) == entry.handle)

    def has_passed(self, chain: str | None) -> bool:
        """Whether this log grew from one with that chain."""
        return any(past.chain == chain for past in reversed(self.rounds)) or any(
            step.chain == chain for step in reversed(self.steps)
        )

    def extended(self, entries: Iterable[Entry], *, in_place: bool = False) -> Log:
        """`in_place` lets the new log take over this one's lists, which then go on growing."""
        log = self._twin()
        if not in_place:
            log.entries, log.rounds = self.entries.copy(), self.rounds.copy()
            log.by_handle, log.shelf = self.by_handle.copy(), Shelf(self.shelf.copy())
            log._repeats, log._slots = self._repeats.copy(), self._slots.copy()
            log._builder = self._builder.copy()
        log.steps = log._builder.steps  # now, since a look-up reads the log as it grows
        for entry in entries:
            log._add(entry)
        log.newest = log._builder.newest
        return log

    def frozen(self) -> Log:
        """A copy to keep, which will not come to hold what is added to this one in place."""
        log = self.extended(())
        log.shelf = empty_shelf()
        return log

    def past(self, start: int) -> Iterator[Log]:
        """The log at each of its rounds from `start` on. Each is valid only until the next is taken."""
        steps: list[Step] = []
        for number in range(start, len(self.rounds)):
            past, log = self.rounds[number], self._twin()
            steps += self.steps[len(steps) : past.steps]
            log.chain, log.tokens, log.newest = past.chain, past.tokens, past.newest
            log.steps, log.rounds = steps, self.rounds[max(0, number - 1) : number]
            yield log

    def _twin(self) -> Log:
        twin = object.__new__(Log)
        twin.__dict__.update(self.__dict__)
        return twin

    def _add(self, entry: Entry) -> None:
        if entry.role == "assistant" and not (self.entries and self.entries[-1].role == "assistant"):
            steps, newest = len(self._builder.steps), self._builder.newest
            self.rounds.append(Round(self.chain, len(self.entries), steps, newest, self.tokens, entry))
        if entry.role == "tool" and (call := self._builder.call_answered_by(entry)):
            entry = looked_up(self, entry, call)
        self._name(entry)
        if isinstance(slot := entry.tags.get("pinned"), str):
            self._slots[slot] = entry.handle
        self.entries.append(entry)
        self._builder.add(entry, self.chain)
        self.chain = hashlib.blake2b(
            f"{self.chain}{entry.key}{bool(slot)}".encode(), digest_size=16
        ).hexdigest()
        self.tokens += entry.tokens
        self.entries_size += entry.size
        self.signed |= entry.signed

    def _name(self, entry: Entry) -> None:
        entry.handle = handle_of(entry)
        if entry.handle in self.by_handle:
            self._repeats[entry.handle] = self._repeats.get(entry.handle, 1) + 1
            entry.handle = f"{entry.handle}x{self._repeats[entry.handle]}"
        self.by_handle[entry.handle] = entry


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
