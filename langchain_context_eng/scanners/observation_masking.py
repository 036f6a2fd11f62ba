"""Replacing old tool results with one-line markers."""

from __future__ import annotations

from collections.abc import Iterable

from .. import options
from ..history.cuts import Cut
from ..scanning.request import Request
from ..scanning.result import Compacted
from ..scanning.scanner import OnError, Scanner
from ..tokens.counter import CounterLike
from .results import mask_old


class ObservationMaskingScanner(Scanner):
    """Masks every tool result but the last `keep_last_n`, and those that the model has yet to see."""

    def __init__(
        self,
        keep_last_n: int = 3,
        on_error: OnError = "ignore",
        *,
        exclude_tools: Iterable[str] = (),
        clear_at_least: int = 0,
        counter: CounterLike | None = None,
    ) -> None:
        """With `clear_at_least`, masking waits until it frees that many tokens, which spares the cache.

        Results of `exclude_tools` stay, and do not count. The metadata has `masked_count`.
        """
        super().__init__(on_error, counter=counter)
        self.keep_last_n = options.whole_number("keep_last_n", keep_last_n, least=0)
        self.exclude_tools = self.keep_tools = frozenset(options.strings("exclude_tools", exclude_tools))
        self.clear_at_least = options.whole_number("clear_at_least", clear_at_least, least=0)

    def scan(self, request: Request) -> Compacted:
        before = request.view
        view = mask_old(
            before, request.limits, Cut("mask"), self.keep_last_n, self.exclude_tools, self.clear_at_least
        )
        return Compacted(view, {"masked_count": len(view.decisions.cuts) - len(before.decisions.cuts)})
