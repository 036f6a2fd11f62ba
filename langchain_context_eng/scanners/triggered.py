"""What the compactors that fold at a share of the window have in common."""

from __future__ import annotations

from dataclasses import replace

from .. import options
from ..compaction.shortening import exchange_tokens, user_turns
from ..effects import Routine
from ..history.by_history import ByHistory
from ..history.decisions import NO_DECISIONS, Decisions
from ..history.view import View
from ..memo import MEGABYTE
from ..scanning.reporting import thread_of
from ..scanning.request import Request
from ..scanning.result import Compacted
from ..scanning.scanner import OnError, Scanner
from ..tokens.breakdown import DEFAULT_MODEL_LIMIT
from ..tokens.counter import CounterLike
from .trimming import Trim

_USER_TURNS_SHARE = 0.75
_LEAST_GAIN = 0.05


class TriggeredScanner(Scanner):
    """Folds once the request passes `trigger_utilization`, and keeps to that fold until it does again."""

    def __init__(
        self,
        trigger_utilization: float,
        model_limit: int | None,
        on_error: OnError,
        counter: CounterLike | None,
    ) -> None:
        super().__init__(on_error, model_limit=model_limit, counter=counter)
        self.trigger_utilization = options.fraction("trigger_utilization", trigger_utilization)
        self._past: ByHistory[Decisions] = ByHistory(16 * MEGABYTE)
        """Outside an engine nothing else keeps them."""

    def compact(self, view: View, request: Request) -> Routine[Compacted]:
        raise NotImplementedError

    def scan(self, request: Request) -> Routine[Compacted]:
        view, log, thread = request.view, request.view.log, thread_of(request.config)
        fresh = view.decisions == NO_DECISIONS
        is_full = view.tokens > self.room(request, self.trigger_utilization)
        if fresh and is_full and (past := self._past.latest(thread, log)):
            view = View(log, past.value.valid_for(log))
        compacted = Compacted(view)
        if view.tokens > self.room(request, self.trigger_utilization):
            compacted = yield from self.compact(view, request)
        if fresh and compacted.view is not request.view:
            self._past.put(thread, log.chain, compacted.view.decisions, compacted.view.decisions.size)
        return compacted

    def limit(self, request: Request) -> int:
        return self.model_limit or request.model_limit or DEFAULT_MODEL_LIMIT

    def room(self, request: Request, utilization: float) -> int:
        """What that share of the window leaves for messages."""
        return int(utilization * self.limit(request)) - request.tools.tokens

    def is_worthwhile(self, view: View, gain: int, request: Request) -> bool:
        """Where what cannot go is itself over the trigger, this keeps every step from folding."""
        least = _LEAST_GAIN * self.trigger_utilization * self.limit(request)
        return gain > least or (gain > 0 and view.tokens > self.room(request, 1))


def trim_for(view: View, target: int, request: Request) -> Trim:
    """User turns stay, unless they would leave the rest too little of the target."""
    free = target - view.tokens_by_kind["system"]
    fits = exchange_tokens(view, user_turns(view)) <= _USER_TURNS_SHARE * free
    return Trim(view, replace(request.limits, ceiling=target), keep_user_turns=fits)
