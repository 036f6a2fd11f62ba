"""The driver: everything that happens before one model call."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import partial
from time import perf_counter
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig

from ..compactors.config import ContextStrategy
from ..compactors.policy import COMPACT_TOOL, Limits, compact
from ..compactors.summary.anchoring import anchor, prepare_ahead, with_room_for_summary
from ..effects import Steps, computed
from ..errors import ContextBlocked, ContextDoesNotFit
from ..history.decisions import NO_DECISIONS, Decisions, Fold
from ..history.log import Log
from ..history.origins import traced
from ..history.reader import borrowing_log, reading_log
from ..history.thinking import extends, without_stale_thinking
from ..history.view import View
from ..scanning.reporting import Report, thread_of
from ..scanning.request import Request
from ..scanning.state import DECISIONS, PROGRESS
from ..scanning.verdicts import compaction_report
from ..tokens.tools import read_tools
from . import accounting
from .engine import Engine
from .progress import Progress
from .reports import repair_report, summary_report
from .room import Room
from .stateless import catch_up

_QUICK_REQUESTS = 20
_QUICK_COMPACTION = 60_000  # tokens in the view; more than this is compacted off the event loop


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
        self._stored: Mapping[str, Any] | None = None
        self._stateless: list[tuple[Hashable, View]] = []
        """Views whose decisions this process must remember, each with its owner."""
        self._summarised: Fold | None = None
        """The last fold that the summariser was offered."""
        self._missed: tuple[View, Progress, int] | None = None
        """The view as last known, and the first of its log's points that this process did not see."""
        self._kept: Decisions | None = None
        """The decisions about the history itself, once a check has rewritten it into another."""

    def open(self, messages: list[BaseMessage], state: Mapping[str, Any] | None) -> Steps[None]:
        """Reads the history and applies the decisions so far, which are worked out if none are stored."""
        engine, owner = self.engine, (self.engine.name, self.thread)
        progress = ((state or {}).get(PROGRESS) or {}).get(engine.name)
        self._stored = ((state or {}).get(DECISIONS) or {}).get(engine.name)
        log, self._give_back = yield from borrowing_log(
            messages, engine.counter, owner, in_graph=bool(progress)
        )
        self.history = log
        if not log.messages:
            raise ValueError("messages is empty, and a model needs at least one")
        chains = (log.chain, log.points[-1].chain if log.points else None)
        recent = map(engine.last_requests.pop, map(self._conversation, chains))
        self.previous = next(filter(None, recent), None)
        earlier = self.previous.view if self.previous else None
        if not progress:
            # A chain, a new thread, or a graph without a checkpointer whose caller keeps the history.
            self.progress = self._recollect(log, owner, earlier)
            return
        self.progress = Progress.from_data(progress)
        decisions = earlier.decisions if earlier else NO_DECISIONS
        if self._stored != decisions.data:
            decisions = Decisions.from_data(self._stored) if self._stored else NO_DECISIONS
        self._resume(log, owner, decisions, self.progress, earlier)

    def prepare(self) -> Steps[None]:
        """Runs the pre checks, then compacts. Leaves the request in `view`."""
        progress = self.progress
        if progress.was_answered_in(self.history) and not progress.usage_counted:
            progress.telemetry.add_usage(self.history.points[-1].reply.message)
        if report := repair_report(self.history, progress.history_entries):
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

    def tighten(self, window: int | None, share: float) -> Steps[bool]:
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
        return Request(self.view, self.room.tools, self.room.window, self.config, self.previous)

    def compact(self, cause: str = "", **demands: Any) -> Steps[None]:
        """`demands` override fields of `limits`."""
        engine, before, started = self.engine, self.view, perf_counter()
        yield from self._catch_up()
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
        if view.log.signed and not self._signatures_hold(view):
            view = without_stale_thinking(view)
        if reason:
            accounting.count_compaction(self.progress, before, view, self.room)
            sizes = (each.tokens + self.room.tools.tokens for each in (before, view))
            done = {"reason": cause or reason, "cut": len(view.decisions.cuts), "folded_steps": view.folded}
            milliseconds = 1000 * (perf_counter() - started)
            self._reports.append(
                compaction_report("Compaction", next(sizes), next(sizes), milliseconds, done)
            )
        self.view = view

    def publish(self, reports: Sequence[Report] = ()) -> Steps[None]:
        reports, self._reports = [*self._reports, *reports], []
        yield from self.engine.reporter.publish(reports, self.config)

    def count_reply(self, reply: BaseMessage) -> None:
        self.progress.telemetry.add_usage(reply)
        self.progress.usage_counted = True

    def close(self) -> dict[str, Any]:
        """Remembers the request as sent, and returns what a graph should store of it."""
        engine, sent = self.engine, Request(self.view, self.room.tools, self.room.window)
        weight = self.view.log.tokens + 400 * (len(self.view.log.entries) + 4)
        engine.last_requests.put(self._conversation(self.history.chain), sent, weight)
        for owner, view in self._stateless:
            latest = self.view if view.log is self.view.log else view
            engine.past.remember(owner, latest.log, latest.decisions, self.progress)
        return self.update()

    def update(self) -> dict[str, Any]:
        engine = self.engine
        self._give_back()
        engine.telemetries.put(self.thread, self.progress.telemetry)
        update = {PROGRESS: {engine.name: self.progress.data}}
        decisions = (self._kept or self.view.decisions).data
        if decisions != (self._stored or NO_DECISIONS.data):
            update[DECISIONS] = {engine.name: decisions}
        return update

    def _conversation(self, chain: str | None) -> Hashable:
        return chain if self.thread is None else (self.thread,)

    def _recollect(self, log: Log, owner: Hashable, earlier: View | None) -> Progress:
        decisions, progress, start = self.engine.past.latest(owner, log)
        self._resume(log, owner, decisions, progress, earlier)
        self._missed = self.view, progress, start
        return progress

    def _resume(
        self, log: Log, owner: Hashable, decisions: Decisions, progress: Progress, earlier: View | None
    ) -> None:
        decisions = decisions.valid_for(log)
        if (decisions.cuts or decisions.fold) and progress.is_outdated(log, self.room):
            decisions = decisions.relaxed(log)
        self.view, self._summarised = View(log, decisions, earlier), decisions.fold
        self._stateless.append((owner, self.view))

    def _catch_up(self) -> Steps[None]:
        """Makes the decisions of requests that this process did not see, unless a check has made its own."""
        if self._missed and self._missed[0] is self.view and self._missed[2] < len(self.view.log.points):
            view, progress, start = self._missed
            work = partial(catch_up, view.log, view.decisions, progress, start, self.room)
            decisions = yield from computed(work, slow=len(view.log.points) - start > _QUICK_REQUESTS)
            self.view = View(view.log, decisions, view)

    def _check(self) -> Steps[None]:
        request, number = self.request, len(self.history.points)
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
            elif result["rewritten_messages"] is not None:
                yield from self._start_over(result["rewritten_messages"], place)
            request.view = self.view

    def _start_over(self, rewritten: list[BaseMessage], place: int) -> Steps[None]:
        """No decision can describe an arbitrary rewrite, so its result is a history of its own."""
        self._kept = self._kept or self.view.decisions
        self._stateless = [(o, self.view if v.log is self.view.log else v) for o, v in self._stateless]
        owner = (self.engine.name, self.thread, place)
        log = yield from reading_log(traced(rewritten, self.view.entries), self.engine.counter, owner)
        if not log.messages:
            raise ValueError(f"scanners[{place}] rewrote the request into no messages at all")
        self._recollect(log, owner, None)

    def _summarise(self, view: View, limits: Limits) -> Steps[View]:
        summarizer, fold = self.engine.summarizer, view.decisions.fold
        if not summarizer or self.engine.config.strategy != ContextStrategy.PROGRESSIVE:
            return view
        if fold and fold != self._summarised:
            started = perf_counter()
            view, outcome = yield from anchor(view, summarizer, limits, self.config)
            self._summarised = view.decisions.fold
            if outcome:
                spent = outcome.input_tokens, outcome.output_tokens
                accounting.count_summary(self.progress, self.room, *spent, failed=bool(outcome.error))
                self._reports.append(summary_report(outcome, 1000 * (perf_counter() - started)))
        if summarizer.config.background_summaries:
            prepare_ahead(view, summarizer, limits, self.config)
        return view

    def _signatures_hold(self, view: View) -> bool:
        """Signed thinking stays only where the request extends the one that it was made under."""
        known = self.progress.is_extended_by(view, self.history, self.room.tools)
        if known is False or any(
            step.head.signed and step.head.address in view.decisions.cuts
            for step in view.log.steps[view.settled :]
        ):
            return False
        if known:
            return True
        # With no record of that request, the thinking stays if there is no sign of an edit by anyone.
        edited = (self.previous and not extends(view, self.previous.view)) or self.engine.past.sent_otherwise(
            (self.engine.name, self.thread), self.history
        )
        return view.is_verbatim and not self._kept and not edited
