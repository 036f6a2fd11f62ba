"""The last resorts: showing only part of the newest results, or of what the user said."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ..history.cuts import Cut
from ..history.entry import Entry
from ..history.folded import closing_reply
from ..history.view import View
from . import tuning
from .folding import Allowance, first_and_newest_turns, fold_with_turns
from .keep import Keep
from .limits import Limits
from .masking import smaller_only


def clip(view: View, entries: Iterable[Entry], room: float, least: int = 0) -> View:
    """Shares the room among the entries: the small stay whole, and the large get equal parts of the rest."""
    loose = sorted((e for e in entries if not view.log.is_pinned(e)), key=lambda e: view.form(e).tokens)
    cuts = {}
    for done, entry in enumerate(loose):
        tokens, share = view.form(entry).tokens, max(int(room / (len(loose) - done)), least)
        if tokens > share:
            cuts[entry.handle] = Cut("clip", keep=share)
        room -= min(tokens, share)
    return view.with_cuts(smaller_only(view, cuts))


def newest_output(view: View) -> list[Entry]:
    """The latest reply and the results that the model has yet to see."""
    steps = view.log.steps[view.settled :]
    return [entry for step in steps for entry in step.entries if entry.kind not in ("user", "system")]


def user_turns(view: View) -> list[Entry]:
    """Those that may be shortened."""
    return [
        step.head for step in view.steps if step.head.kind == "user" and not view.log.is_pinned(step.head)
    ]


def tokens_of(view: View, entries: Iterable[Entry]) -> int:
    return sum(view.form(entry).tokens for entry in entries)


def exchange_tokens(view: View, turns: Iterable[Entry]) -> int:
    """The turns, each with a sentence of its closing reply."""
    return sum(view.form(turn).tokens + _least_reply(view, turn) for turn in turns)


def least_tokens(view: View, keep: Keep) -> int:
    """What only the last resorts can shrink."""
    return keep.tokens + sum(_least_reply(view, step.head) for step in view.steps if step.head.kind == "user")


def shorten_long_turns(view: View, target: int) -> View:
    """Brings the conversation towards `target`, cutting only long turns between the first and the newest."""
    long = [turn for turn in _ends_and_between(view)[1] if view.form(turn).tokens > tuning.LONG_TURN]
    others = exchange_tokens(view, user_turns(view)) - tokens_of(view, long)
    return clip(view, long, target - others, least=tuning.SHORTENED_TURN)


def shorten_conversation(view: View, room: int, target: int, limits: Limits) -> View:
    """Brings it within `room`, and towards `target` so that the next cut is far off."""
    view = shorten_long_turns(view, target)
    ends, between = _ends_and_between(view)
    if exchange_tokens(view, [*ends, *between]) > room:
        view = clip(view, [turn for turn in between if turn.tokens > tuning.LONG_TURN], 0, tuning.STUB_TURN)
    # The first and newest turns go last, though not at the price of every short turn between them.
    replies = exchange_tokens(view, ends) - tokens_of(view, ends)
    view = clip(view, ends, room - replies - min(exchange_tokens(view, between), room // 3))
    room -= (taken := exchange_tokens(view, ends))
    if exchange_tokens(view, between) > room:
        view = _drop_oldest(view, between, max(target - taken, room // 2), limits)
    return view


def _least_reply(view: View, turn: Entry) -> int:
    number = closing_reply(view.log, turn.step)
    if number is None or number >= view.settled:
        return 0
    reply = view.log.steps[number].head
    cut = view.decisions.cuts.get(reply.handle)
    is_least = cut is not None and cut.kind == "excerpt" and cut.keep == 0
    return view.form(reply).tokens if is_least else min(reply.tokens, tuning.LEAST_REPLY)


def _ends_and_between(view: View) -> tuple[list[Entry], list[Entry]]:
    turns, ends = user_turns(view), first_and_newest_turns(view)
    return [turn for turn in turns if turn.step in ends], [turn for turn in turns if turn.step not in ends]


def _drop_oldest(view: View, turns: Sequence[Entry], room: int, limits: Limits) -> View:
    following = first_and_newest_turns(view)[-1]
    for turn in reversed(turns):
        if (room := room - exchange_tokens(view, [turn])) < 0:
            return fold_with_turns(view, following, Keep(view, limits), limits, Allowance())
        following = turn.step
    return view
