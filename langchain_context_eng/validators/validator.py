"""What the built-in checks share."""

from __future__ import annotations

from collections.abc import Callable

from ..derived import Slot
from ..history.entry import Entry
from ..scanning.result import ScanResult
from ..scanning.scanner import Scanner


class Validator(Scanner):
    """Reports, and neither blocks nor rewrites."""

    outcome = "passive"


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
