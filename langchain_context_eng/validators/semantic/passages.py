"""Showing messages to a judge, and checking what it quotes from them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ...derived import derived
from ...history.entry import Entry
from ...history.quoting import fenced
from ...tokens.counter import DEFAULT_COUNTER
from ...tokens.fitting import start_of

_FENCE = 16  # tokens
_SHORTEST_QUOTE = 4  # bytes
_PLAIN = str.maketrans("‘’“”", "''\"\"", "*`")


class Passage(NamedTuple):
    """A message, or as much of one as fits a question."""

    entry: Entry
    text: str
    tokens: int


def in_parts(entries: Iterable[Entry], room: int) -> list[list[Passage]]:
    """All their text, in order, in parts of at most `room` tokens."""
    return packed((passage for entry in entries for passage in _passages(entry, room)), room)


def packed(passages: Iterable[Passage], room: int, most: int | None = None) -> list[list[Passage]]:
    parts: list[list[Passage]] = []
    free = 0
    for passage in passages:
        if passage.tokens > free or len(parts[-1]) == most:
            parts.append([])
            free = room
        parts[-1].append(passage)
        free -= passage.tokens
    return parts


def opening_of(entry: Entry, room: int) -> Passage:
    return next(_passages(entry, room), Passage(entry, "", _FENCE))


def _passages(entry: Entry, room: int) -> Iterator[Passage]:
    text = "".join((*(f"[calls {call.name}]\n" for call in entry.calls), entry.full_text))
    room, start = max(room - _FENCE, _FENCE), 0
    while start < len(text):
        piece = start_of(text, room, offset=start)
        yield Passage(entry, piece, DEFAULT_COUNTER.text(piece) + _FENCE)
        # Pieces overlap, so that no sentence is seen only in halves.
        start += len(piece) - (min(200, len(piece) // 10) if start + len(piece) < len(text) else 0)


def transcript(part: Sequence[Passage]) -> str:
    """Each passage has a fence of its own, so that none can pose as another speaker."""
    return "\n".join(
        fenced("transcript", passage.text, f'message="{number}" role="{passage.entry.kind}"')
        for number, passage in enumerate(part, 1)
    )


def plain(text: str) -> str:
    """Without what models change when they quote: case, spacing, emphasis and the style of quotes."""
    return " ".join(text.replace("&lt;", "<").translate(_PLAIN).casefold().split())


def quoted_from(quote: str, entries: Iterable[Entry]) -> Entry | None:
    """The first of the entries in which the quote really occurs."""
    wanted = plain(quote).strip(" \"'.…")
    if len(wanted.encode("utf-8", "replace")) >= _SHORTEST_QUOTE:
        return next((entry for entry in entries if wanted in _plain_text(entry)), None)
    return None


@derived
def _plain_text(entry: Entry) -> str:
    return plain(entry.full_text)


def entries_in(part: Sequence[Passage], *kinds: str) -> list[Entry]:
    return [passage.entry for passage in part if not kinds or passage.entry.kind in kinds]
