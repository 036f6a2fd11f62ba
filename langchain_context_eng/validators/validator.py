"""What the built-in checks share."""

from __future__ import annotations

from collections.abc import Callable

from .. import options
from ..derived import Slot
from ..history.entry import Entry
from ..scanning.result import ScanResult
from ..scanning.scanner import OnError, Scanner
from ..tokens.counter import CounterLike


class Validator(Scanner):
    """Reports, and neither blocks nor rewrites."""

    outcome = "passive"


class RuleOfThumb(Validator):
    """A check whose rule many sound requests break."""

    def __init__(
        self,
        on_error: OnError = None,
        *,
        model_limit: int | None = None,
        counter: CounterLike | None = None,
        name: str | None = None,
        selective: bool = False,
    ) -> None:
        super().__init__(on_error, model_limit=model_limit, counter=counter, name=name)
        self.selective = options.one_of("selective", selective, (True, False))
        """Whether it fails only where breaking the rule is likely to do harm, as the default checks do."""


def once_in_place(audit: Callable[[Entry], ScanResult]) -> Callable[[Entry], ScanResult]:
    """Like `derived`, for a result that names the entry's position. Equal messages share one shelf."""
    slot: Slot[dict[int, ScanResult]] = Slot()

    def remembered(entry: Entry) -> ScanResult:
        by_index = slot.get(entry) or slot.put(entry, {})
        return by_index.get(entry.index) or by_index.setdefault(entry.index, audit(entry))

    return remembered


def own_copy(result: ScanResult, listed: str) -> ScanResult:
    """A remembered result, with lists that the caller may change."""
    metadata = {listed: result["metadata"][listed].copy()}
    return {**result, "metadata": metadata, "findings": [*result["findings"]]}
