"""From the messages given to a log, and from a log and the thread's record to a view."""

from __future__ import annotations

from collections.abc import Hashable
from copy import copy

from ..effects import Routine
from ..history.log import Log
from ..history.migration import stored_decisions
from ..history.reader import Owner, borrowing_log
from ..history.view import View
from ..scanning.state import DECISIONS, FIGURES
from .call import ModelCall
from .limiting import apply_learned
from .migration import stored_record
from .record import ThreadRecord

LANE = "request"
_MUCH_MORE_ROOM = 1.1


def read(call: ModelCall) -> Routine[None]:
    if not call.messages:
        raise ValueError("messages is empty, and a model needs at least one")
    owner = Owner(call.engine.name, call.thread)
    call.given, call.give_back = yield from borrowing_log(call.messages, call.engine.counter, owner)


def open_view(call: ModelCall, log: Log) -> None:
    """Makes `log` the call's history, and applies the decisions that still hold for it."""
    chains = (log.chain, log.rounds[-1].chain if log.rounds else None)
    recent = (call.engine.last_requests.get(conversation_of(call, chain)) for chain in chains)
    call.log, call.previous = log, next(filter(None, recent), None)
    earlier = call.previous.view if call.previous else None
    if call.previous and earlier and log.size > 2 * earlier.log.size:
        # Its log has grown in place, and holds all this even if the call now fails.
        call.engine.last_requests.put(conversation_of(call, earlier.log.chain), call.previous, log.size, LANE)
    call.record = _stored(call, earlier) or _remembered(call)
    apply_learned(call)
    decisions = call.record.decisions.valid_for(log)
    if (decisions.cuts or decisions.fold or decisions.notes) and _is_outdated(call):
        decisions = decisions.relaxed(log)
    call.view = call.opened = View(log, decisions, earlier)
    # A fold that was only replayed has yet to be offered to the summariser.
    call.summarised = decisions.fold if call.record.last.fingerprint else None
    call.telemetry_before = copy(call.record.telemetry)


def conversation_of(call: ModelCall, chain: str | None) -> Hashable:
    """Without a thread, a conversation is known by its history."""
    return chain if call.thread is None else (call.thread,)


def _stored(call: ModelCall, earlier: View | None) -> ThreadRecord | None:
    if not (figures := call.stored(FIGURES)):
        return None
    # Nearly always this process wrote them, and need not validate them.
    written = call.engine.records.at(call.thread, call.log.rounds[-1].chain) if call.log.rounds else None
    record = written.copy() if written and written.figures_data == figures else stored_record(figures)
    data = call.stored(DECISIONS)
    # The same object lets the view build on the last one.
    unchanged = earlier and earlier.decisions.data == data
    record.decisions = earlier.decisions if earlier and unchanged else stored_decisions(data, call.log)
    return record


def _remembered(call: ModelCall) -> ThreadRecord:
    """For a chain, a new thread, or a graph without a checkpointer whose caller keeps the history."""
    found = call.engine.records.latest(call.thread, call.log)
    call.first_missed = found.next_round if found else 0
    return found.value.copy() if found else ThreadRecord()


def _is_outdated(call: ModelCall) -> bool:
    """Whether there is now much more room, or the history was changed in any way but by adding to it."""
    last, log, window = call.record.last, call.log, call.budget.window
    if window and last.window:
        room, room_then = window - call.budget.fixed(log), last.window - last.fixed
        if room > _MUCH_MORE_ROOM * room_then:
            return True
    return last.chain is not None and not last.is_continued_in(log)
