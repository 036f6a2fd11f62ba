"""Correcting the counter with the usage that a provider reported for the last request."""

from __future__ import annotations

from ..history.log import Log
from ..messages.content import attachments_of
from ..messages.replies import usage_of
from .call import ModelCall
from .truncation import notice_truncation

_NEARLY_WHOLE = 1.2


def calibrate(call: ModelCall, log: Log) -> None:
    """`log` is the call's, or one of its past states."""
    record, budget = call.record, call.budget
    last, known, window = record.last, record.calibration, budget.window
    if not log.rounds or log.chain == last.chain:
        return
    latest = log.rounds[-1]
    reported = usage_of(latest.reply.message).get("input_tokens")
    # Blocks from server-side tools mean that the report adds up several requests.
    if not reported or attachments_of(latest.reply.message):
        return
    whole, answered = latest.tokens + budget.fixed(log), last.was_answered_in(log)
    if (answered and notice_truncation(call, log, last.tokens, reported)) or not log.counter.approximate:
        return
    if not answered:
        # The reply saw at most the whole history, so a report above that can only mean a low estimate.
        if reported > known.real(whole):
            record.calibration = known.learn(whole, reported, window)
    elif whole < _NEARLY_WHOLE * last.tokens or reported < known.real((whole + last.tokens) // 2):
        # Any other report was on the whole history, sent before this engine was in use.
        record.calibration = known.learn(last.tokens, reported, window, budget.tools.tokens)
