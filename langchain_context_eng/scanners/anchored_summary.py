"""Replacing old steps with a summary under fixed headings, written by a model."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from .. import options
from ..compaction.config import SECTIONS, ContextConfig
from ..compaction.summary.anchoring import anchor
from ..compaction.summary.writer import Summarizer, SummarizerLike
from ..effects import Routine, computed
from ..history.view import View
from ..messages.replies import UnusableReply
from ..scanning.request import Request
from ..scanning.result import Compacted
from ..scanning.scanner import OnError
from ..tokens.counter import CounterLike
from .triggered import TriggeredScanner, trim_for
from .trimming import record_room, start_of_last


def summary_config(sections: Iterable[str] | None, on_error: OnError, timeout: float) -> ContextConfig:
    headings = SECTIONS if sections is None else options.strings("sections", sections, least=1)
    options.positive("timeout", timeout)
    # Whoever asks for a summary by name wants one of small talk too.
    return ContextConfig(
        conversation="factual",
        summary_sections=headings,
        summary_timeout=timeout,
        on_error=on_error or "ignore",
    )


class AnchoredSummaryScanner(TriggeredScanner):
    """Merges all but the last `keep_last_n` messages into a running summary whenever the window fills.

    They are rounded up to whole steps.
    """

    tier = "semantic"

    def __init__(
        self,
        model: SummarizerLike,
        keep_last_n: int = 5,
        sections: Iterable[str] | None = None,
        trigger_utilization: float = 0.8,
        model_limit: int | None = None,
        on_error: OnError = "ignore",
        *,
        timeout: float = 60.0,
        counter: CounterLike | None = None,
    ) -> None:
        super().__init__(trigger_utilization, model_limit, on_error, counter)
        self.keep_last_n = options.whole_number("keep_last_n", keep_last_n, least=0)
        self._summarizer = Summarizer(model, summary_config(sections, on_error, timeout), "model")

    def compact(self, view: View, request: Request) -> Routine[Compacted]:
        folded = yield from computed(partial(self._fold, view, request), slow=True)
        if not self.is_worthwhile(view, view.tokens - folded.tokens, request):
            return Compacted(view)
        # A summary may take some of what the fold freed, but not so much that the next step folds again.
        trigger = self.room(request, self.trigger_utilization)
        ceiling = trigger if folded.tokens < trigger else view.tokens
        # Where the model can recall, the engine saves itself some summaries. Here they are asked for.
        anchored, outcome = yield from anchor(
            folded, self._summarizer, replace(request.limits, ceiling=ceiling, now=True), request.config
        )
        if outcome is None:
            return Compacted(anchored)
        if outcome.error and self.on_error == "raise":  # set after construction, as `@context_check` does
            raise UnusableReply(outcome.error)
        usage = {"input_tokens": outcome.input_tokens, "output_tokens": outcome.output_tokens}
        return Compacted(anchored, usage, outcome.error)

    def _fold(self, view: View, request: Request) -> View:
        room = self.room(request, self.trigger_utilization)
        trim = trim_for(view, room, request)
        cut = start_of_last(view, self.keep_last_n)
        return trim.before(cut, record_room(min(room, view.tokens) - trim.fixed))
