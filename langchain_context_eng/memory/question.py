"""The user's last turn, as something to find passages for."""

from __future__ import annotations

from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from ..history.corpus import Corpus, position_of
from ..history.entry import Entry
from ..history.log import Log
from ..history.view import View
from ..search.terms import folded, start_of_word, without_filler, words_of

_QUERY_END = 1_000  # characters; what a long turn asks is at its start or its end
_RESULTS_PER_TURN_OF_AN_AGENT = 0.5
# In half of the recorded runs, passages for every turn saved 3 look-ups in 140, and cost a tenth of the bill.
_LONGEST_POINTER = 300  # characters; a longer turn is mostly something pasted, which speaks for itself
_LEAST_SHARE_UNSEEN = 1 / 3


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

    @property
    def is_for_an_agent(self) -> bool:
        """Whether turns tend to set off tool loops, which withdrawing their passages drops from the cache."""
        results = self.corpus.count - self.first_step
        return results >= _RESULTS_PER_TURN_OF_AN_AGENT * max(
            1, bisect_left(self.log.spoken, self.first_step)
        )

    @property
    def may_point_back(self) -> bool:
        """Whether it is short, and asks or names something."""
        return len(self.turn.text) <= _LONGEST_POINTER and (self._asks or bool(self.turn.names))

    def unseen_words(self, view: View) -> list[str]:
        """What it points at that the view lacks: a name, or a good part of a question's words. Folded."""
        before = takewhile(lambda entry: entry.handle != self.turn.handle, view.entries)
        # Markers and records only mention things.
        whole = (
            entry for entry in before if entry.kind != "record" and entry.handle not in view.decisions.cuts
        )
        shown = folded("\n".join(entry.full_text for entry in whole))
        names = [name for name in map(folded, self.turn.names) if name not in shown]
        words = list(map(start_of_word, without_filler(words_of(self.turn.text)))) if self._asks else []
        unseen = [word for word in words if word not in shown]
        return names + unseen * (len(unseen) >= _LEAST_SHARE_UNSEEN * len(words))

    @property
    def _asks(self) -> bool:
        return any(mark in self.turn.text for mark in "?？؟")


def _is_turn(log: Log, step: int) -> bool:
    return log.steps[step].head.kind == "user"
