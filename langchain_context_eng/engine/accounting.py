"""Adding one request to a thread's telemetry."""

from __future__ import annotations

from dataclasses import replace

from langchain_core.messages import BaseMessage

from ..compaction.summary.writer import Outcome
from ..history.pages import RECALL_TOOL
from ..history.view import View
from .caching import learn_from
from .call import ModelCall


def account(call: ModelCall) -> None:
    record, view, log, prices = call.record, call.view, call.log, call.limits.prices
    last, telemetry = record.last, record.telemetry
    sent, fixed = view.tokens + call.budget.overhead, call.budget.fixed(log)

    def price(tokens: int, cached: int) -> float:
        return min(cached, tokens) * prices.cache_read + max(0, tokens - cached) * prices.cache_write

    unmanaged = price(log.tokens + fixed, last.history_tokens + fixed if last.tokens else 0)
    saving = unmanaged - price(sent, last.tokens)
    recalled = [entry for entry in view.unseen if entry.call and entry.call.name == RECALL_TOOL]
    if recalled:
        # Unmanaged, this round trip would not have been made at all.
        telemetry.recalls += len(recalled)
        saving -= unmanaged + prices.output * sum(e.tokens for e in view.unseen if e.role == "assistant")
    _save(call, saving)
    telemetry.requests += 1
    if window := call.budget.window:
        telemetry.final_utilization = record.calibration.real(sent) / window
        telemetry.peak_utilization = max(telemetry.peak_utilization, telemetry.final_utilization)


def count_last_reply(call: ModelCall) -> None:
    """A hook or a pipeline sees a reply only in the next call's history."""
    last = call.record.last
    if last.was_answered_in(call.log) and not last.usage_counted:
        count_reply(call, call.log.rounds[-1].reply.message)


def count_reply(call: ModelCall, reply: BaseMessage) -> None:
    call.record.telemetry.add_usage(reply)
    learn_from(call, reply)
    call.record.last = replace(call.record.last, usage_counted=True)


def count_compaction(call: ModelCall, before: View, after: View) -> None:
    telemetry, prices, overhead = call.record.telemetry, call.limits.prices, call.budget.overhead
    telemetry.compactions += 1
    telemetry.tokens_masked += max(0, before.tokens - after.tokens)
    telemetry.observations_masked += sum(
        entry.kind == "tool" and entry.handle not in before.decisions.cuts
        for entry in before.hidden_in(after)
    )
    shared = 0
    for old, new in zip(before.entries, after.entries, strict=False):
        if old.key != new.key:
            break
        shared += old.tokens
    # `account` takes the last request to be cached whole. What follows the first edit no longer is.
    cached = min(call.record.last.tokens, after.tokens + overhead)
    _save(call, -max(0, cached - shared - overhead) * (prices.cache_write - prices.cache_read))


def count_summary(call: ModelCall, outcome: Outcome) -> None:
    call.record.telemetry.summary_failures += bool(outcome.error)
    call.record.telemetry.summaries += not outcome.error
    _save(call, -outcome.input_tokens - outcome.output_tokens * call.limits.prices.output)


def _save(call: ModelCall, tokens: float) -> None:
    real = tokens * call.record.calibration.scale
    call.record.telemetry.add_saving(real, call.engine.config.cost_per_million_input)
