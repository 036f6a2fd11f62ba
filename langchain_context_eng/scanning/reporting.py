"""Sending events to logging, callbacks, traces and the custom stream."""

from __future__ import annotations

import logging
from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace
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
from ..history.view import View
from ..memo import MEGABYTE, Memo
from ..printing import printable
from ..threads import thread_of as thread_of
from .ambient import inheriting
from .events import EVENT_NAME, ContextCheckEvent, ContextCheckViolation
from .result import Finding

logger = logging.getLogger("langchain_context_eng")

_FINDINGS_TRACED = 10
_BYTES_PER_FINDING = 400
_LOGGED = 8 * MEGABYTE  # a standing finding on each of 10,000 threads
_ERROR_LOGGED = 300  # characters
_QUOTE, _SHORTEST_MESSAGE = 16, 6  # characters; shorter stretches and messages recur by chance


class Report(NamedTuple):
    event: ContextCheckEvent
    violation: ContextCheckViolation | None = None
    findings: Sequence[Finding] = ()
    checked: View | None = None
    """What a check that failed was reading, so that an error which quotes it stays out of the log."""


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
        self._logged: Memo[str | None, set[Hashable]] = Memo(_LOGGED)

    def publish(self, reports: Sequence[Report], config: RunnableConfig) -> Routine[None]:
        self._log(reports, config)
        _stream(reports, config)
        callbacks = config.get("callbacks")
        if not isinstance(callbacks, BaseCallbackManager) or callbacks.handlers:
            manager = yield callback_manager(config)
            for report in reports if manager.handlers else ():
                yield from _trace(report, manager)

    def _log(self, reports: Sequence[Report], config: RunnableConfig) -> None:
        verbose = logger.isEnabledFor(logging.INFO)
        for event, violation, findings, checked in reports:
            if event.error:
                log_failure(event.check_name, event.error, checked, event)
            if verbose and event.event_type == "compaction" and violation:
                _write(logging.INFO, event, "%s: %s", event.check_name, violation.message)
            elif verbose:
                _write(
                    logging.DEBUG,
                    event,
                    "%s: passed=%s score=%s",
                    event.check_name,
                    event.passed,
                    event.score,
                )
            for finding in findings:
                quiet = finding.severity == "info" or finding.code in self._routine
                if (verbose or not quiet) and self._is_new(finding, event.check_name, thread_of(config)):
                    words = (
                        finding.code or event.check_name,
                        finding.place,
                        finding.unquoted or finding.message,
                    )
                    _write(
                        logging.INFO if quiet else logging.WARNING,
                        event,
                        "%s at %s: %s",
                        *map(printable, words),
                    )

    def _is_new(self, finding: Finding, check: str, thread: str | None) -> bool:
        logged = self._logged.get(thread) or set()
        key = (check, finding.code, finding.index, finding.tool_name, finding.culprit)
        if key in logged:
            return False
        logged.add(key)
        self._logged.put(thread, logged, _BYTES_PER_FINDING * len(logged))
        return True


def log_failure(name: str, error: str, checked: View | None, event: ContextCheckEvent | None = None) -> None:
    """`error` opens with the exception's type, which is all that is logged of one that quotes `checked`."""
    shown = error[:_ERROR_LOGGED]
    if checked and _quotes(shown, checked):
        shown = f"{shown.partition(':')[0]} (its message quotes the conversation, and is not logged)"
    _write(logging.WARNING, event and replace(event, error=shown), "%s failed: %r", name, shown)


def _quotes(error: str, view: View) -> bool:
    stretches = {error[n : n + _QUOTE] for n in range(len(error) - _QUOTE + 1)}
    for entry in reversed((*view.log.system, *view.log.entries)):
        text = entry.full_text
        if len(text) < _QUOTE:
            if len(text) >= _SHORTEST_MESSAGE and text in error:
                return True
        elif any(stretch in text for stretch in stretches):
            return True
    return False


def _write(level: int, event: ContextCheckEvent | None, form: str, *words: object) -> None:
    if event and (level >= logging.WARNING or event.event_type != "compaction"):
        # Structured log handlers write out the whole record, and metadata may quote the conversation.
        figures = {name: value for name, value in event.metadata.items() if isinstance(value, int | float)}
        event = replace(event, metadata=figures)
    logger.log(level, form, *words, extra={"context_event": event})


def _stream(reports: Sequence[Report], config: RunnableConfig) -> None:
    # LangGraph makes the config current only for the first step of a chain that is used as a node.
    with inheriting(config):
        try:
            write = get_stream_writer()
        except (RuntimeError, KeyError):  # outside a run, or in a plain chain
            return
        for event, violation, _, _ in reports:
            write(event)
            if violation:
                write(violation)


def _trace(report: Report, manager: Any) -> Routine[None]:
    """A child run for LangSmith, which custom events do not reach. It holds figures, never the history."""
    event, violation, findings, _ = report
    inputs = {"tier": event.tier, "timing": event.timing, "tokens": event.tokens_before}
    run = yield Effect(partial(manager.on_chain_start, None, inputs, name=event.check_name))
    for data in filter(None, (event, violation)):
        # Under the run that the caller knows, such as the graph's node, if there is one.
        parent = manager.parent_run_id or run.run_id
        yield Effect(partial(manager.on_custom_event, EVENT_NAME, data, run_id=parent))
    outputs = {name: getattr(event, name) for name in event.__slots__ if name != "metadata"}
    if event.event_type == "compaction":
        outputs["reason"] = event.metadata.get("reason")
    outputs["findings"] = [f"{each.code} at {each.place}" for each in findings[:_FINDINGS_TRACED]]
    yield Effect(partial(run.on_chain_end, outputs))
