"""Bringing a view down to a size, with the cheapest loss first."""

from __future__ import annotations

from collections.abc import Sequence

from ..history.view import View
from .config import ContextConfig, ContextStrategy
from .folding import DIGEST_FRAME, fold, is_foldable, lasting_tokens, safe_cut, step_tokens
from .masking import mask
from .shortening import (
    SHORTENED_TURN,
    clip,
    newest_output,
    shorten_long_turns,
    shorten_user_turns,
    tokens_of,
    user_turns,
)
from .worth import Candidate, candidates, total_gain

REFILL = 0.45
"""How much of the room stays in use after a compaction. The rest is what puts the next one off."""
TIGHT_REFILL = 0.65
LEAN_REFILL = 0.02
"""The same, beside the digest, where the model can read back what goes."""
DIGEST_SHARE = 0.85
MOST_DIGEST = 1_500
MARKERS_SHARE = 0.25
"""A fold is due when masked steps would take more of the room than this."""
STARVED = 0.2
"""It is also due when the digest has less than this of its room, as after one very large result."""
TAIL_SHARE = 0.45
MENTIONS_SHARE = 0.2
PREVIEW = 0.13
MOST_PREVIEW = 4_000
_GLIMPSE = 120


def shrink(view: View, target: int, config: ContextConfig, *, recall: bool) -> View:
    """Masks and folds what the model has seen until the view is within `target`, if that can be done."""
    if view.tokens <= target:
        return view
    room = max(0, target - lasting_tokens(view))
    progressive = config.strategy == ContextStrategy.PROGRESSIVE
    # Where nothing can be read back, whole recent steps are worth more than a list of handles.
    digest = (
        min(int(room * DIGEST_SHARE / (1 if recall else 2)), MOST_DIGEST * (1 if recall else 2)) * progressive
    )
    ranked = _maskable(view, config)
    starved = view.folded and view.tokens_by_kind["record"] < digest * STARVED
    if starved or view.tokens - total_gain(ranked) > target - room * (1 - MARKERS_SHARE):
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


def _maskable(view: View, config: ContextConfig) -> list[Candidate]:
    masking = config.strategy == ContextStrategy.PROGRESSIVE and config.enable_observation_masking
    return candidates(view, config.prices) if masking else []


def _enough(ranked: Sequence[Candidate], tokens: float) -> Sequence[Candidate]:
    for count, candidate in enumerate(ranked, 1):
        if (tokens := tokens - candidate.gain) <= 0:
            return ranked[:count]
    return ranked


def _fold_oldest(view: View, ranked: Sequence[Candidate], room: int, digest: int, recall: bool) -> View:
    """Keeps the messages most worth keeping, and as long a tail of masked steps as the rest allows."""
    gains: dict[int, int] = {}
    for candidate in ranked:
        gains[candidate.step] = gains.get(candidate.step, 0) + candidate.gain
    masked = {
        number: step_tokens(view, step) - gains.get(number, 0)
        for number, step in view.steps
        if number < view.settled and is_foldable(view, step)
    }
    keep: set[int] = set()
    left = room * (1 - TAIL_SHARE)
    for candidate in reversed(ranked):
        cost = candidate.gain + (0 if candidate.step in keep else masked.get(candidate.step, 0))
        if candidate.worth and cost <= left:
            keep.add(candidate.step)
            left -= cost
    left += room * TAIL_SHARE
    for number in reversed(masked):
        if number not in keep and (left := left - masked[number]) < 0:
            return fold(view, safe_cut(view, number + 1), digest, recall=recall, keep=keep)
    return fold(view, view.folded, digest, recall=recall, keep=masked) if view.folded else view


