"""The steps that the summariser is shown, as text."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from ...history.entry import Entry
from ...history.markers import source_of
from ...history.outcomes import outcome_of
from ...history.quoting import brief, safe_cut
from ...history.steps import Step

# In characters.
_LISTING = 400
_RESULT, _RESULT_WITH_RECALL = 4_000, 60
_SHORTEST_EXCERPT = 100


class _Rank(IntEnum):
    """The order in which lines get room."""

    USER = 0
    REPLY = 1
    WORK = 2
    """Results, and what the assistant says as it makes calls."""


class _Line(NamedTuple):
    step: int
    rank: _Rank
    text: str


def transcript_of(steps: Sequence[Step], characters: int, *, recall: bool) -> list[str]:
    """A text for each of the first steps, in about that many characters in all.

    The user's words go in whole. Other lines are abridged if they must be. Only where the user's words alone
    are too many are the last steps left for another time.
    """
    lines = [
        _Line(number, _rank(entry), text)
        for number, step in enumerate(steps)
        for entry in step.entries
        if (text := _text(entry, recall))
    ]
    lines, covered = _within_reach(lines, len(steps), characters)
    shown: dict[_Line, str] = {}
    for rank in _Rank:
        ranked = [line for line in lines if line.rank == rank]
        texts = [line.text for line in ranked]
        texts = texts if rank == _Rank.USER else _abridged(texts, characters)
        shown.update(zip(ranked, texts, strict=True))
        characters -= sum(map(len, texts))
    by_step: list[list[str]] = [[] for _ in range(covered)]
    for line in filter(shown.get, lines):
        by_step[line.step].append(f"{shown[line]}\n")
    return list(map("".join, by_step))


def _within_reach(lines: list[_Line], steps: int, characters: int) -> tuple[list[_Line], int]:
    """The steps whose user turns fit with an excerpt of each reply, and at least the first."""
    for index, line in enumerate(lines):
        if line.rank != _Rank.WORK:
            characters -= (
                len(line.text) if line.rank == _Rank.USER else min(len(line.text), _SHORTEST_EXCERPT)
            )
        if characters < 0 and line.rank == _Rank.USER and line.step:
            return [each for each in lines[:index] if each.step < line.step], line.step
    return lines, steps


def _abridged(texts: list[str], characters: int) -> list[str]:
    """The longest are cut first. Where not even an excerpt of each fits, the oldest go."""
    sizes = list(map(len, texts))
    if sum(sizes) <= characters:
        return texts
    limits = range(_SHORTEST_EXCERPT, max(sizes, default=0))
    fitting = bisect_right(limits, characters, key=lambda limit: sum(min(size, limit) for size in sizes))
    limit = _SHORTEST_EXCERPT + max(fitting - 1, 0)
    kept = []
    for text in reversed(texts):
        characters -= min(len(text), limit)
        kept.append("" if characters < 0 else text if len(text) <= limit else brief(text, limit))
    return kept[::-1]


def _rank(entry: Entry) -> _Rank:
    if entry.kind == "user" or _is_a_persons_answer(entry):
        return _Rank.USER
    return _Rank.WORK if entry.kind == "tool" or entry.calls else _Rank.REPLY


def _is_a_persons_answer(entry: Entry) -> bool:
    return entry.kind == "tool" and outcome_of(entry).kind in ("answered", "refused")


def _text(entry: Entry, recall: bool) -> str:
    """Results are cut, and hard where the model can read them back."""
    if _is_a_persons_answer(entry):
        return f"user, answering {source_of(entry)}: {entry.text}"
    if entry.kind == "tool":
        said = brief(entry.text, _RESULT_WITH_RECALL if recall else _RESULT)
        return f"tool {source_of(entry)}{' failed' * entry.failed}: {said}"
    said = _without_listings(entry.text) if entry.role == "assistant" else entry.text
    return said and f"{entry.kind}: {said}"


def _without_listings(text: str) -> str:
    """Every second piece lies between code fences. A long one is cut to its start."""
    pieces = text.split("```")
    pieces[1:-1:2] = [
        code if len(code) <= _LISTING else f"{code[: safe_cut(code, _LISTING)]}…\n" for code in pieces[1:-1:2]
    ]
    return "```".join(pieces)
