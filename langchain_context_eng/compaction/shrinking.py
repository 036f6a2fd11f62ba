"""Bringing a view down to a size, with the cheapest loss first."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from ..history.view import View
from . import tuning
from .config import ContextConfig, ContextStrategy
from .folding import Allowance, allowance_for, fold, fold_boundary, step_tokens
from .keep import Keep
from .limits import Limits
from .making_room import make_room, strip_bare
from .masking import mask
from .regret import spared_steps
from .shortening import least_tokens
from .worth import IN_USE, Candidate, candidates, maskable, total_gain


def fit(view: View, ceiling: int, limits: Limits, config: ContextConfig) -> View:
    """Brings the view well within `ceiling`. It comes back larger only if nothing more can go."""
    view = make_room(view, ceiling, limits)
    free = ceiling - (least := least_tokens(view, Keep(view, limits)))
    refill = free * tuning.REFILL
    if limits.recall and config.strategy == ContextStrategy.PROGRESSIVE:
        # Where the model can read back what goes, little stays but the record.
        refill = min(free * tuning.TIGHT_REFILL, tuning.FORCED_RECORD + free * tuning.LEAN_REFILL)
    if limits.overhead > ceiling:
        spare = free - tuning.LEAST_ROUNDS * sum(entry.tokens for entry in view.unseen)
        refill = min(refill, max(spare, free * tuning.LEAST_REFILL))
    view = shrink(view, least + int(refill), ceiling, limits, config)
    if view.tokens > ceiling:
        room = free // 3 if config.strategy == ContextStrategy.PROGRESSIVE else 0
        view = fold(
            view, fold_boundary(view, view.settled), Keep(view, limits), limits, Allowance(room, room)
        )
    return view if view.tokens <= ceiling else strip_bare(view, ceiling, limits)


def shrink(view: View, target: int, ceiling: int, limits: Limits, config: ContextConfig) -> View:
    """Masks and folds until the view is within `target`. What is in use may stay, up to near `ceiling`."""
    if view.tokens <= target:
        return view
    keep = Keep(view, limits)
    least, ranked = least_tokens(view, keep), candidates(view, keep, limits)
    if spared := spared_steps(view, tuning.RESTORED_SHARE * (ceiling - least)):
        others, least = target - least, least + sum(spared.values())
        target = least + min(others, (ceiling - least) // 2)
        ranked = [candidate for candidate in ranked if candidate.step not in spared]
    room = max(0, target - least)
    record = _record_room(room, limits.recall) if config.strategy == ContextStrategy.PROGRESSIVE else 0
    in_use = _in_use(view, ranked, _share_for_use(view) * (ceiling - target))
    ranked = [candidate for candidate in ranked if candidate not in in_use]
    steps_in_use = {*spared, *(candidate.step for candidate in in_use)}
    target += total_gain(in_use)
    allowance = allowance_for(record, limits, max(room, (ceiling - least - total_gain(in_use)) * 2 / 3))
    masking = config.strategy == ContextStrategy.PROGRESSIVE and config.enable_observation_masking
    masks = maskable(ranked) if masking else []
    if view.tokens - total_gain(masks) > target - room * (1 - tuning.MARKERS_SHARE):
        cut, best = _cut_within(view, keep, masks, room - record)
        view = fold(view, cut, keep, limits, allowance, also=steps_in_use | best) if cut else view
        left = {step.number for step in view.steps}
        masks = [candidate for candidate in masks if candidate.step in left]
    mentions = room * tuning.MENTIONS_SHARE
    while masks and view.tokens > target:
        chosen = _enough(masks, view.tokens + mentions / 2 - target)
        view, masks, mentions = mask(view, chosen, mentions), masks[len(chosen) :], mentions / 4
    if view.tokens > target + max(room, ceiling - target) // 2:
        view = fold(view, fold_boundary(view, view.settled), keep, limits, allowance, also=steps_in_use)
    return view


def _share_for_use(view: View) -> float:
    """During a truce, what the agent has missed is spared already."""
    has_regrets = view.decisions.regrets and view.log.round >= view.decisions.truce
    return tuning.RESTORED_SHARE if has_regrets else tuning.IN_USE_SHARE


def _in_use(view: View, ranked: Sequence[Candidate], room: float) -> list[Candidate]:
    """As many of the newest as fit."""
    fitting = []
    for candidate in reversed(ranked):
        size = candidate.gain + tuning.MARKER + view.log.steps[candidate.step].head.tokens
        if candidate.worth == IN_USE and size <= room:
            fitting.append(candidate)
            room -= size
    return fitting


def _record_room(room: int, recall: bool) -> int:
    if recall:
        return min(int(room * tuning.RECORD_SHARE), tuning.FORCED_RECORD)
    # With nothing to read back, whole recent steps matter more, and so does a fuller record if there is room.
    return min(int(room * tuning.RECORD_SHARE / 2), 2 * tuning.FORCED_RECORD)


def _enough(ranked: Sequence[Candidate], tokens: float) -> Sequence[Candidate]:
    for count, candidate in enumerate(ranked, 1):
        if (tokens := tokens - candidate.gain) <= 0:
            return ranked[:count]
    return ranked


def _cut_within(view: View, keep: Keep, masks: Sequence[Candidate], room: int) -> tuple[int, set[int]]:
    """Gives up to half the room to the steps most worth keeping, and the rest to the latest, masked.

    Returns where the latest begin, or 0 if all fit, and the others.
    """
    gains: Counter[int] = Counter()
    for candidate in masks:
        gains[candidate.step] += candidate.gain
    masked = {s.number: step_tokens(view, s) - gains[s.number] for s in view.steps if keep.may_fold(s)}
    best: set[int] = set()
    left = room / 2
    for candidate in reversed(masks):
        cost = candidate.gain + (0 if candidate.step in best else masked.get(candidate.step, 0))
        if candidate.worth and cost <= left:
            best.add(candidate.step)
            left -= cost
    left += room / 2
    for number in reversed(masked):
        if number not in best and (left := left - masked[number]) < 0:
            return max(fold_boundary(view, number + 1), view.folded), best
    return 0, best
