"""Results that hold again what an earlier one held."""

from __future__ import annotations

from ..history.entry import Entry

_MOSTLY = 0.6


def supersedes(later: Entry, earlier: Entry) -> bool:
    """For two results of equal calls. A stub such as "unchanged" shares no lines with the real text."""
    return later.text == earlier.text or share_repeated(later, earlier) >= _MOSTLY


def share_repeated(later: Entry, earlier: Entry) -> float:
    """Of the earlier result's lines."""
    lines = _lines(earlier)
    return len(lines & _lines(later)) / len(lines) if lines else 0


def _lines(result: Entry) -> set[str]:
    """Without line numbers, which one insertion shifts."""
    return {line.lstrip("0123456789 \t→|:") for line in result.text.splitlines()} - {""}
