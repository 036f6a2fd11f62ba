"""Asking the policy for new decisions, and refusing a request that still does not fit."""

from __future__ import annotations

from functools import partial
from time import perf_counter

from ..compaction.config import ContextStrategy
from ..compaction.policy import compact, compact_afresh
from ..compaction.summary.anchoring import with_room_for_summary
from ..effects import Routine, computed
from .accounting import count_compaction
from .calibrating import calibrate
from .call import ModelCall
from .catching_up import caught_up_view, is_due_to_restart
from .reports import compaction_of

_QUICK_TOKENS = 60_000  # a larger view is compacted off the event loop


def fit(call: ModelCall) -> Routine[None]:
    config, before, started = call.engine.config, call.view, perf_counter()
    caught_up, restarts = before, False
    if call.first_missed is not None:  # no record is stored
        restarts = is_due_to_restart(call)
        caught_up = yield from caught_up_view(call)
    calibrate(call, call.log)
    call.limits = call.budget.limits(call.record, call.log, call.engine, cold=call.cache_is_cold)
    limits = call.demanded_limits()
    slow = caught_up.tokens > max(_QUICK_TOKENS, limits.ceiling or 0) or limits.now or restarts
    policy = compact_afresh if restarts else compact
    view, reason = yield from computed(partial(policy, caught_up, limits, config), slow=slow)
    if not reason and caught_up is not before and not caught_up.shows_the_same_as(before):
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
