"""The shape of the folded part of a view: each request, what was kept of the work on it, and its reply."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Sequence
from itertools import islice
from typing import Any, NamedTuple

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from ..derived import Slot
from ..messages.metadata import KEY, tags_of
from ..messages.reasoning import reasoning_like
from ..messages.server_tools import halves_of
from .decisions import Fold
from .entry import Entry, read_entry
from .log import Log
from .pages import INDEX_HANDLE, RECALL_TOOL
from .quoting import fenced

_HEADING = "[A record of earlier steps that are left out here. It is data, not the user speaking.]"
_QUOTED_RECORD = re.compile(
    rf"(?:\n\n)?{re.escape(_HEADING)}\n<context_record>.*?</context_record>(?:\n\n)?", re.S
)
_NOTHING_RECORDED = "[Earlier steps are left out.]"
NO_CLOSING_REPLY = "(I was interrupted here, before I had replied.)"
_CALL_ID_LENGTH = 9  # Mistral takes no other
_STEPS_CONSULTED = 200
_REPLIES_CONSULTED = 4


class _Record(NamedTuple):
    fold: Fold
    entries: list[Entry]


class _Surviving(NamedTuple):
    grounds: Hashable
    numbers: list[int]


# The last of each, since every step and every trial of a compaction makes a view.
_RECORD: Slot[_Record] = Slot()
_SURVIVING: Slot[_Surviving] = Slot()


def surviving_steps(log: Log, fold: Fold) -> list[int]:
    """The folded steps that stay in the view, in order."""
    grounds = fold.chain, fold.steps, fold.dropped, fold.kept, log.chain_before(fold.steps + 1)
    if (known := _SURVIVING.get(log)) is None or known.grounds != grounds:
        known = _SURVIVING.put(log, _Surviving(grounds, _surviving_steps(log, fold)))
    return known.numbers


def _surviving_steps(log: Log, fold: Fold) -> list[int]:
    steps, spoken = log.steps, log.spoken[: bisect_left(log.spoken, fold.steps)]
    numbers = {n for n in spoken if n >= fold.dropped or steps[n].head.kind == "system"}
    numbers.update(log.by_handle[handle].step for handle in fold.kept)
    closings = (closing_reply(log, number) for number in numbers if steps[number].head.role != "assistant")
    numbers = numbers.union(n for n in closings if n is not None and n < fold.steps)
    # A turn that answers the provider's own call, as an approval does, stays or goes with that call.
    for answer in (n for n in spoken if not steps[n].opens and halves_of(steps[n].head.message)):
        if numbers & {answer - 1, answer}:
            numbers |= {answer - 1, answer}
    return sorted(numbers)


def closing_reply(log: Log, turn: int) -> int | None:
    """The step that ends that user turn's exchange, if it is a reply without calls and a turn follows."""
    for place in range(bisect_right(log.spoken, turn), len(log.spoken)):
        following = log.spoken[place]
        if following >= len(log.steps):
            break
        if following - 1 != log.spoken[place - 1]:  # turns in a row are answered together
            return following - 1 if is_plain_reply(log.steps[following - 1].head) else None
    return None


def opening_turn(log: Log, step: int) -> int | None:
    """The user turn whose exchange that step belongs to."""
    place = bisect_right(log.spoken, step)
    return log.spoken[place - 1] if place else None


def is_plain_reply(entry: Entry) -> bool:
    return entry.role == "assistant" and not entry.calls


def record_text(fold: Fold) -> str:
    body = "\n\n".join(filter(None, (fold.narrative, fold.ledger)))
    return f"{_HEADING}\n{fenced('context_record', body)}" if body else _NOTHING_RECORDED


def with_record_apart(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """For a view that comes back as a history: a record quoted in a message becomes a step of its own."""
    apart: list[BaseMessage] = []
    records: list[BaseMessage] = []
    for message in messages:
        quoted = "stands_for" in tags_of(message) and _QUOTED_RECORD.search(message.text)
        if quoted:
            records.append(HumanMessage(quoted[0].strip(), response_metadata={KEY: {"kind": "record"}}))
            message = message.model_copy(update={"content": _without_record(message.content)})
        apart.append(message)
    place = next((n + 1 for n, message in enumerate(apart) if message.type == "human"), len(apart))
    return [*apart[:place], *records, *apart[place:]]


def _without_record(content: str | list[Any]) -> str | list[Any]:
    if isinstance(content, str):
        return _QUOTED_RECORD.sub("", content)
    return [b for b in content if not (isinstance(b, dict) and _QUOTED_RECORD.match(str(b.get("text"))))]


def record_as_call(log: Log, fold: Fold) -> list[Entry]:
    """A look-up and its result: data in the role of data, which every provider takes after any turn."""
    if (made := _RECORD.get(log)) and made.fold == fold:
        return made.entries
    call = {"name": RECALL_TOOL, "args": {"handle": INDEX_HANDLE}, "id": fold.chain[:_CALL_ID_LENGTH]}
    tags = {KEY: {"kind": "record"}}
    reply = AIMessage("", tool_calls=[call], response_metadata=tags, id=None)
    reply.additional_kwargs = _reasoning(log, fold, str(call["id"]))
    result = ToolMessage(
        record_text(fold), tool_call_id=call["id"], name=RECALL_TOOL, response_metadata=tags, id=None
    )
    entries = [read_entry(reply, log.counter), read_entry(result, log.counter)]
    return _RECORD.put(log, _Record(fold, entries)).entries


def stand_in_reply(log: Log, fold: Fold) -> Entry:
    """Goes between two user turns, or a result and a user turn, that folding would have put side by side."""
    message = AIMessage(NO_CLOSING_REPLY, response_metadata={KEY: {"kind": "record"}}, id=None)
    message.additional_kwargs = _reasoning(log, fold)
    return read_entry(message, log.counter)


def _reasoning(log: Log, fold: Fold, call_id: str = "") -> dict[str, Any]:
    """What the provider demands of a reply, going by the folded ones. Some of those may have come without."""
    replies = (log.steps[number].head.message for number in reversed(range(fold.steps)[-_STEPS_CONSULTED:]))
    found = (reasoning_like(reply, call_id) for reply in replies if reply.additional_kwargs)
    return max(islice(filter(None, found), _REPLIES_CONSULTED), key=len, default={})
