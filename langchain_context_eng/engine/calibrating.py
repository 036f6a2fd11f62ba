"""Correcting the counter with the usage that a provider reported for the last request."""

from __future__ import annotations

from ..history.log import Log
from ..messages.content import attachments_of
from ..messages.replies import usage_of
from .budget import Budget
from .record import ThreadRecord

_NEARLY_WHOLE = 1.2


def calibrate(record: ThreadRecord, log: Log, budget: Budget) -> None:
    last, known, window = record.last, record.calibration, budget.window
    if not log.counter.approximate or not log.rounds or log.chain == last.chain:
        return
    latest = log.rounds[-1]
    reported = usage_of(latest.reply.message).get("input_tokens")
    # Blocks from server-side tools mean that the report adds up several requests.
    if not reported or attachments_of(latest.reply.message):
        return
    whole = latest.tokens + budget.fixed(log)
    if not last.was_answered_in(log):
        # The reply saw at most the whole history, so a report above that can only mean a low estimate.
        if reported > known.real(whole):
            record.calibration = known.learn(whole, reported, window)
    elif whole < _NEARLY_WHOLE * last.tokens or reported < known.real((whole + last.tokens) // 2):
        # Any other report was on the whole history, sent before this engine was in use.
        record.calibration = known.learn(last.tokens, reported, window)
