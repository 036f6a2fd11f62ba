"""Bringing a view down to a size, with the cheapest loss first."""

from __future__ import annotations

from collections.abc import Sequence

from ..history.view import View
from ..providers.prices import Prices
from .config import ContextConfig, ContextStrategy
from .folding import fold, is_foldable, lasting_tokens, safe_cut, step_tokens
from .making_room import make_room, strip_bare
from .masking import mask
from .worth import Candidate, candidates, total_gain

REFILL = 0.45
"""How much of the room stays in use after a compaction. The rest is what puts the next one off."""
MOST_DIGEST = 1_350
# Where the model can read back what goes, little stays but the digest. It may fill more of a tight room.
LEAN_REFILL = 0.015
TIGHT_REFILL = 0.65
DIGEST_SHARE = 0.85
MARKERS_SHARE = 0.2
"""A fold is due when masked steps would take more of the room than this."""
MENTIONS_SHARE = 0.2
"""For the names that markers list."""


def shrink(view: View, target: int, config: ContextConfig, *, recall: bool) -> View:
    """Masks and folds what the model has seen until the view is within `target`, if that can be done."""
    if view.tokens <= target:
        return view
    room = max(0, target - lasting_tokens(view))
    digest = _digest_room(room, recall) if config.strategy == ContextStrategy.PROGRESSIVE else 0
    ranked = _maskable(view, config)
    if view.tokens - total_gain(ranked) > target - room * (1 - MARKERS_SHARE):
        view = _fold_oldest(view, ranked, room - digest, digest, recall)
        left = {number for number, _ in view.steps}
        ranked = [candidate for candidate in ranked if candidate.step in left]
    mentions = room * MENTIONS_SHARE
    while ranked and view.tokens > target:
        chosen = _enough(ranked, view.tokens + mentions / 2 - target)
        view, ranked, mentions = mask(view, chosen, mentions), ranked[len(chosen) :], mentions / 4
    if view.tokens > target + room // 2:
        view = fold(view, view.settled, digest, recall=recall)
    return view


def _digest_room(room: int, recall: bool) -> int:
    if recall:
        return min(int(room * DIGEST_SHARE), MOST_DIGEST)
    # With nothing to read back, whole recent steps matter more, and so does a fuller digest if there is room.
    return min(int(room * DIGEST_SHARE / 2), 2 * MOST_DIGEST)


def _maskable(view: View, config: ContextConfig) -> list[Candidate]:
    masking = config.strategy == ContextStrategy.PROGRESSIVE and config.enable_observation_masking
    return candidates(view, config.prices or Prices()) if masking else []


def _enough(ranked: Sequence[Candidate], tokens: float) -> Sequence[Candidate]:
    for count, candidate in enumerate(ranked, 1):
        if (tokens := tokens - candidate.gain) <= 0:
            return ranked[:count]
    return ranked


def _fold_oldest(view: View, ranked: Sequence[Candidate], room: int, digest: int, recall: bool) -> View:
    """Gives up to half the room to the messages most worth keeping, and the rest to the latest steps."""
    gains: dict[int, int] = {}
    for candidate in ranked:
        gains[candidate.step] = gains.get(candidate.step, 0) + candidate.gain
    masked = {
        number: step_tokens(view, step) - gains.get(number, 0)
        for number, step in view.steps
        if number < view.settled and is_foldable(view, step)
    }
    keep: set[int] = set()
    left = room / 2
    for candidate in reversed(ranked):
        cost = candidate.gain + (0 if candidate.step in keep else masked.get(candidate.step, 0))
        if candidate.worth and cost <= left:
            keep.add(candidate.step)
            left -= cost
    left += room / 2
    for number in reversed(masked):
        if number not in keep and (left := left - masked[number]) < 0:
            return fold(view, safe_cut(view, number + 1), digest, recall=recall, keep=keep)
    return view


def fit(view: View, ceiling: int, config: ContextConfig, *, recall: bool) -> View:
    """Brings the view well within `ceiling`. It comes back larger only if nothing more can go."""
    view = make_room(view, ceiling, recall)
    lasting = lasting_tokens(view)
    refill = (ceiling - lasting) * REFILL
    if recall and config.strategy == ContextStrategy.PROGRESSIVE:
        refill = min((ceiling - lasting) * TIGHT_REFILL, MOST_DIGEST + (ceiling - lasting) * LEAN_REFILL)
    view = shrink(view, lasting + int(refill), config, recall=recall)
    if view.tokens > ceiling:
        view = fold(view, view.settled, (ceiling - lasting) // 3, recall=recall)
    if view.tokens > ceiling:
        view = strip_bare(view, ceiling, recall)
    return view
