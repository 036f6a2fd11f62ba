"""Where two requests first differ, in the order in which providers cache: tools, then messages."""

from __future__ import annotations

from bisect import bisect_left
from itertools import zip_longest
from typing import NamedTuple

from ...history.entry import Entry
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
    """None if one request extends the other."""
    if earlier.tools.key != later.tools.key:
        return _in_tools(earlier, later)
    old, new = earlier.view.entries, later.view.entries
    if old == new[: len(old)]:  # the very same objects, as on most steps
        return None
    place = next((n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a.key != b.key), None)
    if place is None:
        return None
    was, now = old[place], new[place]
    change = "the message was edited"
    if "system" in (was.role, now.role):
        change = "the system prompt changed"
    elif _has(old[place + 1 :], now) and not _follows_alike(old, new, place):
        change = "messages before this one were removed"
    elif _has(new[place + 1 :], was) and not _follows_alike(old, new, place):
        change = "the message was inserted"
    code = "CE203" if "system" in (was.role, now.role) else "CE204"
    texts = (was.text, now.text) if was.text != now.text else (_beside_text(was), _beside_text(now))
    at = next((entry for entry in new[place:] if entry.index >= 0), None)
    return Difference(code, at, change, *_parting(*texts), sum(entry.tokens for entry in old[place:]))


def _has(entries: list[Entry], wanted: Entry) -> bool:
    return any(entry.key == wanted.key for entry in entries)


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
