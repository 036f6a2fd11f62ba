"""Keeping the thread's record once a request has been sent: in the graph's state, and in this process."""

from __future__ import annotations

from functools import partial
from typing import Any

from ..effects import Routine, computed
from ..history.decisions import NO_DECISIONS
from ..memo import MEGABYTE
from ..scanning.request import Request
from ..scanning.state import DECISIONS, FIGURES
from .call import ModelCall
from .reading import LANE, conversation_of
from .showing import note_rewrite

_QUICK_EVICTION = 2 * MEGABYTE  # making room for more frees so many other threads' objects that it shows


def keep(call: ModelCall) -> Routine[dict[str, Any]]:
    """Returns the update for a graph's state."""
    yield from note_rewrite(call)
    growth = call.log.size - (call.previous.view.log.size if call.previous else 0)
    yield from computed(partial(_remember, call), slow=growth > _QUICK_EVICTION)
    return state_update(call)


def state_update(call: ModelCall) -> dict[str, Any]:
    name, decisions = call.engine.name, call.view.decisions.data
    call.engine.add_telemetry(call.thread, call.telemetry_before, call.record.telemetry)
    update = {FIGURES: {name: call.record.figures_data}}
    if decisions != (call.stored(DECISIONS) or NO_DECISIONS.data):
        update[DECISIONS] = {name: decisions}
    return update


def _remember(call: ModelCall) -> None:
    engine, log, record = call.engine, call.log, call.record
    call.give_back()
    if call.previous and call.thread is None:  # a thread's is replaced
        engine.last_requests.pop(conversation_of(call, call.previous.view.log.chain))
    sent = Request(call.view, call.budget.tools, call.budget.window)
    engine.last_requests.put(conversation_of(call, log.chain), sent, log.size, LANE)
    engine.records.put(call.thread, log.chain, record, record.size)
    if call.replayed:
        engine.records.put(call.thread, log.rounds[-1].chain, call.replayed, call.replayed.size)
    if log.steps and log.steps[-1].head.role == "user":
        engine.turns_sent.put(call.thread, log.steps[-1].chain, True)
