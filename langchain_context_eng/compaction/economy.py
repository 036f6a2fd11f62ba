"""Compacting before the window demands it, when the cache reads saved will repay the rewrite."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from functools import cache, partial
from operator import itemgetter

from ..history.view import View
from ..providers.prices import Prices
from .config import ContextConfig
from .folding import fold, is_foldable, safe_cut, step_tokens
from .masking import mask
from .narrative import MOST_QUOTED, SUMMARY_TOKENS
from .worth import Candidate, candidates, total_gain

REVIEW_EVERY = 3_000
REVIEW_SHARE = 0.012
"""New history between two looks at whether compaction pays: in tokens, or as a share of a small window."""
MASK_HORIZON = 4
FOLD_HORIZON = 16
"""Steps within which a compaction must have paid for itself. A mask lasts only until the next fold."""
LEAST_GAP = 5
LEAST_FREED = 2_000
FREED_SHARE = 0.2
"""A compaction sooner or smaller than these is not worth unsettling the model for, whatever it saves."""
SCARCITY = 110_000
"""A token kept also brings on the next forced compaction. At this ceiling, that doubles its price."""
TAIL_TURNS = 5
"""The latest turns, which a fold leaves."""
DIGEST = 3_000


def is_due(view: View, ceiling: int | None) -> bool:
    every = max(1, min(REVIEW_EVERY, int(ceiling * REVIEW_SHARE))) if ceiling else REVIEW_EVERY
    log = view.log
    if not log.rounds or abs(log.round - view.decisions.round) < LEAST_GAP:
        return False
    if log.tokens // every == log.rounds[-1].tokens // every:
        return False
    recent = sum([step_tokens(view, step) for step in log.steps[-2:] if step.head.role == "assistant"])
    return view.tokens_by_kind["assistant"] + view.tokens_by_kind["tool"] - recent >= LEAST_FREED


def economise(view: View, config: ContextConfig, ceiling: int | None, *, summarizing: bool) -> View:
    """Masks or folds, whichever pays best, or does neither."""
    trade = _Trade(view, config, ceiling)
    if trade.most_freed() < trade.least_freed:
        return view
    plans = [trade.masking(), trade.folding(summarizing)]
    profit, apply = max(plans, key=lambda plan: plan[0])
    return apply() if profit > 0 else view


class _Trade:
    """Weighs what a compaction saves on each later step against the cache that it forfeits now."""

    def __init__(self, view: View, config: ContextConfig, ceiling: int | None) -> None:
        self.view, self.prices = view, config.prices or Prices()
        self._size = cache(partial(step_tokens, view))
        self.rewrite = max(0, self.prices.cache_write - self.prices.cache_read)
        self.carry = self.prices.cache_read * (1 + (SCARCITY / max(1, ceiling) if ceiling else 0))
        self.digest = min(DIGEST, ceiling // 2) if ceiling else DIGEST
        self.least_freed = max(LEAST_FREED, FREED_SHARE * view.tokens)
        ranked = candidates(view, self.prices)
        self.spent = [candidate for candidate in ranked if candidate.worth < self.carry]
        self.maskable = self.spent if config.enable_observation_masking else []
        self.keep = {candidate.step for candidate in ranked[len(self.spent) :]}
        self.still_wanted = total_gain(ranked[len(self.spent) :])

    def most_freed(self) -> int:
        by_kind = self.view.tokens_by_kind
        return by_kind["assistant"] + by_kind["tool"] - self.still_wanted

    def masking(self) -> tuple[float, partial[View]]:
        """An edit forfeits the cache after it, so masking starts at the step that makes it pay best."""
        by_step: dict[int, list[Candidate]] = {}
        for candidate in self.maskable:
            by_step.setdefault(candidate.step, []).append(candidate)
        profit, freed, best, start = 0.0, 0, 0.0, self.view.settled
        for number, size in reversed(self._sizes_from(min(by_step, default=start)).items()):
            if not (here := by_step.get(number)):
                profit -= self.rewrite * size
                continue
            gain = total_gain(here)
            profit += self._saving(here) - self.rewrite * (size - gain)
            if (freed := freed + gain) >= self.least_freed and profit > best:
                best, start = profit, number
        chosen = [candidate for candidate in self.maskable if candidate.step >= start]
        return best, partial(mask, self.view, chosen, self.digest)

    def folding(self, summarizing: bool) -> tuple[float, partial[View]]:
        view, cut = self.view, self._tail_start()
        going = {
            n: step for n, step in view.steps if n < cut and is_foldable(view, step) and n not in self.keep
        }
        sizes = self._sizes_from(min([*going, view.folded or cut]))
        masks = [candidate for candidate in self.maskable if candidate.step not in going]
        inside = [candidate for candidate in self.spent if candidate.step in going]
        folded, digest = sum(map(sizes.__getitem__, going)), view.tokens_by_kind["record"]
        room = min(self.digest, digest + folded // 4)
        plan = partial(self._fold, masks, cut, room)
        room = max(room, digest)  # a long list of changed files runs over, and will again
        if not going or folded + digest - room + total_gain(masks) < self.least_freed:
            return 0, plan
        residue, rewritten = folded - total_gain(inside), room + sum(sizes.values()) - folded
        cost = self.rewrite * (rewritten - total_gain(masks))
        if summarizing:
            # The summariser is called once enough prose has gone, so each fold bears its share of a call.
            prose = sum(len(step.head.text) for step in going.values()) / 4
            cost += min(1, prose / MOST_QUOTED) * (residue + self.prices.output * SUMMARY_TOKENS)
        saving = (residue + digest - room) * self.prices.cache_read * FOLD_HORIZON
        return saving + self._saving(masks + inside) - cost, plan

    def _fold(self, masks: Sequence[Candidate], cut: int, room: int) -> View:
        return fold(mask(self.view, masks, self.digest), cut, room, recall=True, keep=self.keep)

    def _sizes_from(self, first: int) -> dict[int, int]:
        """Of the steps whose cache an edit at `first` forfeits."""
        view = self.view
        later = view.steps[bisect_left(view.steps, first, key=itemgetter(0)) :]
        return {number: self._size(step) for number, step in later if number < view.settled}

    def _saving(self, masked: Sequence[Candidate]) -> float:
        """Net of the look-ups that masking will cause."""
        tokens = sum([(1 - candidate.worth / self.carry) * candidate.gain for candidate in masked])
        return tokens * self.prices.cache_read * MASK_HORIZON

    def _tail_start(self) -> int:
        view, oldest = self.view, self.view.log.round - TAIL_TURNS
        recent = (n for n in range(view.folded, view.settled) if view.log.steps[n].round > oldest)
        return safe_cut(view, next(recent, view.settled))
