"""The user's last turn, as something to find passages for."""

from __future__ import annotations

from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, islice

from ..history.corpus import Corpus, position_of
from ..history.entry import Entry
from ..history.log import Log

_QUERY_END = 1_000  # characters; what a long turn asks is at its start or its end
_RESULTS_PER_TURN_OF_AN_AGENT = 2
_USERS_SHARE = 0.5  # of the room; about where compaction starts to drop turns


@dataclass(frozen=True)
class Question:
    """It may be several messages in a row."""

    log: Log
    first_step: int
    last_step: int

    @classmethod
    def of(cls, log: Log) -> Question | None:
        """None unless the user has a turn that comes after a reply."""
        steps, place = log.steps, bisect_left(log.spoken, len(log.steps))
        last = next((log.spoken[n] for n in reversed(range(place)) if _is_turn(log, log.spoken[n])), 0)
        first = last
        while first and _is_turn(log, first - 1):
            first -= 1
        return cls(log, first, last) if first and steps[first].round else None

    @property
    def turn(self) -> Entry:
        return self.log.steps[self.last_step].head

    @cached_property
    def query(self) -> str:
        texts = (step.head.text for step in self.log.steps[self.first_step : self.last_step + 1])
        text = "\n".join(texts)
        return text if len(text) <= 2 * _QUERY_END else f"{text[:_QUERY_END]}\n{text[-_QUERY_END:]}"

    @cached_property
    def corpus(self) -> Corpus:
        step = self.log.steps[self.first_step]
        return Corpus(self.log, position_of(self.log, step.head), step.chain)

    def is_for_an_agent(self, room: int | None, *, recall: bool) -> bool:
        """Whether the thread is mostly tool loops, or has tools and room for all the user's turns."""
        log, results = self.log, self.corpus.count - self.first_step
        turns = bisect_left(log.spoken, self.first_step)
        if not (results or recall):
            return False
        if results >= _RESULTS_PER_TURN_OF_AN_AGENT * turns or room is None:
            return True
        totals = accumulate(log.steps[step].head.tokens for step in islice(log.spoken, turns))
        return all(total <= _USERS_SHARE * room for total in totals)


def _is_turn(log: Log, step: int) -> bool:
    return log.steps[step].head.kind == "user"
