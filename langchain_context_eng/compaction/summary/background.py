"""Summaries that are written ahead of time, so that no step waits for one."""

from __future__ import annotations

from concurrent.futures import Future
from functools import partial

from langchain_core.runnables import RunnableConfig

from ...effects import in_background, run
from ...history.log import Log
from ...memo import Memo
from .writer import SUMMARIES_KEPT, Commission, Outcome, Span, Summarizer, span_of

_BYTES_PER_TOKEN = 8


class Drafts:
    def __init__(self, summarizer: Summarizer) -> None:
        self._summarizer = summarizer
        self._begun: Memo[Span, Future[Outcome]] = Memo(SUMMARIES_KEPT)

    def begin(self, commission: Commission) -> None:
        span = span_of(commission.log, commission.steps, commission.config)
        self._begun.put(
            span, in_background(partial(self._write, commission)), _BYTES_PER_TOKEN * commission.most
        )

    def begun(self, log: Log, start: int, end: int, config: RunnableConfig) -> dict[int, Future[Outcome]]:
        """Those that reach past step `start`, by the step that they reach."""
        found = (
            (number, self._begun.get(span_of(log, number, config))) for number in range(start + 1, end + 1)
        )
        return {number: draft for number, draft in found if draft}

    def collect(self, log: Log, start: int, end: int, config: RunnableConfig) -> Outcome | None:
        """The furthest of those that are done, with what they all cost. Each cost and error is told once."""
        done = [draft.result() for draft in self.begun(log, start, end, config).values() if draft.done()]
        total = Outcome()
        for outcome in done:
            total.summary, total.error = outcome.summary or total.summary, outcome.error or total.error
            total.input_tokens += outcome.input_tokens
            total.output_tokens += outcome.output_tokens
            outcome.error, outcome.input_tokens, outcome.output_tokens = None, 0, 0
        return total if total.summary or total.error else None

    def _write(self, commission: Commission) -> Outcome:
        try:
            return run(self._summarizer.write(commission))
        except Exception as error:  # `on_error="raise"`, but here there is no run to end
            return Outcome(error=self._summarizer.explain(error))
