"""Sending events to logging, callbacks, traces and the custom stream."""

from __future__ import annotations

import logging
from collections.abc import Collection, Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple

from langchain_core.callbacks import BaseCallbackManager
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import (
    get_async_callback_manager_for_config,
    get_callback_manager_for_config,
)
from langgraph.config import get_stream_writer

from ..effects import Effect, Routine
from ..memo import MEGABYTE, Memo
from ..printing import printable
from .ambient import inheriting
from .events import EVENT_NAME, ContextCheckEvent, ContextCheckViolation
from .result import Finding

logger = logging.getLogger("langchain_context_eng")

_FINDINGS_TRACED = 10
_BYTES_PER_FINDING = 400


class Report(NamedTuple):
    event: ContextCheckEvent
    violation: ContextCheckViolation | None = None
    findings: Sequence[Finding] = ()


def thread_of(config: RunnableConfig) -> str | None:
    configurable = config.get("configurable") or {}
    thread = configurable.get("thread_id", configurable.get("session_id"))
    return None if thread is None else str(thread)


def callback_manager(config: RunnableConfig) -> Effect:
    return Effect(
        partial(get_callback_manager_for_config, config),
        partial(get_async_callback_manager_for_config, config),
    )


class Reporter:
    """Remembers what it has logged, so that a standing finding is logged once for each thread."""

    def __init__(self, routine: Collection[str] = ()) -> None:
        """Findings with the `routine` codes are logged as information, whatever their severity."""
        self._routine = routine
        self._logged: Memo[str | None, set[Hashable]] = Memo(8 * MEGABYTE)

    def publish(self, reports: Sequence[Report], config: RunnableConfig) -> Routine[None]:
        self._log(reports, thread_of(config))
        _stream(reports, config)
        callbacks = config.get("callbacks")
        if not isinstance(callbacks, BaseCallbackManager) or callbacks.handlers:
            manager = yield callback_manager(config)
            for report in reports if manager.handlers else ():
                yield from _trace(report, manager)

    def _log(self, reports: Sequence[Report], thread: str | None) -> None:
        logged = self._logged.get(thread) or set()
        known, verbose = len(logged), logger.isEnabledFor(logging.INFO)
        for event, violation, findings in reports:
            name, extra = event.check_name, {"context_event": event}
            if event.error:
                logger.warning("%s failed: %r", name, event.error, extra=extra)
            if event.event_type == "compaction" and violation:
                logger.info("%s: %s", name, violation.message, extra=extra)
            elif verbose:
                logger.debug("%s: passed=%s score=%s", name, event.passed, event.score, extra=extra)
            for finding in findings:
                quiet = finding.severity == "info" or finding.code in self._routine
                if verbose or not quiet:
                    key = (name, finding.code, finding.index, finding.tool_name, finding.culprit)
                    if key not in logged:
                        logged.add(key)
                        words = (finding.code or name, printable(finding.place), printable(finding.message))
                        logger.log(
                            logging.INFO if quiet else logging.WARNING, "%s at %s: %s", *words, extra=extra
                        )
        if len(logged) > known:
            self._logged.put(thread, logged, _BYTES_PER_FINDING * len(logged))


def _stream(reports: Sequence[Report], config: RunnableConfig) -> None:
    # LangGraph makes the config current only for the first step of a chain that is used as a node.
    with inheriting(config):
        try:
            write = get_stream_writer()
        except (RuntimeError, KeyError):  # outside a run, or in a plain chain
            return
        for event, violation, _ in reports:
            write(event)
            if violation:
                write(violation)


def _trace(report: Report, manager: Any) -> Routine[None]:
    """A child run for LangSmith, which custom events do not reach. It holds figures, never the history."""
    event, violation, findings = report
    inputs = {"tier": event.tier, "timing": event.timing, "tokens": event.tokens_before}
    run = yield Effect(partial(manager.on_chain_start, None, inputs, name=event.check_name))
    for data in filter(None, (event, violation)):
        # Under the run that the caller knows, such as the graph's node, if there is one.
        parent = manager.parent_run_id or run.run_id
        yield Effect(partial(manager.on_custom_event, EVENT_NAME, data, run_id=parent))
    outputs = {name: getattr(event, name) for name in event.__slots__ if name != "metadata"}
    outputs["findings"] = [f"{each.code} at {each.place}" for each in findings[:_FINDINGS_TRACED]]
    yield Effect(partial(run.on_chain_end, outputs))
