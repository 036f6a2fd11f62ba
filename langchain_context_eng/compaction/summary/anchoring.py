"""Bringing a fold's summary up to date."""

from __future__ import annotations

import re
from collections.abc import Sequence

from langchain_core.runnables import RunnableConfig

from ...effects import Routine
from ...history.decisions import Fold, Summary
from ...history.log import Log
from ...history.steps import Step
from ...history.view import View
from ..config import ContextConfig
from ..folding import lasting_tokens
from ..limits import Limits
from ..narrative import MOST_QUOTED, SUMMARY_TOKENS, narrate, unsummarised_prose
from ..progressive import shrink
from .background import Drafts
from .writer import Commission, Outcome, Summarizer

_LONGEST = 2_000
_LONGEST_REST = 8
_LONGEST_SMALL_TALK = 200
_SPAN_TO_WRITE_AHEAD = 30_000
_AMOUNT = re.compile(r"\d\.\d")


def anchor(
    view: View, summarizer: Summarizer, limits: Limits, config: RunnableConfig, drafts: Drafts | None = None
) -> Routine[tuple[View, Outcome | None]]:
    """For a view that has just been folded. Its excerpts stay wherever no good summary takes their place."""
    fold, log, ceiling, recall = view.decisions.fold, view.log, limits.ceiling, limits.recall
    assert fold
    extractive = fold.narrative
    excerpts = log.counter.text(fold.narrative)
    aim, longest = _lengths(ceiling)
    most = longest if ceiling is None else min(longest, excerpts + (ceiling - view.tokens) * 2 // 3)
    outcome = None
    if drafts:
        outcome = drafts.collect(log, fold.summary.steps if fold.summary else 0, view.settled, config)
    elif fold.rest:
        fold = fold._replace(rest=fold.rest - 1)
    elif recall and not limits.now and (told := _without_a_call(log, fold, most)) is not None:
        fold = fold._replace(narrative=told)
    elif most >= aim and _deserves_summary(view, fold.summary, fold.steps, summarizer, recall):
        # With less room than that, as beside one very large result, the span waits for the next fold.
        commission = Commission(log, fold.summary, fold.steps, aim, longest, recall, config)
        outcome = yield from summarizer.write(commission)
    if outcome and outcome.summary:
        fold = _with_summary(view, fold, outcome.summary, excerpts, most)
    elif outcome and outcome.error:
        fold = fold._replace(failures=fold.failures + 1, rest=min(2**fold.failures, _LONGEST_REST))
    anchored = view.with_decisions(fold=fold)
    if ceiling is not None and anchored.tokens > ceiling:
        anchored = view.with_decisions(fold=fold._replace(narrative=extractive))
    return anchored, outcome


def with_room_for_summary(view: View, limits: Limits, config: ContextConfig) -> View:
    """For a view that was folded some steps ago, and may have filled up since."""
    if limits.ceiling is None or view.tokens <= limits.ceiling - 2 * _lengths(limits.ceiling)[0]:
        return view
    return shrink(view, (lasting_tokens(view) + limits.ceiling) // 2, config, recall=limits.recall)


def prepare_ahead(
    view: View, summarizer: Summarizer, limits: Limits, config: RunnableConfig, drafts: Drafts
) -> None:
    """Starts on the next summary once a fold is in sight."""
    fold, ceiling, recall = view.decisions.fold or Fold(0, ""), limits.ceiling, limits.recall
    near = bool(view.decisions.cuts or fold.steps) or (ceiling is not None and view.tokens > 0.7 * ceiling)
    if not near:
        return
    start = fold.summary.steps if fold.summary else 0
    begun = drafts.begun(view.log, start, view.settled, config)
    if not all(draft.done() for draft in begun.values()):
        return
    span = view.log.steps[max(begun, default=start) : view.settled]
    enough = min(_SPAN_TO_WRITE_AHEAD, ceiling // 3) if ceiling else _SPAN_TO_WRITE_AHEAD
    if sum(entry.tokens for step in span for entry in step.entries) > enough and _deserves_summary(
        view, fold.summary, view.settled, summarizer, recall
    ):
        commission = Commission(view.log, fold.summary, view.settled, *_lengths(ceiling), recall, config)
        drafts.begin(commission)


def _lengths(ceiling: int | None) -> tuple[int, int]:
    """The tokens of summary to ask for, and the most to accept."""
    return (
        (SUMMARY_TOKENS, _LONGEST)
        if ceiling is None
        else (min(SUMMARY_TOKENS, ceiling // 8), min(_LONGEST, ceiling // 3))
    )


def _without_a_call(log: Log, fold: Fold, room: int) -> str | None:
    """The narrative, if too little has been said since the summary for a new one to be any shorter."""
    prose = unsummarised_prose(log, fold)
    tokens = log.counter.text(prose)
    whole = "\n\n".join(filter(None, (fold.summary and fold.summary.text, prose)))
    if tokens <= MOST_QUOTED and log.counter.text(whole) <= room:
        return whole
    return fold.narrative if tokens < SUMMARY_TOKENS else None


def _with_summary(view: View, fold: Fold, summary: Summary, excerpts: int, most: int) -> Fold:
    narrative = narrate(view.log.steps[: fold.steps], summary, excerpts, most, view.log.counter)
    return fold._replace(summary=summary, narrative=narrative, failures=0, rest=0)


def _deserves_summary(
    view: View, earlier: Summary | None, steps: int, summarizer: Summarizer, recall: bool
) -> bool:
    span = view.log.steps[earlier.steps if earlier else 0 : steps]
    kind = summarizer.config.conversation
    if kind == "small_talk" or (kind == "auto" and _is_small_talk(span)):
        return False
    # Calls and results alone are what the ledger is for, as long as the model can read them back.
    return any(step.head.text.strip() or not recall for step in span if step.head.kind != "user") or any(
        step.head.kind == "user" for step in span if view.decisions.fold and view.decisions.fold.dropped
    )


def _is_small_talk(span: Sequence[Step]) -> bool:
    return not any(
        head.calls or len(head.text) > _LONGEST_SMALL_TALK or head.names or _AMOUNT.search(head.text)
        for head in (step.head for step in span)
    )
