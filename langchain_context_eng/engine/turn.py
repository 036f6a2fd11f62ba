"""The driver: everything that happens before one model call."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from time import perf_counter
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig

from ..compaction.config import ContextStrategy
from ..compaction.policy import COMPACT_TOOL, Limits, compact
from ..compaction.summary.anchoring import anchor, prepare_ahead, with_room_for_summary
from ..effects import Routine, computed
from ..errors import ContextBlocked, ContextDoesNotFit
from ..history.decisions import Fold
from ..history.thinking import without_stale_thinking
from ..history.view import View
from ..scanning.reporting import Report, thread_of
from ..scanning.request import Request
from ..scanning.verdicts import compaction_report
from ..tokens.tools import read_tools
from . import accounting
from .continuity import Continuity
from .engine import Engine
from .reports import repair_report, summary_report
from .room import Room

_QUICK_COMPACTION = 60_000  # tokens in the view; more than this is compacted off the event loop
_QUICK_EVICTION = 2_000_000  # bytes; making room for more frees so many other threads' objects that it shows


class Turn:
    view: View
    """The request as it now stands."""

    def __init__(
        self,
        engine: Engine,
        config: RunnableConfig,
        tools: Iterable[Any] | None,
        window: int | None,
        reply_limit: int | None = None,
    ) -> None:
        self.engine, self.config, self.thread = engine, config, thread_of(config)
        toolset = read_tools(tools, engine.counter)
        self.room = Room(window, reply_limit, toolset, engine.counter, engine.config, bool(engine.summarizer))
        self._reports: list[Report] = []
        self._continuity = Continuity(engine, self.thread)
        self._summarised: Fold | None = None
        """The last fold that the summariser was offered."""

    def open(self, messages: list[BaseMessage], state: Mapping[str, Any] | None) -> Routine[None]:
        """Reads the history and applies the decisions so far, which are worked out if none are stored."""
        self.view = yield from self._continuity.resume(messages, state or {}, self.room)
        self.history, self.progress = self._continuity.history, self._continuity.progress
        self._summarised = self.view.decisions.fold

    def prepare(self, *, repairs_are_sent: bool = True) -> Routine[None]:
        """Runs the pre checks, then compacts. Leaves the request in `view`."""
        progress = self.progress
        if progress.was_answered_in(self.history) and not progress.usage_counted:
            progress.telemetry.add_usage(self.history.rounds[-1].reply.message)
        if report := repair_report(self.history, progress.history_entries, sent=repairs_are_sent):
            self._reports.append(report)
        try:
            yield from self._check()
            asked = any(entry.call and entry.call.name == COMPACT_TOOL for entry in self.view.unseen)
            yield from self.compact(now=True) if asked else self.compact()
        except Exception:
            yield from self.publish()
            raise
        yield from self.publish()
        accounting.count_request(progress, self.view, self.history.tokens, self.room)
        self.progress.record(self.history, self.view, self.room, self.engine.page_scale)

    def tighten(self, window: int | None, share: float) -> Routine[bool]:
        """After an overflow error: keeps at most that share of what can shrink, if it can."""
        self.room = self.room._replace(window=window)
        fixed, limits = self.view.tokens_by_kind["system"], self.limits
        ceiling = fixed + int(share * (self.view.tokens - fixed))
        if limits.ceiling is not None and limits.ceiling <= ceiling:
            yield from self.compact("overflow")
        else:
            try:
                yield from self.compact("overflow", ceiling=ceiling)
            except ContextDoesNotFit:
                return False  # that ceiling was a guess, so the provider's error says more
        yield from self.publish()
        self.progress.record(self.history, self.view, self.room, self.engine.page_scale)
        return True

    @property
    def limits(self) -> Limits:
        return self.room.limits(self.progress.calibration, signed=self.view.log.signed)

    @property
    def request(self) -> Request:
        return Request(self.view, self.room.tools, self.room.window, self.config, self._continuity.previous)

    def compact(self, cause: str = "", **demands: Any) -> Routine[None]:
        """`demands` override fields of `limits`."""
        engine, before, started = self.engine, self.view, perf_counter()
        self.view = yield from self._continuity.caught_up(self.view, self.room)
        self.progress.calibrate(self.history, self.room)
        limits = self.limits._replace(**demands) if demands else self.limits
        slow = self.view.tokens > max(_QUICK_COMPACTION, limits.ceiling or 0) or limits.now
        view, reason = yield from computed(partial(compact, self.view, limits, engine.config), slow=slow)
        if not reason and view.decisions is not before.decisions:
            reason = "replayed"
            if engine.summarizer and view.decisions.fold != self._summarised:
                view = with_room_for_summary(view, limits, engine.config)
        managed = engine.config.strategy != ContextStrategy.NONE
        if managed and limits.ceiling is not None and view.tokens > limits.ceiling:
            window = self.room.window or self.progress.calibration.real(limits.ceiling + self.room.overhead)
            raise self.room.refusal(view, self.progress.calibration, window)
        view = yield from self._summarise(view, limits)
        if view.log.signed and not self._continuity.signatures_hold(view, self.room):
            view = without_stale_thinking(view)
        if reason:
            accounting.count_compaction(self.progress, before, view, self.room)
            was, now = (each.tokens + self.room.tools.tokens for each in (before, view))
            done = {"reason": cause or reason, "cut": len(view.decisions.cuts), "folded_steps": view.folded}
            milliseconds = 1000 * (perf_counter() - started)
            self._reports.append(compaction_report("Compaction", was, now, milliseconds, done))
        self.view = view

    def publish(self, reports: Sequence[Report] = ()) -> Routine[None]:
        reports, self._reports = [*self._reports, *reports], []
        yield from self.engine.reporter.publish(reports, self.config)

    def count_reply(self, reply: BaseMessage) -> None:
        self.progress.telemetry.add_usage(reply)
        self.progress.usage_counted = True

    def close(self) -> Routine[dict[str, Any]]:
        """Remembers the request as sent, and returns what a graph should store of it."""

        def remember() -> dict[str, Any]:
            self._continuity.remember(self.view, self.room)
            return self.update()

        previous = self._continuity.previous
        growth = self.history.size - (previous.view.log.size if previous else 0)
        return computed(remember, slow=growth > _QUICK_EVICTION)

    def update(self) -> dict[str, Any]:
        return self._continuity.hand_on(self.view)

    def _check(self) -> Routine[None]:
        request, number = self.request, len(self.history.rounds)
        for place, scanner in enumerate(self.engine.scanners):
            if scanner.timing != "pre" or (number + 1) % scanner.every_n_steps:
                continue
            result, report, view, blocks = yield from scanner.judge(request)
            self._reports.append(report)
            if blocks:
                raise ContextBlocked(scanner.message, scanner.get_name())
            if view:
                if report.event.event_type == "compaction":
                    accounting.count_compaction(self.progress, self.view, view, self.room)
                self.view = view
            elif (rewritten := result["rewritten_messages"]) is not None:
                self.view = yield from self._continuity.start_over(self.view, rewritten, place, self.room)
                self._summarised = self.view.decisions.fold
            request.view = self.view

    def _summarise(self, view: View, limits: Limits) -> Routine[View]:
        summarizer, drafts, fold = self.engine.summarizer, self.engine.drafts, view.decisions.fold
        if not summarizer or self.engine.config.strategy != ContextStrategy.PROGRESSIVE:
            return view
        if fold and fold != self._summarised:
            started = perf_counter()
            view, outcome = yield from anchor(view, summarizer, limits, self.config, drafts)
            self._summarised = view.decisions.fold
            if outcome:
                spent = outcome.input_tokens, outcome.output_tokens
                accounting.count_summary(self.progress, self.room, *spent, failed=bool(outcome.error))
                self._reports.append(summary_report(outcome, 1000 * (perf_counter() - started)))
        if drafts:
            prepare_ahead(view, summarizer, limits, self.config, drafts)
        return view
