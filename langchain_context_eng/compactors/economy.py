"""Compacting before the window demands it, when the cache reads saved will repay the rewrite."""

from __future__ import annotations

from collections.abc import Sequence

from ..history.view import View
from ..tokens.prices import Prices
from .config import ContextConfig
from .folding import fold, is_foldable, safe_cut, step_tokens
from .masking import mask
from .worth import Candidate, candidates

REVIEW_SHARE = 0.06
SCARCITY = 60_000
REVIEW_EVERY = 2_000
"""Tokens of new history between two looks at whether compaction pays."""
MASK_HORIZON = 20
FOLD_HORIZON = 20
"""Steps within which a compaction must have paid for itself."""
LEAST_SAVING = 500
TAIL_TURNS = 12
DIGEST = 3_000
WINDOW_SHARE = 0.3
SUMMARY_OUTPUT = 600


def is_due(view: View, ceiling: int | None) -> bool:
    log, every = view.log, max(1, min(REVIEW_EVERY, int((ceiling or 10**6) * REVIEW_SHARE)))
    return bool(log.points) and log.tokens // every > log.points[-1].tokens // every


def economise(view: View, config: ContextConfig, ceiling: int | None, *, summarizing: bool) -> View:
    prices = config.prices
    global CARRY
    CARRY = prices.cache_read * (1 + SCARCITY / (ceiling or 10**9))
    ranked = candidates(view, prices)
    spent = [candidate for candidate in ranked if candidate.worth < CARRY]
    sizes = {number: step_tokens(view, step) for number, step in view.steps if number < view.settled}
    chosen, profit = _best_masks(spent if config.enable_observation_masking else [], sizes, prices)

    cut = _tail_start(view)
    keep = {candidate.step for candidate in ranked[len(spent) :]}
    going = {n for n, step in view.steps if n < cut and n not in keep and is_foldable(view, step)}
    if going:
        masks = [c for c in spent if c.step not in going and config.enable_observation_masking]
        inside = [c for c in spent if c.step in going]
        digest = view.tokens_by_kind["record"]
        freed = sum(sizes[number] for number in going)
        residue = freed - sum(c.gain for c in inside)
        room = min(DIGEST, digest + freed // 4, int(WINDOW_SHARE * (ceiling or DIGEST * 99)))
        first = min(*going, view.folded or cut)
        rewritten = sum(size for n, size in sizes.items() if n >= first and n not in going) + room
        rewritten -= sum(c.gain for c in masks)
        cost = _rewrite_price(prices) * rewritten + summarizing * min(1, sum(len(view.log.steps[n].head.text) for n in going) / 4000) * (residue + prices.output * SUMMARY_OUTPUT)
        saving = (residue + digest - room) * prices.cache_read * FOLD_HORIZON
        saving += sum(_saving(c, prices) for c in masks + inside)
        if saving - cost > max(profit, LEAST_SAVING):
            return fold(mask(view, masks, DIGEST), cut, room, recall=True, keep=keep)
    return mask(view, chosen, DIGEST) if profit > LEAST_SAVING else view


def _rewrite_price(prices: Prices) -> float:
    return max(0, prices.cache_write - prices.cache_read)


def _saving(candidate: Candidate, prices: Prices) -> float:
    return prices.cache_read * (1 - candidate.worth / CARRY) * candidate.gain * MASK_HORIZON


def _best_masks(
    spent: Sequence[Candidate], sizes: dict[int, int], prices: Prices
) -> tuple[list[Candidate], float]:
    """An edit forfeits the cache after it, so masking starts at the step that makes it pay best."""
    by_step: dict[int, list[Candidate]] = {}
    for candidate in spent:
        by_step.setdefault(candidate.step, []).append(candidate)
    profit, best, start = 0.0, 0.0, None
    for number in reversed(sizes):
        here = by_step.get(number, ())
        profit += sum(_saving(candidate, prices) for candidate in here)
        profit -= _rewrite_price(prices) * (sizes[number] - sum(candidate.gain for candidate in here))
        if here and profit > best:
            best, start = profit, number
    return [candidate for candidate in spent if start is not None and candidate.step >= start], best


def _tail_start(view: View) -> int:
    steps, oldest = view.log.steps, view.log.turn - TAIL_TURNS
    return safe_cut(
        view, next((n for n in range(view.folded, view.settled) if steps[n].turn > oldest), view.settled)
    )
