"""Decisions for a caller that keeps no state.

The policy is a function of the history, so a new process replays it, and sends the prefix that any other
would. To bound that work, such a caller decides afresh at fixed points, and a replay starts from the latest.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from ..compaction import tuning
from ..compaction.policy import compact, compact_afresh
from ..effects import Routine, computed
from ..history.decisions import Decisions
from ..history.log import Log
from ..history.view import View
from ..messages.replies import usage_of
from .caching import learn_from_past
from .calibrating import calibrate
from .call import ModelCall
from .record import SentRequest
from .selecting import tokens_as_sent

_QUICK_ROUNDS = 20  # more are replayed off the event loop


def is_due_to_restart(call: ModelCall) -> bool:
    """A graph that has begun to store a record has no need to."""
    rounds = call.log.rounds
    is_new = call.first_missed is not None and call.first_missed <= len(rounds) and call.view is call.opened
    return is_new and _passes_a_restart(rounds[-1].tokens if rounds else 0, call.log.tokens)


def caught_up_view(call: ModelCall) -> Routine[View]:
    """With the decisions of the rounds that this process did not see, unless a scanner has made its own."""
    start, is_moot = call.first_missed, is_due_to_restart(call) or call.view is not call.opened
    call.first_missed = None
    if start is None or start >= len(call.log.rounds) or is_moot:
        return call.view
    restart = _latest_restart(call.log, start)
    slow = restart is not None or len(call.log.rounds) - start > _QUICK_ROUNDS
    return (yield from computed(partial(_replay, call, start, restart), slow=slow))


def _latest_restart(log: Log, start: int) -> int | None:
    for number in reversed(range(start, len(log.rounds))):
        if _passes_a_restart(log.rounds[number - 1].tokens if number else 0, log.rounds[number].tokens):
            return number
    return None


def _passes_a_restart(tokens_before: int, tokens: int) -> bool:
    return tokens_before > 0 and tokens_before // tuning.RESTART_TOKENS != tokens // tuning.RESTART_TOKENS


def _replay(call: ModelCall, start: int, restart: int | None) -> View:
    record, budget = call.record, call.budget
    decisions, view = call.view.decisions, None
    first = restart or start
    for past, answered in zip(call.log.past(first), call.log.rounds[first:], strict=True):
        calibrate(call, past)
        if past.rounds:
            learn_from_past(call, past.rounds[-1].reply.message)
        policy = compact_afresh if restart and view is None else compact
        limits = budget.limits(record, past, call.engine)
        view, _ = policy(View(past, decisions, view), limits, budget.config)
        decisions = view.decisions
        # Only reported usage is compared with the size, and ranking the passages again takes time.
        tokens = tokens_as_sent(view, limits) if usage_of(answered.reply.message) else view.tokens
        # Who sent that request, when, and in what bytes, is not known.
        record.last = SentRequest(past.chain, history_tokens=past.tokens, tokens=tokens + budget.overhead)
    _note_replayed(call, decisions)
    return View(call.log, decisions, call.view)


def _note_replayed(call: ModelCall, decisions: Decisions) -> None:
    """Where a template rewords the last turn, the next history goes on from here, not from this request."""
    record, budget = call.record.copy(), call.budget
    record.decisions = decisions
    record.last = replace(record.last, window=budget.window, fixed=budget.fixed(call.log), usage_counted=True)
    call.replayed = record