def fit(view: View, ceiling: int, config: ContextConfig, *, recall: bool) -> View:
    """Brings the view well within `ceiling`. It comes back larger only if nothing more can go."""
    view = _make_room(view, ceiling, recall)
    lasting = lasting_tokens(view)
    refill = (ceiling - lasting) * REFILL
    if recall and config.strategy == ContextStrategy.PROGRESSIVE:
        refill = min((ceiling - lasting) * TIGHT_REFILL, MOST_DIGEST + (ceiling - lasting) * LEAN_REFILL)
    view = shrink(view, lasting + int(refill), config, recall=recall)
    if view.tokens > ceiling:
        view = fold(view, view.settled, (ceiling - lasting) // 3, recall=recall)
    if view.tokens > ceiling:
        view = _strip_bare(view, ceiling, recall)
    return view


def _make_room(view: View, ceiling: int, recall: bool) -> View:
    """Cuts the newest results and user turns, if by themselves they leave the window no room to work in."""
    # A turn that the window has already cut is not whole anyway, and takes room from work on later ones.
    earlier = list(user_turns(view).values())[1:-1]
    view = clip(
        view, [turn for turn in earlier if turn.address in view.decisions.cuts], ceiling // 10, SHORTENED_TURN
    )
    newest, turns = tokens_of(view, newest_output(view)), tokens_of(view, user_turns(view).values())
    room = ceiling - (lasting_tokens(view) - newest - turns) - DIGEST_FRAME
    if newest > max(room - turns, room // 4):
        # With a way back a preview will do, and it leaves the rest of the view alone.
        preview = (
            min(int(room * PREVIEW), MOST_PREVIEW) if recall else max((room - turns) * 3 // 4, room // 4)
        )
        view = _clip_newest(view, max(room - turns, room // 4), preview)
        newest = tokens_of(view, newest_output(view))
    # Turns that leave no room to work in would have every step compact, so they count as not fitting.
    # A long one that has just come is still read whole once, if it fits at all.
    fresh = any(entry.kind == "user" and entry.tokens > room // 10 for entry in view.unseen)
    most = room - max(newest, 0 if fresh else room // 10)
    target = min(most, room * 3 // 5)
    if turns > most:
        return shorten_user_turns(view, most, target, recall=recall)
    if turns > room * 4 // 5 and not fresh:
        return shorten_long_turns(view, target)
    return view


def _clip_newest(view: View, room: int, preview: int) -> View:
    """The model wrote the latest reply itself, so that is cut before any result that it has not read."""
    replies = [entry for entry in newest_output(view) if entry.role == "assistant"]
    results = [entry for entry in newest_output(view) if entry.role != "assistant"]
    view = clip(view, replies, max(preview - tokens_of(view, results), preview // 4))
    if tokens_of(view, newest_output(view)) <= room:
        return view
    # As many stay whole as leave room for a glimpse of each of the others, smallest first.
    large = sorted(results, key=lambda entry: -entry.tokens)
    left = room * 9 // 10 - tokens_of(view, replies)
    while large and large[-1].tokens + _GLIMPSE * (len(large) - 1) <= left:
        left -= large.pop().tokens
    return clip(view, large, min(left, max(preview, _GLIMPSE * len(large))))


def _strip_bare(view: View, ceiling: int, recall: bool) -> View:
    """Takes the excess from each thing in turn, down to its bare marker."""
    view = fold(view.with_decisions(notes={}), view.settled, 0, recall=recall)
    seen = [
        e
        for n, step in view.steps
        if n < view.settled
        for e in step.entries
        if e.kind in ("assistant", "tool")
    ]
    for entries in (seen, newest_output(view)):
        if (excess := view.tokens - ceiling) > 0:
            view = clip(view, entries, tokens_of(view, entries) - excess)
    if (excess := view.tokens - ceiling) > 0:
        room = tokens_of(view, user_turns(view).values()) - excess - DIGEST_FRAME
        view = shorten_user_turns(view, room, room, recall=recall)
    if view.tokens > ceiling:
        view = clip(view, [*newest_output(view), *user_turns(view).values()], 0)
    return view
