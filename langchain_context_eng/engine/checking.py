"""Running the scanners.

A scanner is shown the view. But once one has rewritten messages, as a redactor does, it is shown the whole
history instead, and what it returns is the history from then on. So nothing that it removes can come back
through a marker, a record or a look-up, and the thread's decisions are about the text that it let through.

A rule may match only what is already hidden. So one that has yet to rewrite is also tried on the whole
history, whenever hidden text may be about to come back.
"""

from __future__ import annotations

from contextlib import suppress

from ..effects import Routine
from ..errors import ContextBlocked
from ..history.corpus import is_look_up
from ..history.decisions import NO_DECISIONS
from ..history.late_system import kept_in_place
from ..history.log import Log
from ..history.origins import traced
from ..history.reader import Owner, reading_log
from ..history.view import View, whole_view
from ..scanning.scanner import Scanner, Verdict
from ..scanning.state import FIGURES
from .accounting import count_compaction
from .call import ModelCall
from .reading import open_view
from .reports import repair_report


def check(call: ModelCall) -> Routine[None]:
    while not (yield from _run_scanners(call)):
        call.reports.clear()
    reported = call.record.last.history_messages
    valid = kept_in_place(call.view, call.budget.provider.rules.late_system)
    if report := repair_report(call.given, reported, valid, sent=call.repairs_are_sent):
        call.reports.insert(0, report)


def open_rewritten(call: ModelCall) -> Routine[dict[int, Scanner]]:
    """Runs the known rewriters and opens the view on their result. Returns the other scanners, by place."""
    round = len(call.given.rounds) + 1
    due = {
        place: each
        for place, each in enumerate(call.engine.scanners)
        if each.timing == "pre" and round % each.every_n_steps == 0
    }
    stored = (call.stored(FIGURES) or {}).get("rewriters", ())
    # The list of scanners may have changed since those places were stored.
    rewriters = call.engine.rewriters.union(
        place for place in stored if place in due and due[place].is_custom
    )
    # The user's own scanners keep their order. Ours only report or decide, and can wait for the view.
    last = max(rewriters, default=-1)
    early = [place for place in due if place in rewriters or (place < last and due[place].is_custom)]
    log = call.given
    for place in early:
        view = whole_view(log)
        verdict = yield from _judge(call, due.pop(place), view)
        log = (yield from _rewritten(call, verdict, view, place)) or log
    open_view(call, log)
    return due


def _run_scanners(call: ModelCall) -> Routine[bool]:
    """False if one turned out to be a rewriter only after it was shown a compacted view."""
    for place, scanner in (yield from open_rewritten(call)).items():
        verdict = yield from _judge(call, scanner, call.view)
        if scanner.outcome == "passive":
            continue
        if verdict.view:
            if verdict.report.event.event_type == "compaction":
                count_compaction(call, call.view, verdict.view)
            call.view = verdict.view
        elif rewritten := (yield from _rewritten(call, verdict, call.view, place)):
            if call.view.decisions != NO_DECISIONS:
                return False
            open_view(call, rewritten)
        elif scanner.may_redact and _may_uncover(call) and (yield from _redacts_hidden_text(call, scanner)):
            call.engine.rewriters |= {place}
            return False
    return True


def _may_uncover(call: ModelCall) -> bool:
    """Whether text is hidden that may come back now, or that this process's scanners have never seen."""
    view = call.view
    if not (view.decisions.cuts or view.folded):
        return False
    is_new = call.previous is None or view is not call.opened
    return is_new or any(entry.kind == "user" or is_look_up(entry) for entry in view.unseen)


def _redacts_hidden_text(call: ModelCall, scanner: Scanner) -> Routine[bool]:
    """Nothing is reported or blocked: the model is not being sent this. Trimming it is no redaction."""
    view = whole_view(call.log)
    with suppress(Exception):
        verdict = yield from scanner.judge(call.request(view))
        return not set(map(id, view.messages)).issuperset(map(id, verdict.result["rewritten_messages"] or ()))
    return False


def _judge(call: ModelCall, scanner: Scanner, view: View) -> Routine[Verdict]:
    verdict = yield from scanner.judge(call.request(view))
    call.reports.append(verdict.report)
    if verdict.blocks:
        raise ContextBlocked(scanner.message, scanner.get_name())
    return verdict


def _rewritten(call: ModelCall, verdict: Verdict, view: View, place: int) -> Routine[Log | None]:
    """The log of the messages that the scanner returned, if it did."""
    if (messages := verdict.result["rewritten_messages"]) is None:
        return None
    if not messages:
        raise ValueError(f"scanners[{place}] rewrote the request into no messages at all")
    call.engine.rewriters |= {place}
    owner = Owner((call.engine.name, place), call.thread)
    return (yield from reading_log(traced(messages, view.entries), call.engine.counter, owner))
