"""Bringing back hidden passages that bear on the user's last turn."""

from __future__ import annotations

from functools import partial
from operator import attrgetter
from time import perf_counter
from typing import NamedTuple

from langgraph.errors import GraphBubbleUp

from ..compaction.limits import Limits
from ..derived import Slot
from ..effects import Routine, computed
from ..history.decisions import Decisions
from ..history.view import View
from ..memory.question import Question
from ..memory.selection import Selected, hidden_entries, selected
from ..memory.selection_scanner import SelectionScanner
from ..scanning.events import ContextCheckEvent
from ..scanning.reporting import Report
from ..search.passages import Passage
from .call import ModelCall

_NAME = "Selection"


class _Grounds(NamedTuple):
    """All that a selection depends on."""

    chain: str
    turn: str
    decisions: Decisions
    tokens: int
    recall: bool
    settings: SelectionScanner | None
    """None where only words are ranked."""

    @classmethod
    def of(
        cls, view: View, question: Question, limits: Limits, settings: SelectionScanner | None
    ) -> _Grounds:
        chain = view.log.steps[question.last_step].chain
        return cls(chain, question.turn.key, view.decisions, limits.passages, limits.recall, settings)


class _Made(NamedTuple):
    grounds: _Grounds
    selection: Selected


_LATEST: Slot[_Made] = Slot()
"""So that the later rounds of a turn do no ranking."""


def withdraw_passages(call: ModelCall) -> None:
    """They are no part of what has to fit."""
    if call.view.passages:
        call.view = call.view.passages.added_to


def select(call: ModelCall) -> Routine[None]:
    view, limits, started = call.view, call.limits, perf_counter()
    if not (question := _question_in(view, limits)):
        return
    grounds, earlier = _Grounds.of(view, question, limits, call.engine.selection), _LATEST.get(view.log)
    if earlier and earlier.grounds == grounds:
        selection = earlier.selection
    else:
        similar = yield from _similar(call, question)
        choose = partial(selected, view, question, limits, similar)
        selection = yield from computed(choose, slow=question.corpus.is_behind)
        _LATEST.put(view.log, _Made(grounds, selection))
    call.view = _showing(view, question, selection, call.demanded_limits().ceiling, recall=limits.recall)
    now, before = call.view.passages, call.previous.view.passages if call.previous else None
    if now and not (before and (before.handle, before.text) == (now.handle, now.text)):
        sizes = (each.tokens + call.budget.tools.tokens for each in (view, call.view))
        event = ContextCheckEvent(
            "check_result", _NAME, passed=True, latency_ms=1000 * (perf_counter() - started)
        )
        event.tokens_before, event.tokens_after = sizes
        event.metadata["selected"] = selection.handles
        call.reports.append(Report(event))


def tokens_as_sent(view: View, limits: Limits) -> int:
    """Of an earlier request, with its passages. Ranking by words alone gives about the same size."""
    if not (question := _question_in(view, limits)):
        return view.tokens
    grounds, made = _Grounds.of(view, question, limits, None), _LATEST.get(view.log)
    if made is None or made.grounds != grounds:
        made = _LATEST.put(view.log, _Made(grounds, selected(view, question, limits)))
    return _showing(view, question, made.selection, limits.ceiling, recall=limits.recall).tokens


def _question_in(view: View, limits: Limits) -> Question | None:
    """The turn to select for, if anything is hidden and the turn itself is not."""
    if not limits.passages or not (view.decisions.fold or view.decisions.cuts):
        return None
    question = Question.of(view.log)
    is_shown = question and question.turn.handle in map(attrgetter("handle"), reversed(view.entries))
    return question if is_shown else None


def _showing(
    view: View, question: Question, selection: Selected, ceiling: int | None, *, recall: bool
) -> View:
    """Compaction leaves room for passages, unless the newest messages need it."""
    while selection.text:
        enriched = view.with_passages(question.turn, selection.text)
        if ceiling is None or enriched.tokens <= ceiling:
            return enriched
        selection = selection.within(
            selection.tokens - (enriched.tokens - ceiling), view.log.counter, recall=recall
        )
    return view


def _similar(call: ModelCall, question: Question) -> Routine[dict[Passage, float]]:
    settings = call.engine.selection
    if not settings.similarity or not question.query.strip():
        return {}
    try:
        return (yield from settings.similarity.near(question.query, hidden_entries(call.view, question)))
    except Exception as error:
        if settings.on_error == "raise" or isinstance(error, GraphBubbleUp):
            raise
        event = ContextCheckEvent(
            "warning", _NAME, "semantic", passed=False, error=f"{type(error).__name__}: {error}"
        )
        call.reports.append(Report(event, checked=call.view))
        return {}
