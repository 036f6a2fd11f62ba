"""All that must outlive a model call, and the form in which a graph stores it.

The names of these fields are a stored format. To change one, raise `FORMAT`, add a case to `migration.py`,
and add a sample to `tests/stored`.
"""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

from pydantic import TypeAdapter

from ..history.answers import PAGE_TOKENS
from ..history.decisions import FORMAT, NO_DECISIONS, Decisions
from ..history.entry import Entry
from ..history.log import Log
from ..tokens.calibration import Calibration
from ..tokens.tools import ToolSet
from .cache_record import CacheRecord
from .learned import Learned, Reports
from .telemetry import ContextTelemetry

_BYTES_PER_RECORD = 1_500


@dataclass(frozen=True)
class SentRequest:
    chain: str | None = None
    """Of the history that it was made from. None before the first request."""
    history_messages: int = 0
    history_tokens: int = 0
    entries: int = 0
    tokens: int = 0
    """As estimated, with the tool schemas."""
    fingerprint: str = ""
    """Of what was sent. Empty where the request was only worked out afterwards."""
    sent_at: float | None = None
    window: int | None = None
    fixed: int = 0
    """The tokens of the system prompt and the tool schemas."""
    recall: bool = False
    passages: int = 0
    """The tokens that were allowed for recalled passages, if it held any."""
    sparing: bool = False
    """Whether they were chosen as for an agent."""
    usage_counted: bool = False
    """Whether telemetry already has the reply."""

    def is_continued_in(self, log: Log) -> bool:
        """Whether the log is this request's history, or has only added to it."""
        return self.chain == log.chain or log.has_passed(self.chain)

    def was_answered_in(self, log: Log) -> bool:
        """Whether the log's latest reply answers this request."""
        return bool(log.rounds) and log.rounds[-1].chain == self.chain


@dataclass
class Figures:
    """The part of the record that changes on every call."""

    last: SentRequest = field(default_factory=SentRequest)
    calibration: Calibration = field(default_factory=Calibration)
    cache: CacheRecord = field(default_factory=CacheRecord)
    learned: Learned = field(default_factory=Learned)
    reports: Reports = field(default_factory=Reports)
    page_tokens: int = PAGE_TOKENS
    """The most that a tool of ours should return at once."""
    compacted_for: str = ""
    """The reason for the latest compaction, so that a thread's states can explain it."""
    compaction_owed: bool = False
    """Whether one was asked for that only the next model call can make."""
    rewriters: frozenset[int] = frozenset()
    """The places, among the scanners, of those that have rewritten messages."""
    rewritten: bool = False
    """Whether the last request was made from other text than the state holds."""
    telemetry: ContextTelemetry = field(default_factory=ContextTelemetry)


@dataclass
class ThreadRecord(Figures):
    """A graph stores it under two keys, so that a checkpoint repeats the decisions only when they change."""

    decisions: Decisions = NO_DECISIONS

    @property
    def size(self) -> int:
        """In bytes. Records share their decisions, but any of them may be the last to hold those."""
        return _BYTES_PER_RECORD + self.decisions.size

    @property
    def figures_data(self) -> dict[str, Any]:
        """By hand, since pydantic would take a tenth of a step over it."""
        cache = self.cache
        return {
            "version": FORMAT,
            "last": {**vars(self.last)},
            "calibration": [*self.calibration],
            "cache": {
                **vars(cache),
                "held": [{**vars(prefix)} for prefix in cache.held],
                "pace": {**vars(cache.pace)},
                "forecast": {**vars(cache.forecast)},
            },
            "learned": {**vars(self.learned)},
            "reports": {**vars(self.reports)},
            "page_tokens": self.page_tokens,
            "compacted_for": self.compacted_for,
            "compaction_owed": self.compaction_owed,
            "rewriters": sorted(self.rewriters),
            "rewritten": self.rewritten,
            "telemetry": {**vars(self.telemetry)},
        }

    @classmethod
    def from_data(cls, figures: Mapping[str, Any], decisions: Decisions = NO_DECISIONS) -> ThreadRecord:
        return cls(**vars(_FIGURES.validate_python(figures)), decisions=decisions)

    def copy(self) -> ThreadRecord:
        return ThreadRecord(**{**vars(self), "telemetry": copy(self.telemetry)})


_FIGURES = TypeAdapter(Figures)


def fingerprint_of(entries: Sequence[Entry], tools: ToolSet) -> str:
    keys = tools.key + "".join(map(attrgetter("key"), entries))
    return hashlib.blake2b(keys.encode(), digest_size=8).hexdigest()
