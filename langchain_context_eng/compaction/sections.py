"""A headed list in a record."""

from __future__ import annotations

from collections.abc import Iterable

from ..tokens.counter import TokenCounter
from .names import within

ESTIMATE_SLACK = 1.25


def section(heading: str, newest_first: Iterable[str], room: int, counter: TokenCounter) -> str:
    """The newest lines that fit, oldest first."""
    lines = within(newest_first, room * ESTIMATE_SLACK)
    while lines:
        text = "\n".join((heading, *reversed(lines)))
        if (tokens := counter.text(text)) <= room:
            return text
        lines = lines[: min(len(lines) - 1, len(lines) * room // tokens)]
    return ""
