"""What the three entry points share: their options, and their caches."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from copy import copy
from functools import cached_property
from typing import Any

from .. import options
from ..compaction.config import ContextConfig, ContextStrategy
from ..compaction.summary.background import Drafts
from ..compaction.summary.writer import Summarizer, SummarizerLike
from ..history.by_history import ByHistory
from ..memo import MEGABYTE, Memo
from ..memory.selection_scanner import SelectionScanner
from ..scanning.adapters import as_scanners
from ..scanning.reporting import Reporter
from ..scanning.request import Request
from ..tokens.counter import DEFAULT_COUNTER, CounterLike, as_counter
from ..validators.static.defaults import static_validators
from .record import ThreadRecord
from .telemetry import ContextTelemetry

_SAMPLE = "The parser in src/config.py returned 404 for the second request, so the job was retried."


class Engine:
    def __init__(
        self,
        name: str,
        *,
        scanners: Iterable[Any] | None,
        summarizer: SummarizerLike | None,
        model_limit: int | None,
        counter: CounterLike | None,
        config: ContextConfig | None,
        keep_tools: Iterable[str] = (),
    ) -> None:
        if not isinstance(config, ContextConfig | None):
            raise TypeError(f"config must be a ContextConfig, not {config!r:.80}")
        self.name = name
        self.scanners = static_validators() if scanners is None else as_scanners("scanners", scanners)
        self._keep_tools = frozenset(options.strings("keep_tools", keep_tools))
        self.config = config or ContextConfig()
        # The other strategies promise to add nothing.
        default = SelectionScanner(None if self.config.strategy == ContextStrategy.PROGRESSIVE else 0)
        self.selection = next((each for each in self.scanners if isinstance(each, SelectionScanner)), default)
        self.summarizer = None if summarizer is None else Summarizer(summarizer, self.config)
        self.drafts = (
            Drafts(self.summarizer) if self.summarizer and self.config.background_summaries else None
        )
        self.model_limit = options.optional_whole_number("model_limit", model_limit)
        self.counter = as_counter(counter)
        self.page_scale = DEFAULT_COUNTER.text(_SAMPLE) / max(1, self.counter.text(_SAMPLE))
        """Recall measures its pages with the default counter, whichever one the engine has."""
        # A full window and a server that reuses call ids are everyday work here, and no cause for alarm.
        self.reporter = Reporter(
            ("CE004", "CE101") if self.config.strategy != ContextStrategy.NONE else ("CE004",)
        )
        self.rewriters: set[int] = set()
        """The places of the scanners that have rewritten messages in this process."""
        self.records: ByHistory[ThreadRecord] = ByHistory(32 * MEGABYTE)
        """For callers with no state to keep them in. One that is lost is worked out again."""
        self.turns_sent: ByHistory[bool] = ByHistory(2 * MEGABYTE)
        """The histories that were sent with a user turn added."""
        self.last_requests: Memo[Hashable, Request] = Memo(48 * MEGABYTE)
        self.prompts_sent: Memo[Hashable, float] = Memo(MEGABYTE)
        """When each model was last sent each set of tools and system prompt."""
        self.telemetries: Memo[str | None, ContextTelemetry] = Memo(4 * MEGABYTE)

    @cached_property
    def keep_tools(self) -> frozenset[str]:
        """The user's, and those that a scanner is told to exclude."""
        return self._keep_tools.union(*(scanner.keep_tools for scanner in self.scanners))

    def add_telemetry(self, thread: str | None, before: ContextTelemetry, after: ContextTelemetry) -> None:
        """A sub-agent's record starts afresh on each of its runs, so the thread's total is kept here."""
        total = self.telemetries.get(thread)
        is_behind = thread is not None and total is not None and before.requests < total.requests
        self.telemetries.put(thread, total.plus(before, after) if total and is_behind else after)


class EntryPoint:
    """A middleware, a hook or a pipeline."""

    engine: Engine

    def telemetry(self, thread_id: object = None) -> ContextTelemetry:
        """As of this process's latest call on the thread, or its latest call without a thread."""
        known = self.engine.telemetries.get(None if thread_id is None else str(thread_id))
        return copy(known) if known else ContextTelemetry()
