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
    record, view, prices, plan = call.record, call.view, call.limits.prices, call.cache_plan
    telemetry, sent = record.telemetry, view.tokens + call.budget.overhead
    unmarked = plan and plan.rules.opt_in and plan.rules.dialect and not plan.wanted
    write = 1 if unmarked else prices.cache_write

    def price(tokens: int, read: int) -> float:
        return min(read, tokens) * prices.cache_read + max(0, tokens - read) * write

    unmanaged = price(*_unmanaged(call, sent))
    saving = unmanaged - price(sent, plan.read_tokens if plan else 0)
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


def _unmanaged(call: ModelCall, sent: int) -> tuple[int, int]:
    """The tokens of a request with the whole history, and those of them that the same cache would hold."""
    last, log, plan = call.record.last, call.log, call.cache_plan
    fixed = call.budget.fixed(log)
    whole, read = log.tokens + fixed, 0
    if plan:
        edited_by_others = last.fixed not in (0, fixed) or not last.is_continued_in(log)
        read = plan.read_tokens if edited_by_others else plan.held_tokens
        if last.tokens and (plan.is_warm or read > fixed):
            read += last.history_tokens + (last.fixed or fixed) - last.tokens  # what was hidden then
    # What the window could not have held was never there to be saved.
    ceiling = call.budget.ceiling(call.record.calibration)
    excess = 0 if ceiling is None else max(0, whole - max(sent, ceiling + call.budget.overhead))
    return whole - excess, max(0, read - excess)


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
    telemetry = call.record.telemetry
    telemetry.compactions += 1
    telemetry.tokens_masked += max(0, before.tokens - after.tokens)
    telemetry.observations_masked += sum(
        entry.kind == "tool" and entry.handle not in before.decisions.cuts
        for entry in before.hidden_in(after)
    )


def count_summary(call: ModelCall, outcome: Outcome) -> None:
    call.record.telemetry.summary_failures += bool(outcome.error)
    call.record.telemetry.summaries += not outcome.error
    _save(call, -outcome.input_tokens - outcome.output_tokens * call.limits.prices.output)


def _save(call: ModelCall, tokens: float) -> None:
    real = tokens * call.record.calibration.scale
    call.record.telemetry.add_saving(real, call.engine.config.cost_per_million_input)
