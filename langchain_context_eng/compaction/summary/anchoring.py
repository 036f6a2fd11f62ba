"""Bringing a fold's summary up to date."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from langchain_core.runnables import RunnableConfig

from ...effects import Routine
from ...history.decisions import Fold
from ...history.entry import Entry
from ...history.view import View
from .. import tuning
from ..config import ContextConfig
from ..folding import with_record
from ..keep import Keep
from ..limits import Limits
from ..narrative import hidden_prose, narrate, remarks_in
from ..shortening import least_tokens
from ..shrinking import shrink
from .background import Drafts
from .writer import Commission, Outcome, Summarizer

_LONGEST_REST = 8


class _Length(NamedTuple):
    aim: int
    most: int


def anchor(
    view: View, summarizer: Summarizer, limits: Limits, config: RunnableConfig, drafts: Drafts | None = None
) -> Routine[tuple[View, Outcome | None]]:
    """For a view that has just been folded. Its excerpts stay wherever no good summary takes their place."""
    fold, log, ceiling = view.decisions.fold, view.log, limits.ceiling
    assert fold
    extractive, start = fold.narrative, fold.summary.steps if fold.summary else 0
    excerpts, length = log.counter.text(extractive), _length(ceiling)
    room = length.most if ceiling is None else min(length.most, excerpts + (ceiling - view.tokens) * 2 // 3)
    hidden, outcome = hidden_prose(view, start), None
    if drafts:
        outcome = drafts.collect(log, start, view.settled, config)
    elif fold.rest:
        fold = fold._replace(rest=fold.rest - 1)
    elif limits.recall and not limits.now and (told := _without_a_call(view, fold, hidden, room)) is not None:
        fold = fold._replace(narrative=told)
    elif (
        room >= length.aim
        and fold.steps < len(log.steps)
        and _matters(view, start, hidden, summarizer, limits)
    ):
        # With less room than that, as beside one very large result, the span waits for the next fold.
        commission = Commission(log, fold.summary, fold.steps, *length, limits.recall, config)
        outcome = yield from summarizer.write(commission)
    if outcome and outcome.summary:
        fold = fold._replace(summary=outcome.summary, narrative="", failures=0, rest=0)
    elif outcome and outcome.error:
        fold = fold._replace(failures=fold.failures + 1, rest=min(2**fold.failures, _LONGEST_REST))
    if fold.summary and fold.summary.text not in fold.narrative:
        fold = fold._replace(narrative=narrate(view, fold.summary, excerpts, room))
    anchored = with_record(view, fold, recall=limits.recall)
    if ceiling is not None and anchored.tokens > ceiling:
        anchored = with_record(view, fold._replace(narrative=extractive), recall=limits.recall)
    # It may have taken room that was kept free, which is no cause to compact this same history again.
    return anchored.with_remarks(round=log.round), outcome


def with_room_for_summary(view: View, limits: Limits, config: ContextConfig) -> View:
    """For a view that was folded some rounds ago, and may have filled up since."""
    ceiling = limits.ceiling
    if ceiling is None or view.tokens <= ceiling - 2 * _length(ceiling).aim:
        return view
    return shrink(view, (least_tokens(view, Keep(view, limits)) + ceiling) // 2, ceiling, limits, config)


def prepare_ahead(
    view: View, summarizer: Summarizer, limits: Limits, config: RunnableConfig, drafts: Drafts
) -> None:
    """Starts on the next summary once a fold is in sight."""
    fold, ceiling, log = view.decisions.fold or Fold(0, ""), limits.ceiling, view.log
    is_filling = ceiling is not None and view.tokens > tuning.AHEAD_SHARE * ceiling
    if not (view.decisions.cuts or fold.steps or is_filling) or view.settled == len(log.steps):
        return
    start = fold.summary.steps if fold.summary else 0
    begun = drafts.begun(log, start, view.settled, config)
    if not all(draft.done() for draft in begun.values()):
        return
    span = log.steps[max(begun, default=start) : view.settled]
    enough = min(tuning.AHEAD_SPAN, ceiling // 3) if ceiling else tuning.AHEAD_SPAN
    if sum(entry.tokens for step in span for entry in step.entries) > enough:
        replies = [step.head for step in span if step.head.kind == "assistant" and step.head.text.strip()]
        if _matters(view, start, replies, summarizer, limits):
            drafts.begin(
                Commission(log, fold.summary, view.settled, *_length(ceiling), limits.recall, config)
            )


def _length(ceiling: int | None) -> _Length:
    ceiling = ceiling or tuning.ASSUMED_CEILING
    return _Length(min(tuning.SUMMARY, ceiling // 8), min(tuning.LONGEST_SUMMARY, ceiling // 3))


def _without_a_call(view: View, fold: Fold, hidden: Sequence[Entry], room: int) -> str | None:
    """The narrative, if all that has gone is remarks between calls, too few for a summary to be shorter."""
    if not all(entry.calls for entry in hidden):
        return None
    counter, remarks = view.log.counter, remarks_in(hidden)
    whole = "\n\n".join(filter(None, (fold.summary and fold.summary.text, remarks)))
    if (tokens := counter.text(remarks)) <= tuning.MOST_QUOTED and counter.text(whole) <= room:
        return whole
    return fold.narrative if tokens < tuning.SUMMARY else None


def _matters(view: View, start: int, prose: Sequence[Entry], summarizer: Summarizer, limits: Limits) -> bool:
    kind = summarizer.config.conversation
    # Calls and results are what the ledger is for, as long as the model can read them back.
    loses_work = not limits.recall and any(step.head.calls for step in view.log.steps[start : view.settled])
    says_something = any(kind == "factual" or not _is_small_talk(entry) for entry in prose)
    return kind != "small_talk" and (loses_work or says_something)


def _is_small_talk(entry: Entry) -> bool:
    """In any language, what is this short and holds no number and no name commits nobody to much."""
    return entry.tokens <= tuning.SMALL_TALK and not entry.names and not any(map(str.isdigit, entry.text))
