"""Asking the policy for new decisions, and refusing a request that still does not fit."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from time import perf_counter

from ..compaction.config import ContextStrategy
from ..compaction.limits import Limits
from ..compaction.policy import COMPACT_TOOL, compact
from ..compaction.summary.anchoring import with_room_for_summary
from ..effects import Routine, computed
from ..history.view import View
from ..messages.replies import usage_of
from .accounting import count_compaction
from .caching import learn_from_past
from .calibrating import calibrate
from .call import ModelCall
from .record import SentRequest
from .reports import compaction_of
from .selecting import tokens_as_sent

# More than these is done off the event loop.
_QUICK_TOKENS, _QUICK_ROUNDS = 60_000, 20


def fit(call: ModelCall) -> Routine[None]:
    config, before, started = call.engine.config, call.view, perf_counter()
    view = yield from _caught_up(call)
    calibrate(call, call.log)
    limits = demanded_limits(call)
    slow = view.tokens > max(_QUICK_TOKENS, limits.ceiling or 0) or limits.now
    view, reason = yield from computed(partial(compact, view, limits, config), slow=slow)
    if not reason and view.decisions is not before.decisions:
        reason = "replayed"
        if limits.summarizing and view.decisions.fold != call.summarised:
            view = with_room_for_summary(view, limits, config)
    if (
        config.strategy != ContextStrategy.NONE
        and limits.ceiling is not None
        and view.tokens > limits.ceiling
    ):
        raise call.budget.refusal(view, call.record.calibration, limits.ceiling)
    if reason:
        count_compaction(call, before, view)
        reason = call.record.compacted_for = call.demand.reason if call.demand else reason
        call.reports.append(compaction_of(before, view, call.budget.tools, reason, perf_counter() - started))
    call.view = view


def demanded_limits(call: ModelCall) -> Limits:
    """The budget's, with what the application, the agent or a provider's error asks for."""
    limits, demand = call.limits, call.demand
    if demand and demand.everything:
        # The next call fits the view to the window, when the system prompt and the tools are known.
        return replace(limits, now=True, ceiling=None, recall=call.record.last.recall)
    if demand and demand.ceiling is not None:
        return replace(limits, ceiling=demand.ceiling)
    asked = any(entry.call and entry.call.name == COMPACT_TOOL for entry in call.view.unseen)
    return replace(limits, now=True) if asked else limits


def _caught_up(call: ModelCall) -> Routine[View]:
    """With the decisions of the rounds that this process did not see, unless a scanner has made its own."""
    start, call.first_missed = call.first_missed, None
    if start is None or start >= len(call.log.rounds) or call.view is not call.opened:
        return call.view
    slow = len(call.log.rounds) - start > _QUICK_ROUNDS
    return (yield from computed(partial(_replay, call, start), slow=slow))


def _replay(call: ModelCall, start: int) -> View:
    """The policy is a function of the history, so this decides as the process that sent each request did."""
    record, budget = call.record, call.budget
    decisions, view = call.view.decisions, None
    replies = (each.reply for each in call.log.rounds[start:])
    for past, reply in zip(call.log.past(start), replies, strict=True):
        calibrate(call, past)
        if past.rounds:
            learn_from_past(call, past.rounds[-1].reply.message)
        # Who sent that request, when, and in what bytes, is not known.
        record.last = replace(record.last, sent_at=None)
        limits = replace(call.limits, passages=budget.passages(past))
        view, _ = compact(View(past, decisions, view), limits, call.engine.config)
        decisions = view.decisions
        # Only reported usage is compared with the size, and ranking the passages again takes time.
        tokens = tokens_as_sent(call, view, limits) if usage_of(reply.message) else view.tokens
        record.last = SentRequest(past.chain, history_tokens=past.tokens, tokens=tokens + budget.overhead)
    return View(call.log, decisions, call.view)
