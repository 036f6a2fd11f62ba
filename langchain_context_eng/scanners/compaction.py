"""Folding old steps into a record when the window fills."""

from __future__ import annotations

from functools import partial

from .. import options
from ..effects import Routine, computed
from ..history.view import View
from ..scanning.request import Request
from ..scanning.result import Compacted
from ..scanning.scanner import OnError
from ..tokens.counter import CounterLike
from .triggered import TriggeredScanner, trim_for
from .trimming import last_resort, record_room


class CompactionScanner(TriggeredScanner):
    """Past `trigger_utilization`, keeps the newest steps that fit the target, and a record of the rest.

    Both are shares of the window, tools included.
    """

    def __init__(
        self,
        trigger_utilization: float = 0.8,
        target_utilization: float = 0.6,
        model_limit: int | None = None,
        on_error: OnError = "ignore",
        *,
        counter: CounterLike | None = None,
    ) -> None:
        super().__init__(trigger_utilization, model_limit, on_error, counter)
        self.target_utilization = options.fraction("target_utilization", target_utilization)
        if target_utilization > trigger_utilization:
            raise ValueError(
                f"target_utilization ({target_utilization}) cannot be above "
                f"trigger_utilization ({trigger_utilization})"
            )

    def compact(self, view: View, request: Request) -> Routine[Compacted]:
        return Compacted((yield from computed(partial(self._fold, view, request), slow=True)))

    def _fold(self, view: View, request: Request) -> View:
        target = self.room(request, self.target_utilization)
        trim = trim_for(view, target, request)
        record = record_room(target - trim.fixed)
        folded = trim.before(trim.first_to_keep(target - trim.fixed - record), record)
        if folded.tokens > self.room(request, 1):
            return last_resort(folded, self.room(request, self.trigger_utilization), request.limits)
        return folded if self.is_worthwhile(view, view.tokens - folded.tokens, request) else view
