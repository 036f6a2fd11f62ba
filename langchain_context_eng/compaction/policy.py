"""Whether to compact a view now, and how far. It is a pure function, so a pipeline can replay it."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from ..history.decisions import Decisions
from ..history.view import View
from . import tuning
from .config import ContextConfig, ContextStrategy
from .economy import economise, is_due
from .folding import allowance_for, fold, fold_boundary
from .keep import Keep
from .lasting import lasting_prefixes
from .limits import Limits
from .regret import is_starved, relearned, restore, with_regrets
from .shortening import least_tokens
from .shrinking import fit, shrink

COMPACT_TOOL = "compact_context"


class Compaction(NamedTuple):
    view: View
    reason: str = ""
    """Empty if what the model is sent has not changed."""


def compact(view: View, limits: Limits, config: ContextConfig) -> Compaction:
    if config.strategy == ContextStrategy.NONE:
        return Compaction(view)
    view = with_regrets(view)
    compacted, reason = _by_choice(view, limits, config)
    if (ceiling := _ceiling(compacted, limits)) is not None and compacted.tokens > ceiling:
        compacted, reason = fit(compacted if reason == "starved" else view, ceiling, limits, config), "window"
    if compacted is view or compacted.shows_the_same_as(view):
        truce = compacted.decisions.truce
        return Compaction(view if truce == view.decisions.truce else view.with_remarks(truce=truce))
    lasting = lasting_prefixes(compacted, limits)
    return Compaction(compacted.with_remarks(round=view.log.round, lasting=lasting), reason)


def compact_afresh(view: View, limits: Limits, config: ContextConfig) -> Compaction:
    """From the log alone, whatever was decided before. Thinking that was stripped stays so."""
    blank = View(view.log, relearned(view.log, Decisions(unsigned=view.decisions.unsigned)))
    if limits.recall and limits.budget is None and config.strategy == ContextStrategy.PROGRESSIVE:
        blank = _without_distant_work(blank, limits)
    compacted, reason = compact(blank, replace(limits, cache_is_cold=True), config)
    return Compaction(compacted, "" if compacted.shows_the_same_as(view) else reason or "replayed")


def _without_distant_work(view: View, limits: Limits) -> View:
    """It would be folded in any case, and weighing it would take most of a first call."""
    work = [step.number for step in view.log.steps[: view.settled] if step.head.calls]
    if len(work) <= tuning.STEPS_AFRESH:
        return view
    cut = fold_boundary(view, work[-tuning.STEPS_AFRESH])
    return fold(view, cut, Keep(view, limits), limits, allowance_for(tuning.RECORD, limits))


def _ceiling(view: View, limits: Limits) -> int | None:
    """Less the room for passages, once anything is hidden. Pins and large new messages come first."""
    ceiling = limits.ceiling
    if ceiling is None or view.tokens <= ceiling - limits.passages:
        return ceiling
    decisions = view.decisions
    # While every turn is still in view, passages give way rather than bring on a compaction each round.
    gap = 1 if decisions.fold and decisions.fold.dropped else tuning.LEAST_ROUNDS
    is_too_soon = 0 <= view.log.round - decisions.round < gap
    if view.tokens <= ceiling and (is_too_soon or not (decisions.fold or decisions.cuts)):
        return ceiling
    keep = Keep(view, limits, bare=True)
    unseen_turns = sum(entry.tokens for entry in view.unseen if entry.kind == "user")
    claimed = keep.tokens - view.tokens_by_kind["user"] - view.tokens_by_kind["system"] + unseen_turns
    excess = claimed - int(tuning.NEWEST_SHARE * (ceiling - view.tokens_by_kind["system"]))
    return ceiling - max(0, limits.passages - max(0, excess))


def _by_choice(view: View, limits: Limits, config: ContextConfig) -> Compaction:
    """What is done before the window forces anything."""
    if limits.now:
        return Compaction(_fold_all(view, limits, config), "requested")
    if is_starved(view):
        return Compaction(restore(view, limits), "starved")
    if limits.budget is not None:
        is_over = view.tokens > limits.budget and view.log.round >= view.decisions.truce
        return Compaction(_to_budget(view, limits.budget, limits, config) if is_over else view, "budget")
    if limits.recall and config.strategy == ContextStrategy.PROGRESSIVE and is_due(view, limits):
        return Compaction(economise(view, limits, config), "cost")
    return Compaction(view)


def _fold_all(view: View, limits: Limits, config: ContextConfig) -> View:
    keep = Keep(view, limits)
    record = min(tuning.FORCED_RECORD, (view.tokens - keep.tokens) // 3)
    allowance = allowance_for(record if config.strategy == ContextStrategy.PROGRESSIVE else 0, limits)
    folded = fold(view, fold_boundary(view, view.settled), keep, limits, allowance)
    return folded if view.settled > view.folded and folded.tokens < view.tokens else view


def _to_budget(view: View, budget: int, limits: Limits, config: ContextConfig) -> View:
    """A budget shortens no user turn or unseen result. Where they and the schemas fill it, it gives way."""
    least = least_tokens(view, Keep(view, limits))
    room = max(
        budget - least, int((budget + limits.overhead) * tuning.LEAST_BUDGET_SHARE), tuning.LEAST_BUDGET
    )
    if view.tokens <= least + room:
        return view
    return shrink(view, least + int(room * tuning.REFILL), least + room, limits, config)
