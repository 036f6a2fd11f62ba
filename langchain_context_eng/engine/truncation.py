"""Noticing a server that drops part of a request in silence. Its only sign is the usage that it reports."""

from __future__ import annotations

from dataclasses import replace

from langchain_core.messages import BaseMessage

from ..derived import Slot
from ..history.entry import Entry
from ..history.log import Log
from ..messages.reasoning import without_reasoning
from ..messages.replies import usage_of
from ..scanning.reporting import logger
from ..tokens.counter import TokenCounter
from .call import ModelCall
from .learned import Reports, least
from .limiting import apply_learned

_SHORT = 0.8
"""A report below this share of what was expected is short."""
_SHORTFALLS = 2
"""One alone may have another cause."""
_LEVEL = 0.6
"""A report that falls below this share of the highest shows someone else's compaction, not a full window."""
_GROWTH = 50  # tokens; less is lost in the estimate's error
_ONLY_THE_NEW_PART = 1.4
"""Some servers leave out what was cached. They report up to about this many times the request's growth."""
_SMALLEST_WINDOW = 1_024
_USUAL_WINDOWS = tuple(_SMALLEST_WINDOW << doublings for doublings in range(9))
_KEPT_AT_THE_START = 4  # tokens, which Ollama adds to the half of the window that it keeps
_REASONING: Slot[int] = Slot()


def notice_truncation(call: ModelCall, log: Log, sent: int, reported: int) -> bool:
    """Narrows the thread's window, if need be. Returns whether the report tells nothing about the counter."""
    record, before = call.record, call.record.reports
    growth, rise = sent - before.estimate, reported - before.reported
    grew = bool(before.estimate) and growth > _GROWTH
    is_short = reported < _SHORT * record.calibration.real(sent) and _is_short(call, log, sent, reported)
    stalled = grew and rise <= 0
    is_level = before.has_risen and reported > max(_ONLY_THE_NEW_PART * growth, _LEVEL * before.most)
    record.reports = now = Reports(
        estimate=sent,
        reported=reported,
        most=max(before.most, reported),
        has_risen=before.has_risen or (grew and rise > growth / 2 and not is_short),
        shortfalls=before.shortfalls + (stalled and is_level) if is_short and reported <= before.most else 0,
    )
    window = _window_shown_by(reported) if is_short and reported >= before.most / 2 else None
    if not window and now.shortfalls >= _SHORTFALLS and now.most >= _SMALLEST_WINDOW:
        window = now.most  # the server has been seen to take this many
    if not window:
        return stalled
    record.reports = replace(now, shortfalls=0)
    record.learned = replace(record.learned, window=least(record.learned.window, window))
    apply_learned(call)
    _warn(record.calibration.real(sent), reported)
    return True


def check_first_reply(call: ModelCall, reply: BaseMessage) -> None:
    """For an entry point that sees the reply, since a one-off call has no next request on which to notice."""
    if not call.log.rounds and _window_shown_by(reported := usage_of(reply).get("input_tokens") or 0):
        sent = call.record.last.tokens
        if _is_short(call, call.log, sent, reported):
            _warn(sent, reported)


def _window_shown_by(reported: int) -> int | None:
    """A report that sits right on a power of two is a full window, or just above one if half was dropped."""
    for window in _USUAL_WINDOWS:
        if window < reported <= window + _KEPT_AT_THE_START:
            return 2 * window
        if window > _SMALLEST_WINDOW and reported in (window - 1, window):
            return window
    return None


def _warn(sent: int, reported: int) -> None:
    logger.warning(
        "The server read %d tokens of a request of about %d, so it seems to truncate in silence. "
        "Raise its context length (num_ctx, on Ollama), or lower model_limit.",
        reported,
        sent,
    )


def _is_short(call: ModelCall, log: Log, sent: int, reported: int) -> bool:
    """Even without the reasoning, which many servers drop, and the tools, which may be hidden further in."""
    if _window_shown_by(reported) is None and reported > call.record.reports.most:
        return False  # which spares a growing thread the count below
    thinkers = (step.head for step in log.steps[call.view.folded :] if step.head.role == "assistant")
    reasoning = sum(_reasoning_tokens(entry, log.counter) for entry in thinkers)
    tools = 0 if call.record.reports.has_risen else call.budget.tools.tokens
    return reported < _SHORT * call.record.calibration.real(sent - reasoning - tools)


def _reasoning_tokens(reply: Entry, counter: TokenCounter) -> int:
    if (tokens := _REASONING.get(reply)) is None:
        tokens = _REASONING.put(reply, reply.tokens - counter.message(without_reasoning(reply.message)))
    return tokens
