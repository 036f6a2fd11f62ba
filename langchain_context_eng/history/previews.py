"""What the model is shown of a result that is too large to show."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import zip_longest
from typing import TYPE_CHECKING

from ..derived import Slot
from ..messages.files import main_argument, paths_of
from ..tokens.counter import TokenCounter
from ..tokens.fitting import start_of
from .entry import Entry
from .highlights import Place, failures_in, matches_in, searchable, with_context
from .quoting import brief, safe_cut
from .shapes import shape_of

if TYPE_CHECKING:
    from .log import Log

# The most that each part may take. The start and the end get the rest, and whatever these leave.
_SHAPE_SHARE, _HIGHLIGHTS_SHARE = 0.25, 0.5
_START_SHARE = 0.75
_LABEL_TOKENS = 10
_CHARACTERS_PER_TOKEN = 12  # at most
_LONGEST_QUERY, _LONGEST_TURN, _SHORT_TURN = 200, 1_500, 30  # characters
_SHRINKING = 0.95


@dataclass(frozen=True)
class Survey:
    """What one pass over a text finds. It is small, and serves previews of any size."""

    task: str
    shape: list[str]
    highlights: list[Place]
    """Failures and matches, by turns, the best first."""


_SURVEY: Slot[Survey] = Slot()


def preview(text: str, tokens: int, counter: TokenCounter, task: str = "") -> str:
    """The text's shape, start, failures, matches for the task, and end, in at most that many tokens.

    Each part is verbatim, and follows its offset in the text, which is what `recall_context` takes.
    """
    return _shown(text, _survey(text, task), tokens, counter, "Shortened")


def preview_of(result: Entry, text: str, tokens: int, counter: TokenCounter, task: str) -> str:
    """With the result's handle. Its text is read once, however many sizes are tried."""
    if result.call and not paths_of(result.call):
        task = f"{task} {brief(main_argument(result.call), _LONGEST_QUERY)}"
    found = _SURVEY.get(result)
    if found is None or found.task != task:
        found = _SURVEY.put(result, _survey(text, task))
    return _shown(
        text, found, tokens, counter, f"Shortened from {result.tokens} tokens; handle {result.handle}"
    )


def task_at(log: Log, step: int) -> str:
    """The user's last turn before that step, and where it is as short as "go on", the first turn too."""
    earlier = range(bisect_left(log.spoken, step))
    first, last = (_first_turn(log, places) for places in (earlier, reversed(earlier)))
    return f"{first} {last}" if len(last) < _SHORT_TURN else last


def _first_turn(log: Log, places: Iterable[int]) -> str:
    heads = (log.steps[log.spoken[place]].head for place in places)
    return next((head.text[-_LONGEST_TURN:] for head in heads if head.kind == "user"), "")


def _survey(text: str, task: str) -> Survey:
    lowered = searchable(text)
    by_turns = zip_longest(matches_in(lowered, task), failures_in(text, lowered))
    return Survey(
        task, shape_of(text), [with_context(text, place) for pair in by_turns for place in pair if place]
    )


def _shown(text: str, found: Survey, tokens: int, counter: TokenCounter, heading: str) -> str:
    """`heading` opens the note at the first gap. That note is there even if nothing else fits."""
    if len(text) <= _CHARACTERS_PER_TOKEN * tokens and counter.text(text) <= tokens:
        return text
    room = tokens - counter.text(heading) - 2 * _LABEL_TOKENS
    while True:
        made = _laid_out(text, found, max(room, 0), counter, heading)
        size = counter.text(made)
        if size <= tokens or room <= 0:
            return made
        room = int(room * min(_SHRINKING, tokens / size))


def _laid_out(text: str, found: Survey, room: int, counter: TokenCounter, heading: str) -> str:
    shape = _lines_within(found.shape, room * _SHAPE_SHARE, counter)
    room -= sum(map(counter.text, shape))
    ends = partial(_ends, text, counter)
    # What even the shortest start and end would show needs no room of its own.
    start, end = ends(int(room * (1 - _HIGHLIGHTS_SHARE)))
    between = (place for place in found.highlights if start.end < place.end and place.start < end.start)
    places, spent = _places_within(text, between, room * _HIGHLIGHTS_SHARE, counter)
    start, end = ends(room - spent) if spent < room * _HIGHLIGHTS_SHARE else (start, end)
    first, *others = _joined([start, *places, end])
    parts = [text[: first.end], f"[{heading}, the rest from offset {first.end}.]"]
    if shape:
        parts += [f"[The whole, {len(text):,} characters:", *shape[:-1], f"{shape[-1]}]"]
    for place in others:
        if place.start < place.end:
            alike = f", one of at least {place.alike:,} like it" if place.alike > 1 else ""
            parts += [f"[At offset {place.start}{alike}:]", text[place.start : place.end]]
    return "\n".join(filter(None, parts))


def _ends(text: str, counter: TokenCounter, tokens: int) -> tuple[Place, Place]:
    for_start = int(tokens * _START_SHARE)
    head = safe_cut(text, len(start_of(text, for_start, counter)))
    for_end = tokens - for_start
    characters = min(len(text) - head, _CHARACTERS_PER_TOKEN * for_end)
    while characters and (size := counter.text(text[-characters:])) > for_end:
        characters = int(characters * _SHRINKING * for_end / size)
    return Place(0, head), Place(safe_cut(text, len(text) - characters, forward=True), len(text))


def _lines_within(lines: list[str], room: float, counter: TokenCounter) -> list[str]:
    taken = []
    for line in lines:
        if (size := counter.text(line) + 1) <= room:
            taken.append(line)
            room -= size
    return taken


def _places_within(
    text: str, places: Iterable[Place], room: float, counter: TokenCounter
) -> tuple[list[Place], int]:
    """As many of the first as fit, cut where it is safe, and their tokens."""
    taken: dict[int, Place] = {}
    spent = 0
    for place in places:
        start, end = safe_cut(text, place.start, forward=True), safe_cut(text, place.end)
        if start < end and start not in taken:
            size = counter.text(text[start:end]) + _LABEL_TOKENS
            if spent + size <= room:
                taken[start], spent = Place(start, end, place.alike), spent + size
    return list(taken.values()), spent


def _joined(places: list[Place]) -> list[Place]:
    """In order, with those that touch as one."""
    joined: list[Place] = []
    for place in sorted(places, key=lambda place: place.start):
        if joined and place.start <= joined[-1].end + 1:
            joined[-1] = Place(joined[-1].start, max(joined[-1].end, place.end))
        else:
            joined.append(place)
    return joined
