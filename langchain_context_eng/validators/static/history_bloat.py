"""How much of a request is old talk."""

from __future__ import annotations

from ... import options
from ...scanning.request import Request
from ...scanning.result import ScanResult
from ...scanning.scanner import OnError
from ...tokens.breakdown import DEFAULT_MODEL_LIMIT
from ...tokens.counter import CounterLike
from ..catalogue import found
from ..validator import RuleOfThumb

_CROWDED = 0.5  # of the window; in an emptier one, talk crowds nothing out


class HistoryBloatDetector(RuleOfThumb):
    """Fails if user and assistant turns take more than `max_history_pct` of the request.

    Every plain chat gets there, so `selective` also waits until the window is half full.
    """

    def __init__(
        self,
        max_history_pct: float = 0.6,
        on_error: OnError = None,
        *,
        counter: CounterLike | None = None,
        selective: bool = False,
    ) -> None:
        super().__init__(on_error, counter=counter, selective=selective)
        self.max_history_pct = options.fraction("max_history_pct", max_history_pct)

    def scan(self, request: Request) -> ScanResult:
        by_kind, total = request.view.tokens_by_kind, request.tokens
        history = by_kind["user"] + by_kind["assistant"]
        share = history / total if total else 0.0
        metadata = {"history_pct": share, "history_tokens": history, "total_tokens": total}
        roomy = total < _CROWDED * (request.model_limit or DEFAULT_MODEL_LIMIT)
        if share <= self.max_history_pct or (self.selective and roomy):
            return {"passed": True, "score": share, "metadata": metadata}
        # Only advice: a full window has a warning of its own.
        message = f"user and assistant turns take {share:.0%} of the request's {total:,} tokens"
        findings = [found("CE102", "info", message, "history")]
        return {"passed": False, "score": share, "metadata": metadata, "findings": findings}
