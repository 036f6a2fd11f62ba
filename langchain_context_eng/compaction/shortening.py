"""The last resorts: showing only part of the newest results, or of what the user said."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ..history.cuts import Cut
from ..history.entry import Entry
from ..history.view import View
from .folding import DIGEST_FRAME, first_and_newest_turns, fold_before, is_pinned
from .masking import smaller_only

_LONG_TURN, SHORTENED_TURN = 600, 150


def clip(view: View, entries: Iterable[Entry], room: float, least: int = 0) -> View:
    """Shares the room among the entries: the small stay whole, and the large get equal parts of the rest."""
    sized = sorted(
        ((view.form(e).tokens, e) for e in entries if not view.log.is_pinned(e)), key=lambda s: s[0]
    )
    cuts = {}
    for done, (tokens, entry) in enumerate(sized):
        share = max(int(room / (len(sized) - done)), least)
        if tokens > share:
            cuts[entry.handle] = Cut("clip", keep=share)
        room -= min(tokens, share)
    return view.with_cuts(smaller_only(view, cuts))


def newest_output(view: View) -> list[Entry]:
    """The latest reply and the results that the model has yet to see."""
    steps = view.log.steps[view.settled :]
    return [entry for step in steps for entry in step.entries if entry.kind not in ("user", "system")]


def user_turns(view: View) -> dict[int, Entry]:
    """Those that may be shortened, by step."""
    return {n: step.head for n, step in view.steps if step.head.kind == "user" and not is_pinned(view, step)}


def tokens_of(view: View, entries: Iterable[Entry]) -> int:
    return sum(view.form(entry).tokens for entry in entries)


def _ends_and_between(view: View) -> tuple[list[Entry], dict[int, Entry]]:
    turns = user_turns(view)
    return [turns.pop(number) for number in first_and_newest_turns(view) if number in turns], turns


def shorten_long_turns(view: View, target: int) -> View:
    """Brings user turns towards `target`, by cutting only long ones between the first and the newest."""
    long = [turn for turn in _ends_and_between(view)[1].values() if view.form(turn).tokens > _LONG_TURN]
    others = tokens_of(view, user_turns(view).values()) - tokens_of(view, long)
    return clip(view, long, target - others, least=SHORTENED_TURN)


def shorten_user_turns(view: View, room: int, target: int, *, recall: bool) -> View:
    """Brings user turns within `room`, and towards `target` so that the next cut is far off."""
    view = shorten_long_turns(view, target)
    ends, turns = _ends_and_between(view)
    # The first and newest turns go last, though not at the price of every short turn between them.
    view = clip(view, ends, room - min(tokens_of(view, turns.values()), room // 3))
    room -= (taken := tokens_of(view, ends))
    if tokens_of(view, turns.values()) > room:
        view = _drop_oldest(view, list(turns.items()), max(target - taken, room // 2), recall)
    return view


def _drop_oldest(view: View, turns: Sequence[tuple[int, Entry]], room: int, recall: bool) -> View:
    for number, turn in reversed(turns):
        if (room := room - view.form(turn).tokens) < 0:
            return fold_before(view, number + 1, DIGEST_FRAME, recall=recall, user_turns_too=True)
    return view
