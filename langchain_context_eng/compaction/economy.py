"""Compacting before the window demands it, when the cache reads saved will repay the rewrite."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import accumulate
from statistics import fmean
from typing import NamedTuple

from ..history.folded import is_plain_reply
from ..history.view import View
from . import tuning
from .config import ContextConfig
from .folding import allowance_for, fold, fold_boundary, step_tokens
from .keep import Keep
from .limits import Limits
from .masking import mask
from .worth import Candidate, candidates, maskable, total_gain

_CHARACTERS_PER_TOKEN = 4


class _Plan(NamedTuple):
    profit: float
    apply: Callable[[], View]


def is_due(view: View, limits: Limits) -> bool:
    """Whether it is time to weigh a compaction, which takes longer than the rest of a call."""
    log, decisions, by_kind = view.log, view.decisions, view.tokens_by_kind
    if log.round < max(1, decisions.truce) or by_kind["assistant"] + by_kind["tool"] < tuning.LEAST_FREED:
        return False
    latest = view.entries[-tuning.LARGE_WATCHED :]
    if limits.cache_is_cold or any(e.tokens > tuning.LARGE_RESULT and e.kind == "tool" for e in latest):
        return True
    if abs(log.round - decisions.round) < (tuning.LEAST_GAP if _rewrite(limits) else tuning.UNCACHED_GAP):
        return False
    window = limits.ceiling or tuning.ASSUMED_CEILING
    every = max(1, min(tuning.REVIEW_TOKENS, int(window * tuning.REVIEW_SHARE)))
    return log.tokens // every != log.rounds[-1].tokens // every or log.round % tuning.REVIEW_ROUNDS == 0


def _rewrite(limits: Limits) -> float:
    """What each token after an edit costs, beyond what it would have."""
    return 0 if limits.cache_is_cold else max(0, limits.prices.cache_write - limits.prices.cache_read)


def economise(view: View, limits: Limits, config: ContextConfig) -> View:
    """Masks or folds, whichever pays best, or does neither."""
    trade = _Trade(view, limits, config)
    best = max(trade.masking(), trade.folding(), key=lambda plan: plan.profit)
    return best.apply() if best.profit > 0 else view


class _Trade:
    """Weighs what a compaction saves on each later round against the cache that it forfeits now."""

    def __init__(self, view: View, limits: Limits, config: ContextConfig) -> None:
        self.view, self.limits, self.keep = view, limits, Keep(view, limits)
        prices, ceiling, cold = limits.prices, limits.ceiling, limits.cache_is_cold
        self.rewrite = _rewrite(limits)
        self.unwritten = prices.cache_write if cold else 0
        """What a token that goes saves at once."""
        self.carry = prices.cache_read * (1 + ((tuning.SCARCITY / max(1, ceiling)) ** 2 if ceiling else 0))
        self.carry *= tuning.COLD_PRICE if cold else 1
        self.record = min(tuning.RECORD, int(ceiling * tuning.RECORD_OF_WINDOW)) if ceiling else tuning.RECORD
        self.least_freed = max(tuning.LEAST_FREED, tuning.FREED_SHARE * view.tokens)
        if not self.rewrite:
            self.least_freed = tuning.LEAST_FREED_FOR_FREE
        ranked = candidates(view, self.keep, limits)
        self.spent = [candidate for candidate in ranked if candidate.worth < self.carry]
        self.in_use = {candidate.step for candidate in ranked[len(self.spent) :]}
        self.masks = maskable(self.spent) if config.enable_observation_masking else []
        self._seen = view.entries[: len(view.entries) - len(view.unseen)]
        self._before = list(accumulate([entry.tokens for entry in self._seen], initial=0))
        self._places = {entry.handle: place for place, entry in enumerate(self._seen)}

    def masking(self) -> _Plan:
        """An edit forfeits the cache after it, so masking starts at the result that makes it pay best."""
        latest_first = sorted(self.masks, key=lambda each: -self._places[each.entry.handle])
        saving, freed, best, count = 0.0, 0, 0.0, 0
        for number, candidate in enumerate(latest_first, 1):
            saving, freed = saving + self._saving([candidate], tuning.MASK_HORIZON), freed + candidate.gain
            profit = saving - self._forfeit(self._places[candidate.entry.handle], freed)
            if freed >= self.least_freed and profit > best:
                best, count = profit, number
        return _Plan(best, partial(mask, self.view, latest_first[:count], self.record))

    def folding(self) -> _Plan:
        view, prices, cut = self.view, self.limits.prices, self._tail_start()
        going = {
            step.number: step
            for step in view.steps
            if step.number < cut and self.keep.may_fold(step) and step.number not in self.in_use
            if not is_plain_reply(step.head) or step.head.handle not in view.decisions.cuts
        }
        excerpts = sum(
            min(s.head.tokens, tuning.REPLY_SIZES[0]) for s in going.values() if is_plain_reply(s.head)
        )
        folded = sum([step_tokens(view, step) for step in going.values()]) - excerpts
        masks = [candidate for candidate in self.masks if candidate.step not in going]
        inside = [candidate for candidate in self.spent if candidate.step in going]
        record = view.tokens_by_kind["record"]
        room = min(self.record, record + int(folded * tuning.RECORD_GROWTH))
        growth = max(0, room - record)
        plan = partial(self._fold, masks, cut, room)
        if (freed := folded - growth + total_gain(masks)) < self.least_freed or not going:
            return _Plan(0, plan)
        edited = [step.head for step in going.values() if not is_plain_reply(step.head)]
        places = [self._places[entry.handle] for entry in (*edited, *(each.entry for each in masks))]
        cost = self._forfeit(min([*places, self._record_place()]), freed)
        residue = folded - total_gain(inside)
        horizon: float = tuning.FOLD_HORIZON
        if self.limits.summarizing:
            # The summariser is called once enough prose has gone, so each fold bears its share of a call.
            prose = sum(len(step.head.text) for step in going.values()) / _CHARACTERS_PER_TOKEN
            cost += min(1, prose / tuning.MOST_QUOTED) * (prose + prices.output * tuning.SUMMARY)
            # That is seldom repaid soon. Steps are taken to stay as long again as they have on average.
            horizon = max(horizon, fmean(view.log.round - step.round for step in going.values()))
        saving = (residue - growth) * (prices.cache_read * horizon + self.unwritten)
        return _Plan(saving + self._saving(masks + inside, tuning.MASK_HORIZON) - cost, plan)

    def _fold(self, masks: Sequence[Candidate], cut: int, room: int) -> View:
        masked, allowance = mask(self.view, masks, self.record), allowance_for(room, self.limits)
        return fold(masked, cut, self.keep, self.limits, allowance, also=self.in_use)

    def _saving(self, hidden: Iterable[Candidate], rounds: float) -> float:
        """Net of the look-ups that hiding them will cause."""
        tokens = sum([(1 - candidate.worth / self.carry) * candidate.gain for candidate in hidden])
        return tokens * (self.limits.prices.cache_read * rounds + self.unwritten)

    def _forfeit(self, place: int, freed: int) -> float:
        """The price of writing again what follows an edit at that entry."""
        return self.rewrite * max(0, self._before[-1] - self._before[place] - freed)

    def _record_place(self) -> int:
        places = (place for place, entry in enumerate(self._seen) if entry.kind == "record")
        return next(places, len(self._seen))

    def _tail_start(self) -> int:
        view, oldest = self.view, self.view.log.round - tuning.TAIL_ROUNDS
        recent = (n for n in range(view.folded, view.settled) if view.log.steps[n].round > oldest)
        return fold_boundary(view, next(recent, view.settled))
