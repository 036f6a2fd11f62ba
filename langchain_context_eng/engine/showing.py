"""Telling middleware and tools of ours what the model was shown.

A graph's state holds the history as it was before any middleware or scanner rewrote it. Whatever hands the
model text from the history must read it from here instead.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from operator import is_
from typing import Any, NamedTuple

from langchain.tools import ToolRuntime
from langchain_core.tools import ToolException

from ..effects import Routine
from ..history.log import Log
from ..history.reader import state_log
from ..memo import MEGABYTE, Memo
from ..memory.labels import with_labels
from ..memory.recall import log_of
from ..messages.inputs import as_messages
from ..scanning.state import FIGURES
from ..threads import thread_of
from .call import ModelCall


@dataclass
class Showing:
    """What the middleware around one model call share."""

    call: ModelCall | None = None
    """Once an engine has begun on the request."""
    labels: bool = False
    """Whether a middleware further out wants long texts to carry their handles."""


class _Rewrite(NamedTuple):
    thread: str | None
    stored: str
    shown: str | None
    """The chains of the two histories. The second is None for a tool that cannot see the thread's record."""


_showing: ContextVar[Showing | None] = ContextVar("showing", default=None)
_rewritten: Memo[_Rewrite, tuple[str, Log]] = Memo(48 * MEGABYTE)
"""Each log with its chain at the time, since a log can grow in place."""


@contextmanager
def showing(call: ModelCall | None = None) -> Iterator[Showing]:
    """An engine gives its `call`, which the middleware on both sides of it can see while it lasts."""
    shared = _showing.get()
    if shared is None or (call and shared.call):  # a second engine keeps its call to those inside it
        shared = Showing()
    outer = _showing.set(shared)
    shared.call = call or shared.call
    try:
        yield shared
    finally:
        _showing.reset(outer)
        shared.call = None if call else shared.call


def label(call: ModelCall) -> None:
    if (shared := _showing.get()) and shared.labels and shared.call is call:
        call.view = with_labels(call.view)


def note_rewrite(call: ModelCall) -> Routine[None]:
    """For the tools that the reply will call."""
    stored = call.messages if call.state is None else call.state.get("messages") or []
    given = call.messages[-len(stored) :]
    same = call.log is call.given and len(given) == len(stored) and all(map(is_, given, stored))
    added = len(call.given.messages) - len(call.given.system) > len(stored)
    call.record.rewritten = False
    if added or not same:
        call.record.rewritten = yield from leave_log(call.log, stored, call.thread)


def leave_log(log: Log, stored: Any, thread: str | None) -> Routine[bool]:
    """Whether it differs from the stored history."""
    chain = (yield from state_log(as_messages(stored), thread)).chain
    for shown in (log.chain, None):
        _rewritten.put(_Rewrite(thread, chain, shown), (log.chain, log), log.size, lane=shown is None)
    return chain != log.chain


def shown_log(runtime: ToolRuntime[Any, Any]) -> Log:
    """For a tool: the history as the model was shown it when it made the call."""
    log, thread = log_of(runtime), thread_of(runtime.config)
    engines = (runtime.state.get(FIGURES) if isinstance(runtime.state, Mapping) else None) or {}
    chains = [figures["last"]["chain"] for figures in engines.values() if figures.get("rewritten")]
    stored = log.rounds[-1].chain if log.rounds else log.chain
    for chain in chains or [None]:
        if (known := _rewritten.get(_Rewrite(thread, stored, chain))) and known[1].chain == known[0]:
            return known[1]
    if chains:
        # As when another worker resumes the run. The next model call is made here, and leaves its log.
        raise ToolException("The history could not be read just now. Make the same call again.")
    return log
