"""Dividing a window that cannot hold both the newest results and the user's turns."""

from __future__ import annotations

from ..history.view import View
from .folding import DIGEST_FRAME, fold, lasting_tokens
from .shortening import (
    SHORTENED_TURN,
    clip,
    newest_output,
    shorten_long_turns,
    shorten_user_turns,
    tokens_of,
    user_turns,
)

_PREVIEW_SHARE, _MOST_PREVIEW = 0.13, 4_000
_GLIMPSE = 120


def make_room(view: View, ceiling: int, recall: bool) -> View:
    """Cuts the newest results and user turns, if by themselves they leave the window no room to work in."""
    # A turn that the window has already cut is not whole anyway, and takes room from work on later ones.
    earlier = list(user_turns(view).values())[1:-1]
    view = clip(
        view, [turn for turn in earlier if turn.handle in view.decisions.cuts], ceiling // 10, SHORTENED_TURN
    )
    newest, turns = tokens_of(view, newest_output(view)), tokens_of(view, user_turns(view).values())
    room = ceiling - (lasting_tokens(view) - newest - turns) - DIGEST_FRAME
    if newest > max(room - turns, room // 4):
        # With a way back a preview will do, and it leaves the rest of the view alone.
        preview = (
            min(int(room * _PREVIEW_SHARE), _MOST_PREVIEW)
            if recall
            else max((room - turns) * 3 // 4, room // 4)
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


def strip_bare(view: View, ceiling: int, recall: bool) -> View:
    """Takes the excess from each thing in turn, down to its bare marker."""
    view = fold(view.with_decisions(notes={}), view.settled, 0, recall=recall)
    kept = (entry for number, step in view.steps if number < view.settled for entry in step.entries)
    seen = [entry for entry in kept if entry.kind in ("assistant", "tool")]
    for entries in (seen, newest_output(view)):
        if (excess := view.tokens - ceiling) > 0:
            view = clip(view, entries, tokens_of(view, entries) - excess)
    if (excess := view.tokens - ceiling) > 0:
        room = tokens_of(view, user_turns(view).values()) - excess - DIGEST_FRAME
        view = shorten_user_turns(view, room, room, recall=recall)
    if view.tokens > ceiling:
        view = clip(view, [*newest_output(view), *user_turns(view).values()], 0)
    return view
