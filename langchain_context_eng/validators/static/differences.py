"""Where two requests first differ, in the order in which providers cache: tools, then messages."""

from __future__ import annotations

from bisect import bisect_left
from itertools import takewhile, zip_longest
from typing import NamedTuple

from ...history.entry import Entry
from ...history.view import View
from ...messages.calls import call_id_of
from ...messages.content import as_json
from ...scanning.request import Request

_BEFORE, _AFTER = 24, 40


class Difference(NamedTuple):
    code: str
    at: Entry | str | None
    change: str
    offset: int
    before: str
    after: str
    """The text around the offset in each request."""
    forfeited: int
    """The earlier request's tokens, from the message that differs on. A change of tools forfeits all."""


def first_difference(earlier: Request, later: Request) -> Difference | None:
    """None if one request extends the other, or differs only where no cache could have served it."""
    if earlier.tools.key != later.tools.key:
        return _in_tools(earlier, later)
    old, new = earlier.view.entries, later.view.entries
    if old == new[: len(old)]:  # the very same objects, as on most steps
        return None
    place = next((n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a.key != b.key), None)
    if place is None or _is_expected(old, new, place):
        return None
    was, now = old[place], new[place]
    change = "the message was edited"
    if "system" in (was.role, now.role):
        change = "the system prompt changed"
    elif _any_in([now], old[place + 1 :]) and not _follows_alike(old, new, place):
        change = "messages before this one were removed"
    elif _any_in([was], new[place + 1 :]) and not _follows_alike(old, new, place):
        change = "the message was inserted"
    code = "CE203" if "system" in (was.role, now.role) else "CE204"
    texts = (was.text, now.text) if was.text != now.text else (_beside_text(was), _beside_text(now))
    at = next((entry for entry in new[place:] if entry.index >= 0), None)
    return Difference(code, at, change, *_parting(*texts), sum(entry.tokens for entry in old[place:]))


def shares_a_turn(earlier: View, later: View) -> bool:
    """Whether two requests can be of one conversation."""
    old, new = earlier.entries, later.entries
    if not old or (len(old) <= len(new) and old[-1].key == new[len(old) - 1].key):
        return True
    return _any_in([entry for entry in old if entry.kind not in ("system", "record")], new)


def _is_expected(old: list[Entry], new: list[Entry], place: int) -> bool:
    was, now = old[place], new[place]
    if was.role == "system" and (now.role == "system" or place == 0):
        return False
    if was.role == "tool":
        return not _any_in(old[place:], new[place:]) and call_id_of(was.message) != call_id_of(now.message)
    # A fork, or another conversation that opens alike, sends nothing again that was cached.
    return _was_for_one_turn(old[place:], new[place:]) or not _any_in(old[place:], new[place:])


def _was_for_one_turn(old: list[Entry], new: list[Entry]) -> bool:
    """Retrieved passages and reminders go with the newest turn, and the history keeps it without them."""
    asked = list(takewhile(lambda entry: entry.role in ("user", "system"), old))
    answer = old[len(asked) :]
    if not answer:
        return True
    if not asked or any(entry.role == "user" for entry in answer):
        return False
    # Changed between the steps of one turn, it would forfeit that turn's work every time.
    resumed = next((n for n, entry in enumerate(new) if entry.key == answer[-1].key), len(new))
    return any(entry.role == "user" for entry in new[resumed:])


def _any_in(entries: list[Entry], others: list[Entry]) -> bool:
    return not {entry.key for entry in entries}.isdisjoint(entry.key for entry in others)


def _follows_alike(old: list[Entry], new: list[Entry], place: int) -> bool:
    return place + 1 < min(len(old), len(new)) and old[place + 1].key == new[place + 1].key


def _beside_text(entry: Entry) -> str:
    message = entry.message
    blocks = None if isinstance(message.content, str) else message.content
    return as_json([entry.role, message.name, call_id_of(message), entry.calls, blocks])


def _in_tools(earlier: Request, later: Request) -> Difference:
    old, new = earlier.tools, later.tools
    pairs = enumerate(zip_longest(map(as_json, old.schemas), map(as_json, new.schemas)))
    place, (was, now) = next((n, pair) for n, pair in pairs if pair[0] != pair[1])
    if was and now and old.names[place] == new.names[place]:
        change = "the tool's definition changed"
        return Difference("CE202", new.names[place], change, *_parting(was, now), earlier.tokens)
    if was and (not now or old.names[place] not in new.names):
        name, change = old.names[place], "a tool was removed"
    else:
        name = new.names[place]
        change = "the tools were reordered" if was and name in old.names else "a tool was added"
    return Difference("CE202", name, change, 0, "", "", earlier.tokens)


def _parting(was: str, now: str) -> tuple[int, str, str]:
    """The length of what two texts have in common, and each one's text around that point."""
    offset = bisect_left(range(len(was)), True, key=lambda n: not now.startswith(was[: n + 1]))
    around = slice(max(0, offset - _BEFORE), offset + _AFTER)
    return offset, was[around], now[around]
