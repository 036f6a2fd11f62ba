"""Finding the place from which Claude's signed thinking no longer matches what precedes it."""

from __future__ import annotations

from collections.abc import Sequence

from ..history.entry import Entry
from ..history.thinking import first_difference, without_stale_thinking
from .call import ModelCall
from .record import fingerprint_of


def strip_stale_thinking(call: ModelCall) -> None:
    if call.log.signed:
        manual = call.budget.provider.rules.manual_thinking
        call.view = without_stale_thinking(call.view, _first_edit(call), manual)


def _first_edit(call: ModelCall) -> int | None:
    """Thinking before it is where it was in the last request, and that was valid. None if all of it holds."""
    if not call.record.last.fingerprint:
        return None if _seems_untouched(call) else _shared_with_previous(call)
    if (sent := _last_request(call)) is None:
        return 0
    edit = None if sent is call.view.entries else first_difference(call.view.entries, sent)
    if _later_replies_hold(call):
        return edit
    return call.record.last.entries if edit is None else min(edit, call.record.last.entries)


def _later_replies_hold(call: ModelCall) -> bool:
    """Whether those after the last request were made under it, or under requests that extended it."""
    last, log = call.record.last, call.log
    if last.chain != log.chain and not last.was_answered_in(log):
        return _seems_untouched(call)  # the requests since were made elsewhere
    # A removal can put two replies side by side, and the record then vouches only for the first.
    latest = log.entries[log.rounds[-1].entries :] if log.rounds else []
    if any(entry.signed for entry in latest[1:]) and (call.previous is None or _differs_from_previous(call)):
        return False
    return not any(entry.signed and entry.handle in call.view.decisions.cuts for entry in latest)


def _last_request(call: ModelCall) -> Sequence[Entry] | None:
    """Entries that begin with it. Unless something has been edited, the stored decisions give them."""
    last = call.record.last
    for view in (call.opened, call.view, call.previous and call.previous.view):
        if view and fingerprint_of(view.entries[: last.entries], call.budget.tools) == last.fingerprint:
            return view.entries
    return None


def _seems_untouched(call: ModelCall) -> bool:
    """With no record of a reply's request, its thinking stays if there is no sign of an edit by anyone."""
    edited = _differs_from_previous(call) or call.log is not call.given
    return not edited and call.view.is_verbatim and not _was_sent_otherwise(call)


def _shared_with_previous(call: ModelCall) -> int:
    previous = call.previous
    if previous is None or previous.tools.key != call.budget.tools.key:
        return 0
    edit = first_difference(call.view.entries, previous.view.entries)
    return len(previous.view.entries) if edit is None else edit


def _differs_from_previous(call: ModelCall) -> bool:
    previous = call.previous
    return previous is not None and first_difference(call.view.entries, previous.view.entries) is not None


def _was_sent_otherwise(call: ModelCall) -> bool:
    """Whether the turn before the latest reply went out in other words, as when a template adds to it."""
    latest, engine = call.log.rounds[-1], call.engine
    record = engine.records.at(call.thread, latest.chain)
    if not latest.steps or (record and record.last.fingerprint):
        return False
    return bool(engine.turns_sent.at(call.thread, call.log.steps[latest.steps - 1].chain))
