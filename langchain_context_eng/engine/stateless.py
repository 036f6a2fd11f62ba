"""Decisions for callers that keep no state: a deterministic function of the history, memoised."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

from ..compaction.policy import compact
from ..history.decisions import NO_DECISIONS, Decisions
from ..history.log import Log
from ..history.view import View
from ..memo import MEGABYTE, Memo
from .progress import Progress
from .room import Room


class PastRequests:
    def __init__(self) -> None:
        self._known: Memo[Hashable, tuple[Decisions, dict[str, Any]]] = Memo(2 * MEGABYTE)
        self._openings: Memo[Hashable, bool] = Memo(2 * MEGABYTE)

    def remember(self, owner: Hashable, log: Log, decisions: Decisions, progress: Progress) -> None:
        self._known.put((owner, log.chain), (decisions, progress.data))
        if log.steps and log.steps[-1].head.role == "user":
            self._openings.put((owner, log.steps[-1].chain), True)

    def sent_otherwise(self, owner: Hashable, log: Log) -> bool:
        """Whether the turn before the latest reply went out in other words, as when a template adds to it."""
        point = log.rounds[-1]
        if not point.steps or self._known.get((owner, point.chain)):
            return False
        return bool(self._openings.get((owner, log.steps[point.steps - 1].chain)))

    def latest(self, owner: Hashable, log: Log) -> tuple[Decisions, Progress, int]:
        """What the latest known request left, and the first of the log's points after it."""
        for number in range(len(log.rounds), -1, -1):
            chain = log.chain if number == len(log.rounds) else log.rounds[number].chain
            if known := self._known.get((owner, chain)):
                return known[0], Progress.from_data(known[1]), number + 1
        return NO_DECISIONS, Progress(), 0


def catch_up(log: Log, decisions: Decisions, progress: Progress, start: int, room: Room) -> Decisions:
    """Makes the decisions of each request from point `start` on, as the process that sent it did."""
    view = None
    for past in log.past(start):
        progress.calibrate(past, room)
        view = View(past, decisions, view)
        view, _ = compact(view, room.limits(progress.calibration, signed=log.signed), room.config)
        decisions = view.decisions
        # Who sent that request, and in what bytes, is not known.
        progress.chain, progress.tokens, progress.fingerprint = past.chain, view.tokens + room.overhead, ""
        progress.history_tokens, progress.entries = past.tokens, 0
    return decisions
