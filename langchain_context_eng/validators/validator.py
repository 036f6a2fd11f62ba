"""What the built-in checks share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from ..scanning.result import ScanResult
from ..scanning.scanner import Scanner

Subject = TypeVar("Subject")
Result = TypeVar("Result")


class Validator(Scanner):
    """Reports, and neither blocks nor rewrites."""

    outcome = "passive"


def once(
    facts: dict[Any, Any], work: Callable[[Subject], Result], subject: Subject, place: int = 0
) -> Result:
    """`work(subject)`, kept among its facts. Equal messages share those, so `place` tells them apart."""
    known: Result | None = facts.get((work, place))
    if known is None:
        known = facts[work, place] = work(subject)
    return known


def own_copy(result: ScanResult, listed: str) -> ScanResult:
    """A remembered result, with lists that the caller may change."""
    metadata = {listed: result["metadata"][listed].copy()}
    return {**result, "metadata": metadata, "findings": [*result["findings"]]}
