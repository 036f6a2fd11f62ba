"""What a step takes over from the one before it, and hands on to the next."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from functools import partial
from typing import Any

from langchain_core.messages import BaseMessage

from ..effects import Routine, computed
from ..history.decisions import NO_DECISIONS, Decisions
from ..history.log import Log
from ..history.origins import traced
from ..history.reader import borrowing_log, reading_log
from ..history.thinking import extends
from ..history.view import View
from ..scanning.request import Request
from ..scanning.state import DECISIONS, PROGRESS
from .engine import Engine
from .progress import Progress
from .room import Room
from .stateless import catch_up

_QUICK_REQUESTS = 20  # more than this are replayed off the event loop


class Continuity:
    """Decisions come from a graph's state where it has any, and otherwise from this process's memory."""

    history: Log
    progress: Progress
    previous: Request | None
    """The conversation's last request, if this process sent it."""

    def __init__(self, engine: Engine, thread: str | None) -> None:
        self._engine, self._thread, self._owner = engine, thread, (engine.name, thread)
        self._stored: Mapping[str, Any] | None = None
        self._missed: tuple[View, Progress, int] | None = None
        """The view as last known, and the first of its log's points that this process did not see."""
        self._rewritten: list[View] = []
        """The last view of each history that a check has rewritten into another."""
        self._owners: list[Hashable] = [self._owner]
        """Of the history, then of each rewrite."""

    def resume(self, messages: list[BaseMessage], state: Mapping[str, Any], room: Room) -> Routine[View]:
        engine = self._engine
        progress, self._stored = ((state.get(key) or {}).get(engine.name) for key in (PROGRESS, DECISIONS))
        log, self._give_back = yield from borrowing_log(
            messages, engine.counter, self._owner, in_graph=bool(progress)
        )
        if not log.messages:
            raise ValueError("messages is empty, and a model needs at least one")
        chains = (log.chain, log.rounds[-1].chain if log.rounds else None)
        recent = map(engine.last_requests.pop, map(self._conversation, chains))
        self.history, self.previous = log, next(filter(None, recent), None)
        earlier = self.previous.view if self.previous else None
        if not progress:
            # A chain, a new thread, or a graph without a checkpointer whose caller keeps the history.
            view, self.progress = self._recollect(log, room, earlier)
            return view
        self.progress = Progress.from_data(progress)
        decisions = earlier.decisions if earlier else NO_DECISIONS
        if self._stored != decisions.data:
            decisions = Decisions.from_data(self._stored) if self._stored else NO_DECISIONS
        return _still_true(log, decisions, self.progress, room, earlier)

    def start_over(self, view: View, rewritten: list[BaseMessage], place: int, room: Room) -> Routine[View]:
        """No decision can describe an arbitrary rewrite, so its result is a history of its own."""
        self._rewritten.append(view)
        self._owners.append((*self._owner, place))
        log = yield from reading_log(traced(rewritten, view.entries), self._engine.counter, self._owners[-1])
        if not log.messages:
            raise ValueError(f"scanners[{place}] rewrote the request into no messages at all")
        return self._recollect(log, room, None)[0]

    def caught_up(self, view: View, room: Room) -> Routine[View]:
        """With the decisions of requests that this process did not see, unless a check has made its own."""
        if not self._missed or self._missed[0] is not view or self._missed[2] >= len(view.log.rounds):
            return view
        _, progress, start = self._missed
        work = partial(catch_up, view.log, view.decisions, progress, start, room)
        decisions = yield from computed(work, slow=len(view.log.rounds) - start > _QUICK_REQUESTS)
        return View(view.log, decisions, view)

    def signatures_hold(self, view: View, room: Room) -> bool:
        """Signed thinking stays only where the request extends the one that it was made under."""
        known = self.progress.is_extended_by(view, self.history, room.tools)
        log, decisions, previous = self.history, view.decisions, self.previous
        latest = log.entries[log.rounds[-1].entries :] if log.rounds else []
        if known is False or any(entry.signed and entry.handle in decisions.cuts for entry in latest):
            return False
        # A removal can put two replies side by side, and the record then vouches only for the first.
        if known and not any(entry.signed and entry.handle not in decisions.unsigned for entry in latest[1:]):
            return True
        edited = previous is not None and not extends(view, previous.view)
        if known:
            return previous is not None and not edited
        # With no record of that request, the thinking stays if there is no sign of an edit by anyone.
        if edited or self._rewritten or not view.is_verbatim:
            return False
        return not self._engine.past.sent_otherwise(self._owner, log)

    def remember(self, view: View, room: Room) -> None:
        """Notes that this request was sent."""
        engine, sent = self._engine, Request(view, room.tools, room.window)
        engine.last_requests.put(self._conversation(self.history.chain), sent, view.log.size)
        for owner, last in zip(self._owners, (*self._rewritten, view), strict=True):
            engine.past.remember(owner, last.log, last.decisions, self.progress)

    def hand_on(self, view: View) -> dict[str, Any]:
        """Returns what a graph should store. Its decisions are about the history itself, not a rewrite."""
        engine = self._engine
        self._give_back()
        engine.telemetries.put(self._thread, self.progress.telemetry)
        update = {PROGRESS: {engine.name: self.progress.data}}
        decisions = (*self._rewritten, view)[0].decisions.data
        if decisions != (self._stored or NO_DECISIONS.data):
            update[DECISIONS] = {engine.name: decisions}
        return update

    def _conversation(self, chain: str | None) -> Hashable:
        return chain if self._thread is None else (self._thread,)

    def _recollect(self, log: Log, room: Room, earlier: View | None) -> tuple[View, Progress]:
        decisions, progress, start = self._engine.past.latest(self._owners[-1], log)
        view = _still_true(log, decisions, progress, room, earlier)
        self._missed = view, progress, start
        return view, progress


def _still_true(log: Log, decisions: Decisions, progress: Progress, room: Room, earlier: View | None) -> View:
    decisions = decisions.valid_for(log)
    if (decisions.cuts or decisions.fold or decisions.notes) and progress.is_outdated(log, room):
        decisions = decisions.relaxed(log)
    return View(log, decisions, earlier)
