"""Telling whether Claude's signed thinking still matches what precedes it."""

from __future__ import annotations

from ..history.thinking import extends, without_stale_thinking
from .call import ModelCall
from .record import fingerprint_of


def strip_stale_thinking(call: ModelCall) -> None:
    if call.log.signed and not _signatures_hold(call):
        call.view = without_stale_thinking(call.view)


def _signatures_hold(call: ModelCall) -> bool:
    """Signed thinking stays only where the request extends the one that it was made under."""
    view, log, previous = call.view, call.log, call.previous
    known = _extends_last_request(call)
    latest = log.entries[log.rounds[-1].entries :] if log.rounds else []
    if known is False or any(entry.signed and entry.handle in view.decisions.cuts for entry in latest):
        return False
    # A removal can put two replies side by side, and the record then vouches only for the first.
    if known and not any(
        entry.signed and entry.handle not in view.decisions.unsigned for entry in latest[1:]
    ):
        return True
    edited = previous is not None and not extends(view, previous.view)
    if known:
        return previous is not None and not edited
    # With no record of that request, the thinking stays if there is no sign of an edit by anyone.
    return not edited and log is call.given and view.is_verbatim and not _was_sent_otherwise(call)


def _extends_last_request(call: ModelCall) -> bool | None:
    """None if that request was made elsewhere."""
    last = call.record.last
    if not last.fingerprint:
        return None
    if fingerprint_of(call.view.entries[: last.entries], call.budget.tools) != last.fingerprint:
        return False
    return True if last.chain == call.log.chain or last.was_answered_in(call.log) else None


def _was_sent_otherwise(call: ModelCall) -> bool:
    """Whether the turn before the latest reply went out in other words, as when a template adds to it."""
    latest, engine = call.log.rounds[-1], call.engine
    if not latest.steps or engine.records.at(call.thread, latest.chain):
        return False
    return bool(engine.turns_sent.at(call.thread, call.log.steps[latest.steps - 1].chain))
