"""The few figures that one step leaves for the next."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

from ..history.decisions import VERSION, check_version
from ..history.entry import Entry
from ..history.log import Log
from ..memory.recall import PAGE_TOKENS
from ..tokens.calibration import Calibration
from ..tokens.tools import ToolSet
from .telemetry import ContextTelemetry

_key = attrgetter("key")


@dataclass
class Progress:
    chain: str | None = None
    """The history from which the last request was made."""
    history_entries: int = 0
    history_tokens: int = 0
    entries: int = 0
    tokens: int = 0
    fingerprint: str = ""
    """These three describe that request as it was sent."""
    calibration: Calibration = field(default_factory=Calibration)
    window: int | None = None
    recall: bool = False
    page_tokens: int = PAGE_TOKENS
    usage_counted: bool = False
    """Whether telemetry already has the reply to that request."""
    telemetry: ContextTelemetry = field(default_factory=ContextTelemetry)

    @property
    def data(self) -> dict[str, Any]:
        parts = {"calibration": list(self.calibration), "telemetry": vars(self.telemetry).copy()}
        return {"version": VERSION, **vars(self), **parts}

    @classmethod
    def from_data(cls, data: Mapping[str, Any] | None) -> Progress:
        if not data:
            return cls()
        check_version(data)
        fields: dict[str, Any] = dict(data, calibration=Calibration(*data["calibration"]))
        del fields["version"]
        fields["telemetry"] = ContextTelemetry(**data["telemetry"])
        return cls(**fields)

    def was_answered_in(self, log: Log) -> bool:
        """Whether the log's latest reply answers the request recorded here."""
        return bool(log.points) and log.points[-1].chain == self.chain

    def is_outdated(self, log: Log, window: int | None) -> bool:
        """Whether the window has grown since, or the history was changed in any way but by adding to it."""
        if window and self.window and window > self.window:
            return True
        return self.chain not in (None, log.chain) and not log.has_passed(self.chain)

    def calibrate(self, log: Log, overhead: int, window: int | None) -> None:
        """`overhead` is what a request holds beside its messages."""
        if not log.counter.approximate or not log.points or log.chain == self.chain:
            return
        point, known = log.points[-1], self.calibration
        reported = (vars(point.reply.message).get("usage_metadata") or {}).get("input_tokens")
        if not reported:
            return
        whole = point.tokens + overhead + sum(entry.tokens for entry in log.system)
        if not self.was_answered_in(log):
            # The reply saw at most the whole history, so a report above that can only mean a low estimate.
            if reported > known.real(whole):
                self.calibration = known.learn(whole, reported, window)
        elif whole < 1.2 * self.tokens or reported < known.real((whole + self.tokens) // 2):
            # Any other report was on the whole history, sent before this engine was in use.
            self.calibration = known.learn(self.tokens, reported, window)


def fingerprint(entries: Sequence[Entry], tools: ToolSet) -> str:
    return hashlib.sha256((tools.key + "".join(map(_key, entries))).encode()).hexdigest()[:16]
