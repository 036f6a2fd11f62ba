"""Offering each new fold to the summariser."""

from __future__ import annotations

from time import perf_counter

from ..compaction.config import ContextStrategy
from ..compaction.summary.anchoring import anchor, prepare_ahead
from ..effects import Routine
from .accounting import count_summary
from .call import ModelCall
from .reports import summary_report


def summarise(call: ModelCall) -> Routine[None]:
    engine, fold = call.engine, call.view.decisions.fold
    if not engine.summarizer or engine.config.strategy != ContextStrategy.PROGRESSIVE:
        return
    limits = call.demanded_limits()
    if fold and fold != call.summarised:
        started = perf_counter()
        call.view, outcome = yield from anchor(
            call.view, engine.summarizer, limits, call.config, engine.drafts
        )
        call.summarised = call.view.decisions.fold
        if outcome:
            count_summary(call, outcome)
            call.reports.append(summary_report(outcome, call.view, 1000 * (perf_counter() - started)))
    if engine.drafts:
        prepare_ahead(call.view, engine.summarizer, limits, call.config, engine.drafts)
