"""The places in a large text that report a failure, or that bear on a task.

Both look for plain words with `str.find`, which is many times quicker than a pattern over the whole text.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from math import log

from ..search.terms import without_filler, words_of

_REACH = 160
"""Characters on either side of a word, where its line goes on further."""
_SHORT_LINE = 40
_MOST_PLACES = 60
_FAILURES_READ, _MATCHES_READ = 20_000, 300  # for each word; beyond that they are taken at even intervals
_MOST_WORDS, _LONGEST_TASK = 16, 2_000
_LEAST_STEM = 4

_FAILURE_WORDS = (
    *("error", "fail", "exception", "fatal", "critical", "panic", "traceback"),
    *("killed", "denied", "refused", "timed out", "segmentation fault"),
)
_LOUD_WORDS = ("ERROR", "Error", "error: ", "FAIL")
"""Also looked for as they are, or a log with `errors=0` on every line would drown them."""
_FAILURE = re.compile(
    r"""\b(?:ERROR|FAIL(?:ED|URE)?|FATAL|CRITICAL|PANIC|Traceback|(?:OOM)?Killed)\b
    | (?:Error|Exception):\ \S
    | \b(?:error|fatal|panic)(?:\[\w+\]|\ [A-Z]+\d+)?:\ (?!0\b|none)        # as compilers write
    | [:=\[,\t|]\ ?"?(?:error|fatal|critical|failure)["\],\s] (?!\s*:)      # as a field's value
    | "errors?":\ ?(?:"[^"]|\{\s*"|\[[^\]])                                 # a field that is not empty
    | (?<!\b0\ ) (?i:\b(?:failed|denied|refused|timed\ out|segmentation\ fault)\b)
      (?!"?[:=]\ ?(?:0\b|false|null))
    """,
    re.VERBOSE,
)
_VARIABLE = re.compile(r"\d[\w.:-]*")  # times, ids and counts, in which lines of one kind differ
_ENDING = re.compile(r"(?:ing|ed|es|s)\Z")


@dataclass
class Place:
    start: int
    end: int
    alike: int = 1
    """How many were found that differ from this one only in their numbers."""


def searchable(text: str) -> str:
    """In lower case, character for character."""
    return text.replace("İ", "i").lower()


def failures_in(text: str, lowered: str) -> list[Place]:
    """The first of each kind, and the rarest kinds first."""
    found = {
        place.start: place
        for searched, words in ((lowered, _FAILURE_WORDS), (text, _LOUD_WORDS))
        for word in words
        for place in _places(searched, word, searched.count(word), _FAILURES_READ)
    }
    kinds: dict[str, Place] = {}
    end = 0
    for _, place in sorted(found.items()):
        line = text[place.start : place.end]
        if place.start + _REACH // 2 < end and text[place.start - 1] != "\n":
            continue  # a second word of the same report, in a long line
        if _FAILURE.search(line):
            end = place.end
            first = kinds.setdefault(_VARIABLE.sub("", line), place)
            first.alike += first is not place
    return sorted(kinds.values(), key=lambda place: place.alike)[:_MOST_PLACES]


def matches_in(lowered: str, task: str) -> list[Place]:
    """The best first: those with the most of the task's rarest words."""
    words = dict.fromkeys(_stem(searchable(word)) for word in without_filler(words_of(task[-_LONGEST_TASK:])))
    # Identifiers and long words say the most.
    telling = sorted(filter(None, words), key=lambda word: (word.isalpha(), -len(word)))[:_MOST_WORDS]
    counts = {word: count for word in telling if len(word) > 1 and (count := lowered.count(word))}
    patterns = {word: _whole(word) for word in counts}
    weights = {word: log(1 + len(lowered) / (2 * _REACH * count)) for word, count in counts.items()}
    scored: dict[int, tuple[float, Place]] = {}
    for word, count in counts.items():
        if count * 4 * _REACH > len(lowered):
            continue  # it is everywhere, so it points nowhere
        for place in _places(lowered, word, count, _MATCHES_READ):
            held = [each for each in counts if patterns[each].search(lowered, place.start, place.end)]
            if word in held:
                scored[place.start] = sum(map(weights.__getitem__, held)), place
    best = sorted(scored.values(), key=lambda pair: (-pair[0], pair[1].start))[:_MOST_PLACES]
    return [place for score, place in best if score >= best[0][0] / 2]


def _stem(word: str) -> str:
    stem = _ENDING.sub("", word)
    return stem if word.isalpha() and len(stem) >= _LEAST_STEM else word


def _whole(word: str) -> re.Pattern[str]:
    """At the start of a word. A number or a short word must also end there."""
    ends = word[-1].isdigit() or len(word) < _LEAST_STEM
    return re.compile(
        f"(?<![a-z0-9]){re.escape(word)}{'(?![a-z0-9])' * ends}" if word.isascii() else re.escape(word)
    )


def _places(text: str, word: str, count: int, most: int) -> Iterator[Place]:
    stride = len(text) // most if count > most else 0
    at = text.find(word) if count else -1
    while at >= 0:
        low, high = max(0, at - _REACH), min(len(text), at + _REACH)
        start, end = text.rfind("\n", low, at) + 1 or low, text.find("\n", at, high)
        yield (place := Place(start, high if end < 0 else end))
        at = text.find(word, max(place.end, at + stride))


def with_context(text: str, place: Place) -> Place:
    """A short line, as in indented JSON, says little without those around it."""
    if place.end - place.start >= _SHORT_LINE:
        return place
    start = text.find("\n", max(0, place.start - _REACH // 2), place.start) + 1 or place.start
    end = text.rfind("\n", place.end, place.end + _REACH // 2)
    return Place(start, max(end, place.end), place.alike)
