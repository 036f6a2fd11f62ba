"""Whether to compact a view now, and how far."""

from __future__ import annotations

from ..history.view import View
from .config import ContextConfig, ContextStrategy
from .economy import economise, is_due
from .folding import fold, lasting_tokens
from .limits import Limits
from .progressive import MOST_DIGEST, REFILL, fit, shrink

COMPACT_TOOL = "compact_context"


def compact(view: View, limits: Limits, config: ContextConfig) -> tuple[View, str]:
    """Returns the view, and the reason if it differs from the one given."""
    if config.strategy == ContextStrategy.NONE:
        return view, ""
    compacted, reason = view, ""
    if limits.now:
        compacted, reason = _fold_all(view, config, limits.recall), "requested"
    elif limits.budget is not None:
        if view.tokens > limits.budget:
            compacted, reason = _to_budget(view, limits.budget, config, limits.recall), "budget"
    elif limits.recall and config.strategy == ContextStrategy.PROGRESSIVE and is_due(view, limits.ceiling):
        compacted, reason = economise(view, config, limits.ceiling, summarizing=limits.summarizing), "cost"
    if limits.ceiling is not None and compacted.tokens > limits.ceiling:
        compacted, reason = fit(view, limits.ceiling, config, recall=limits.recall), "window"
    if compacted.decisions == view.decisions:
        return view, ""
    return compacted.dated(), reason


def lasting_prefixes(view: View) -> list[int]:
    """Counts of leading entries that the next compaction is likely to leave alone, most lasting first."""
    cuts = view.decisions.cuts
    for place, entry in enumerate(view.entries):
        if entry.kind == "record" or (
            entry.kind == "tool" and entry.tokens > 100 and entry.handle not in cuts
        ):
            return [place]
    return []


def _fold_all(view: View, config: ContextConfig, recall: bool) -> View:
    room = min(MOST_DIGEST, (view.tokens - lasting_tokens(view)) // 3)
    folded = fold(
        view, view.settled, room if config.strategy == ContextStrategy.PROGRESSIVE else 0, recall=recall
    )
    return folded if view.settled > view.folded and folded.tokens < view.tokens else view


def _to_budget(view: View, budget: int, config: ContextConfig, recall: bool) -> View:
    """A budget never shortens user turns or unseen results. The rest gets some room even so."""
    lasting = lasting_tokens(view)
    room = max(budget - lasting, budget // 4, 1_000)
    if view.tokens <= lasting + room:
        return view
    return shrink(view, lasting + int(room * REFILL), config, recall=recall)
