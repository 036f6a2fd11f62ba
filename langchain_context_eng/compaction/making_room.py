"""Dividing a window that cannot hold both the newest results and the conversation."""

from __future__ import annotations

from ..history.entry import Entry
from ..history.view import View
from . import tuning
from .folding import Allowance, allowance_for, fold, fold_boundary
from .keep import Keep
from .limits import Limits
from .shortening import (
    clip,
    exchange_tokens,
    least_tokens,
    newest_output,
    shorten_conversation,
    shorten_long_turns,
    tokens_of,
    user_turns,
)


def make_room(view: View, ceiling: int, limits: Limits) -> View:
    """Cuts the newest results and the conversation, if by themselves they leave no room to work in."""
    # A turn that the window has already cut is not whole anyway, and takes room from work on later ones.
    cut_already = [turn for turn in user_turns(view)[1:-1] if turn.handle in view.decisions.cuts]
    view = clip(view, cut_already, ceiling * tuning.WORKING_SHARE, tuning.SHORTENED_TURN)
    newest, conversation = tokens_of(view, newest_output(view)), exchange_tokens(view, user_turns(view))
    others = least_tokens(view, Keep(view, limits)) - newest - conversation
    summary = view.decisions.fold and view.decisions.fold.summary
    room = ceiling - others - tuning.RECORD_FRAME
    room -= min(view.log.counter.text(summary.text), room // 8) if summary else 0
    if newest > (for_newest := max(room - conversation, int(room * tuning.NEWEST_SHARE))):
        view = _fit_newest(view, for_newest, room, limits)
        newest = tokens_of(view, newest_output(view))
    # A long turn that has just come is still read whole once, if it fits at all.
    working = int(room * tuning.WORKING_SHARE)
    fresh = any(entry.kind == "user" and entry.tokens > working for entry in view.unseen)
    most = room - max(newest, 0 if fresh else working)
    target = min(most, int(room * tuning.CONVERSATION_SHARE))
    if limits.turns_come_back and view.decisions.fold and view.decisions.fold.dropped and not fresh:
        # The turns no longer all fit, and the few more that could be kept would cost a compaction each round.
        most = min(most, room - min(_next_exchanges(view), int(room * tuning.CHAT_WORKING_SHARE)))
        target = min(target, int(most * tuning.CHAT_REFILL))
    if conversation > most:
        return shorten_conversation(view, most, target, limits)
    if conversation > room * tuning.CROWDED_SHARE and not fresh:
        return shorten_long_turns(view, target)
    return view


def _next_exchanges(view: View) -> int:
    """The tokens that a few more rounds are likely to add."""
    return tuning.CHAT_WORKING_ROUNDS * view.log.tokens // max(view.log.round, 1)


def strip_bare(view: View, ceiling: int, limits: Limits) -> View:
    """Takes the excess from each thing in turn, down to its bare marker."""
    view = view.with_decisions(notes={})
    for bare in (False, True):
        if view.tokens > ceiling:
            view = fold(
                view, fold_boundary(view, view.settled), Keep(view, limits, bare=bare), limits, Allowance()
            )
    kept = (entry for step in view.steps if step.number < view.settled for entry in step.entries)
    seen = [entry for entry in kept if entry.kind == "tool" or entry.calls]
    for entries in (seen, newest_output(view)):
        if (excess := view.tokens - ceiling) > 0:
            view = clip(view, entries, tokens_of(view, entries) - excess)
    for _ in range(2):  # the size of a reply's excerpt is known only once it is made
        if (excess := view.tokens - ceiling) > 0:
            room = exchange_tokens(view, user_turns(view)) - excess - tuning.RECORD_FRAME
            view = shorten_conversation(view, room, room, limits)
    if view.tokens > ceiling:
        replies = [step.head for step in view.steps if step.head.kind == "assistant"]
        view = clip(view, {*newest_output(view), *user_turns(view), *replies}, 0)
    return view


def _fit_newest(view: View, room: int, whole_room: int, limits: Limits) -> View:
    # With a way back a preview will do, and it leaves the rest of the view alone.
    preview = min(int(whole_room * tuning.PREVIEW_SHARE), tuning.MOST_PREVIEW)
    if not limits.recall:
        preview = max(room * 3 // 4, int(whole_room * tuning.NEWEST_SHARE))
    replies = [entry for entry in newest_output(view) if entry.role == "assistant"]
    results = [entry for entry in newest_output(view) if entry.role != "assistant"]
    if len(results) > 1 and sum(min(each.tokens, tuning.MARKER) for each in results) > room:
        return _fold_newest(view, room, limits)
    # The model wrote the latest reply itself, so that is cut before any result that it has not read.
    view = clip(view, replies, max(preview - tokens_of(view, results), preview // 4))
    if tokens_of(view, newest_output(view)) > room:
        view = _clip_results(view, results, room - tokens_of(view, replies), preview)
    too_many = len(results) > 1 and tokens_of(view, newest_output(view)) > room
    return _fold_newest(view, room, limits) if too_many else view


def _clip_results(view: View, results: list[Entry], room: int, preview: int) -> View:
    """As many stay whole as leave room for a glimpse of each of the others, smallest first."""
    large = sorted(results, key=lambda entry: -entry.tokens)
    left = int(room * (1 - tuning.WORKING_SHARE))
    while large and large[-1].tokens + tuning.GLIMPSE * (len(large) - 1) <= left:
        left -= large.pop().tokens
    return clip(view, large, min(left, max(preview, tuning.GLIMPSE * len(large))))


def _fold_newest(view: View, room: int, limits: Limits) -> View:
    """For a batch of calls so large that not even a marker for each fits. The record lists what it can."""
    cut = 1 + max(entry.step for entry in newest_output(view))
    record = min(room // 2, tuning.RECORD)
    return fold(view, cut, Keep(view, limits), limits, allowance_for(record, limits, room // 2))
