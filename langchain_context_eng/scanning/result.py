"""What a scanner finds."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, Literal, NamedTuple, TypedDict

from langchain_core.messages import BaseMessage

from ..history.view import View

Severity = Literal["info", "warning", "critical"]


@dataclass(slots=True)
class Finding:
    """One fault: what it is, where it is, and what to do about it."""

    scanner_name: str
    severity: Severity
    message: str
    suggestion: str = ""
    metadata: dict[str, Any] = field(default_factory=dict)
    code: str = ""
    """Stable across releases, such as `CE101`."""
    index: int | None = None
    """Of the message at fault, in the list that was checked."""
    role: str | None = None
    tool_name: str | None = None
    culprit: str = ""
    """The text or thing at fault. With the code and the place, it tells a new finding from a standing one."""
    unquoted: str = ""
    """What is logged in place of a message that quotes the conversation."""

    @property
    def place(self) -> str:
        """Such as `messages[2] (tool)`, `tool search` or `request`."""
        if self.tool_name is not None:
            return f"tool {self.tool_name}"
        return "request" if self.index is None else f"messages[{self.index}] ({self.role})"

    def to_dict(self) -> dict[str, Any]:
        """Its fields, ready for JSON."""
        return dict(zip(self.__slots__, _FIELDS(self), strict=True))


_FIELDS = attrgetter(*Finding.__slots__)  # a standing finding is sent with every round's events


class ScanResult(TypedDict, total=False):
    """The dict that a scan returns. Ours have every key, and one that you write needs only `passed`."""

    passed: bool
    score: float
    metadata: dict[str, Any]
    rewritten_messages: list[BaseMessage] | None
    findings: Sequence[Finding]
    error: str | None
    """Why the check could not be made. Such a result has not passed."""


class Compacted(NamedTuple):
    """What a built-in compactor returns, so that the engine can keep its decisions."""

    view: View
    metadata: dict[str, Any] | None = None
    error: str | None = None
    """What went wrong, where the compactor found another way."""
