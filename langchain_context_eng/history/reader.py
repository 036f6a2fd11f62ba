"""Reading only what is new in a history that has been read before."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice, takewhile
from operator import attrgetter
from typing import Any, NamedTuple

from langchain_core.messages import AIMessage, BaseMessage

from ..effects import Routine, computed, run
from ..memo import MEGABYTE, Memo
from ..messages.content import leaves_of, role_of, text_of
from ..tokens.counter import DEFAULT_COUNTER, TokenCounter
from .log import Log, read_entries

_CAPACITY = 96 * MEGABYTE
# What an event loop can read without a pause that anyone notices.
_QUICK_MESSAGES, _QUICK_CHARACTERS = 60, 200_000
_MARKS_TRIED = 8
_EMPTY: dict[type, object] = {dict: {}, list: []}
"""Most of a message's containers are, and copies are only ever compared."""


@dataclass(slots=True)
class _Reading:
    log: Log
    fields: list[dict[str, Any]]
    """Copies of the messages' fields, which show whether a message has since been edited in place."""
    system_size: int = 0
    stem: Log | None = None
    """The log up to the latest edit. A prompt that rewords the last turn makes one on every call."""


class Owner(NamedTuple):
    """Keeps apart those who see one conversation in different forms, such as masked and whole."""

    reader: Hashable
    thread: str | None = None


_readings: Memo[Hashable, _Reading] = Memo(_CAPACITY)


def read_log(
    messages: Sequence[BaseMessage],
    counter: TokenCounter = DEFAULT_COUNTER,
    reader: Hashable = None,
    thread: str | None = None,
) -> Log:
    return run(reading_log(messages, counter, Owner(reader, thread)))


def state_log(messages: Sequence[BaseMessage], thread: str | None) -> Routine[Log]:
    """The log of a graph's `messages`, which nodes and tools share."""
    return reading_log(messages, DEFAULT_COUNTER, Owner("state", thread))


def reading_log(messages: Sequence[BaseMessage], counter: TokenCounter, owner: Owner) -> Routine[Log]:
    log, give_back = yield from borrowing_log(list(messages), counter, owner, alone=False)
    give_back()
    return log


def borrowing_log(
    messages: list[BaseMessage], counter: TokenCounter, owner: Owner, *, alone: bool = True
) -> Routine[tuple[Log, Callable[[], None]]]:
    """A log that nobody else has until it is given back, so that it can grow without being copied."""
    marks = ((owner, alone, counter, mark) for mark in islice(_marks(messages), _MARKS_TRIED))
    newest = next(marks)
    found = filter(None, map(_readings.pop, chain([newest], marks)))
    earlier = next(found, None) or _Reading(Log(counter), [])
    start = sum(1 for _ in takewhile(lambda message: role_of(message) == "system", messages))
    same = _unchanged(earlier, messages, start)
    slow = len(messages) - same > _QUICK_MESSAGES or _characters_in(messages[same:]) > _QUICK_CHARACTERS
    reading = yield from computed(partial(_extend, earlier, messages, start, same, alone), slow=slow)
    return reading.log, partial(_readings.put, newest, reading, reading.log.size, (owner.reader, alone))


def _marks(messages: Sequence[BaseMessage]) -> Iterator[Hashable]:
    """Cheap guesses at which reading this history continues, newest first. A wrong guess only costs time."""
    for index in range(len(messages) - 1, 0, -1):
        if AIMessage in type(message := messages[index]).__mro__:
            calls = vars(message)["tool_calls"]
            yield _mark(message), calls[0].get("id") if calls else None, _mark(messages[index - 1])
    yield next((_mark(message) for message in messages if message.type != "system"), None)


def _mark(message: BaseMessage) -> Hashable:
    start = message.content[:200] if isinstance(message.content, str) else text_of(message)[:200]
    return hash(start)


def _characters_in(messages: Sequence[BaseMessage]) -> int:
    parts = [[message.content, vars(message).get("tool_calls")] for message in messages]
    return sum([len(leaf) for leaf in leaves_of(parts) if isinstance(leaf, str)])


def _unchanged(earlier: _Reading, messages: list[BaseMessage], start: int) -> int:
    """Where the messages after the leading system messages first differ from those read before."""
    if start != len(earlier.log.system):
        return start
    count = min(len(earlier.log.messages), len(messages))
    checked, fields = start, earlier.fields
    # Any message may have been edited in place. One comparison of lists finds that none was, nearly always.
    with suppress(ValueError):  # an array as an artifact, which the loop below copes with
        if count > start and list(map(vars, messages[start : count - 1])) == fields[start : count - 1]:
            checked = count - 1
    return next((i for i in range(checked, count) if not _has_fields(messages[i], fields[i])), count)


def _has_fields(message: BaseMessage, fields: dict[str, Any]) -> bool:
    own = message.__dict__
    # An artifact is never sent, and may be an array that `==` does not work on.
    return (own if own.get("artifact") is None else {**own, "artifact": None}) == fields


def _copied(value: Any) -> Any:
    """Copies the containers and shares the strings, several times faster than `deepcopy`."""
    copy = value.copy()
    for key, item in value.items() if type(value) is dict else enumerate(value):
        if type(item) is dict or type(item) is list:
            copy[key] = _copied(item) if item else _EMPTY[type(item)]
    return copy


def _fields(message: BaseMessage) -> dict[str, Any]:
    own = message.__dict__
    fields: dict[str, Any] = _copied({**own, "artifact": None} if "artifact" in own else own)
    return fields


def _extend(
    earlier: _Reading, messages: list[BaseMessage], start: int, same: int, in_place: bool
) -> _Reading:
    log, counter, fields, stem = earlier.log, earlier.log.counter, earlier.fields, earlier.stem
    system, system_size, changed = log.system, earlier.system_size, range(same, len(messages))
    if start == len(system) and same == len(log.messages):
        log = log.extended(read_entries(messages, changed, counter, {}), in_place=in_place)
    else:
        known = {entry.key: entry for entry in log.entries}
        kept = bisect_left(log.entries, same, key=attrgetter("index")) if start == len(system) else 0
        stem = stem if stem and len(stem.entries) <= kept else Log(counter)
        stem = stem.extended(log.entries[len(stem.entries) : kept])
        log = stem.extended(read_entries(messages, changed, counter, known))
    if start != len(system) or not all(map(_has_fields, messages[:start], fields)):
        system = list(read_entries(messages, range(start), counter, {entry.key: entry for entry in system}))
        fields[:start] = map(_fields, messages[:start])
        system_size = sum(entry.size for entry in system)
    fields[same:] = map(_fields, messages[same:])
    log.messages, log.system = messages, system
    # A checkpointer makes new messages for each run, while the entries hold on to those first read.
    first = log.entries[0] if log.entries else None
    held_twice = first is not None and first.untouched and first.message is not messages[first.index]
    log.size = (system_size + log.entries_size) * (1 + held_twice)
    return _Reading(log, fields, system_size, stem)
