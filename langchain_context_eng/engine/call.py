"""One model call, as the passes see it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig

from ..compaction.limits import Limits
from ..compaction.policy import COMPACT_TOOL
from ..effects import Routine
from ..history.decisions import Fold
from ..history.log import Log
from ..history.view import View
from ..providers.description import Provider
from ..scanning.reporting import Report, thread_of
from ..scanning.request import Request
from ..tokens.tools import read_tools
from .budget import Budget
from .cache_plan import CachePlan
from .cache_record import CacheRecord
from .engine import Engine
from .record import SentRequest, ThreadRecord, fingerprint_of
from .telemetry import ContextTelemetry


@dataclass(frozen=True)
class Demand:
    """A compaction that the policy did not choose."""

    reason: str
    ceiling: int | None = None
    """Below the window's."""
    everything: bool = False


@dataclass(eq=False)
class ModelCall:
    engine: Engine
    messages: list[BaseMessage]
    """As the caller gave them, the system prompt included."""
    config: RunnableConfig
    budget: Budget
    state: Mapping[str, Any] | None = None
    """The graph's, where the caller has one that can hold the thread's record."""
    repairs_are_sent: bool = True
    demand: Demand | None = None
    reports: list[Report] = field(default_factory=list)
    """Those not yet published."""
    thread: str | None = field(init=False)

    # Set by `reading.read`.
    given: Log = field(init=False)
    give_back: Callable[[], None] = field(init=False)
    """Lets the conversation's next call grow that log."""

    # Set by `reading.open_view`.
    log: Log = field(init=False)
    """The history as it may be shown: the one given, after any scanner's rewrite."""
    record: ThreadRecord = field(init=False)
    view: View = field(init=False)
    """The request as it now stands."""
    opened: View = field(init=False)
    """As it stood before any scanner's decisions."""
    telemetry_before: ContextTelemetry = field(init=False)
    previous: Request | None = None
    """The conversation's last request, if this process sent it."""
    first_missed: int | None = None
    """Without a stored record, the first round whose decisions this process has yet to work out."""
    replayed: ThreadRecord | None = None
    """As it stood at the latest round, if that had to be worked out."""
    summarised: Fold | None = None
    """The last fold that the summariser was offered."""

    # Set by `fitting.fit`.
    limits: Limits = field(init=False)

    # Set by `caching`.
    cache_before: CacheRecord = field(init=False)
    """Without this request, which may yet be rejected and made again."""
    cache_is_cold: bool = False
    cache_plan: CachePlan | None = None

    def __post_init__(self) -> None:
        self.thread = thread_of(self.config)

    @classmethod
    def of(
        cls,
        engine: Engine,
        messages: Sequence[BaseMessage],
        config: RunnableConfig,
        tools: Iterable[Any] | None,
        provider: Provider,
        state: Mapping[str, Any] | None = None,
    ) -> ModelCall:
        provider = provider if engine.config.cache_marks else provider.unmarked()
        tool_set = read_tools(tools, engine.counter)
        budget = Budget(provider, tool_set, engine.counter, engine.config, engine.selection.budget)
        return cls(engine, list(messages), config, budget, state)

    def stored(self, key: str) -> Mapping[str, Any] | None:
        """This engine's part of one of the state's keys."""
        part: Mapping[str, Any] | None = ((self.state or {}).get(key) or {}).get(self.engine.name)
        return part

    def demanded_limits(self) -> Limits:
        """The budget's, with what the application, the agent or a provider's error asks for."""
        limits, demand = self.limits, self.demand
        if demand and demand.everything:
            # The next call fits the view to the window, when the system prompt and the tools are known.
            return replace(limits, now=True, ceiling=None, recall=self.record.last.recall)
        if demand and demand.ceiling is not None:
            return replace(limits, ceiling=demand.ceiling)
        asked = any(entry.call and entry.call.name == COMPACT_TOOL for entry in self.view.unseen)
        return replace(limits, now=True) if asked or self.record.compaction_owed else limits

    def request(self, view: View | None = None) -> Request:
        """What a scanner is given."""
        tools, window, kept = self.budget.tools, self.budget.window, self.engine.keep_tools
        return Request(view or self.view, tools, window, self.config, self.previous, keep_tools=kept)

    def publish(self, reports: Sequence[Report] = ()) -> Routine[None]:
        reports, self.reports = [*self.reports, *reports], []
        yield from self.engine.reporter.publish(reports, self.config)

    def note_request(self) -> None:
        """Enters the view in the thread's record, as the request that is being sent."""
        view, budget, record = self.view, self.budget, self.record
        record.decisions, record.rewriters = view.decisions, record.rewriters | self.engine.rewriters
        record.compaction_owed = False
        record.page_tokens = budget.page_tokens(record.calibration, self.log, self.engine.page_scale)
        record.last = SentRequest(
            chain=self.log.chain,
            history_messages=len(self.messages),
            history_tokens=self.log.tokens,
            entries=len(view.entries),
            tokens=view.tokens + budget.overhead,
            fingerprint=fingerprint_of(view.entries, budget.tools),
            sent_at=budget.provider.clock(),
            window=budget.window,
            fixed=budget.fixed(self.log),
            recall=budget.can_recall,
            passages=self.limits.passages if view.passages else 0,
            sparing=bool(view.passages) and self.limits.sparing,
        )
