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
from ..history.view import View
from ..memory.recall import PAGE_TOKENS
from ..messages.content import attachments_of
from ..messages.replies import usage_of
from ..tokens.calibration import Calibration
from ..tokens.tools import ToolSet
from .room import Room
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
    fixed: int = 0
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
        return bool(log.rounds) and log.rounds[-1].chain == self.chain

    def is_outdated(self, log: Log, room: Room) -> bool:
        """Whether there is now much more room, or the history was changed in any way but by adding to it."""
        if room.window and self.window and room.window - room.fixed(log) > 1.1 * (self.window - self.fixed):
            return True
        return self.chain not in (None, log.chain) and not log.has_passed(self.chain)

    def is_extended_by(self, view: View, history: Log, tools: ToolSet) -> bool | None:
        """Whether the view begins with the last request. None if that was made elsewhere."""
        if not self.fingerprint:
            return None
        if _fingerprint(view.entries[: self.entries], tools) != self.fingerprint:
            return False
        return True if self.chain == history.chain or self.was_answered_in(history) else None

    def record(self, history: Log, view: View, room: Room, page_scale: float) -> None:
        """Notes that this view is being sent."""
        limits = room.limits(self.calibration, signed=view.log.signed)
        self.chain, self.usage_counted = history.chain, False
        self.history_entries, self.history_tokens = len(history.messages), history.tokens
        self.entries, self.tokens = len(view.entries), view.tokens + room.overhead
        self.fingerprint = _fingerprint(view.entries, room.tools)
        self.window, self.fixed, self.recall = room.window, room.fixed(history), limits.recall
        if limits.ceiling is not None:
            # A quarter of the room is what the newest results are sure of.
            page = (limits.ceiling - view.tokens_by_kind["system"]) // 5 - 60
            self.page_tokens = max(50, min(PAGE_TOKENS, int(page * page_scale)))

    def calibrate(self, log: Log, room: Room) -> None:
        if not log.counter.approximate or not log.rounds or log.chain == self.chain:
            return
        point, known, window = log.rounds[-1], self.calibration, room.window
        reported = usage_of(point.reply.message).get("input_tokens")
        # Blocks from server-side tools mean that the report adds up several requests.
        if not reported or attachments_of(point.reply.message):
            return
        whole = point.tokens + room.fixed(log)
        if not self.was_answered_in(log):
            # The reply saw at most the whole history, so a report above that can only mean a low estimate.
            if reported > known.real(whole):
                self.calibration = known.learn(whole, reported, window)
        elif whole < 1.2 * self.tokens or reported < known.real((whole + self.tokens) // 2):
            # Any other report was on the whole history, sent before this engine was in use.
            self.calibration = known.learn(self.tokens, reported, window)


def _fingerprint(entries: Sequence[Entry], tools: ToolSet) -> str:
    return hashlib.blake2b((tools.key + "".join(map(_key, entries))).encode(), digest_size=8).hexdigest()
