"""BM25 over the passages of numbered texts.

The index is kept here, rather than in a search engine, because it grows and is asked on every user turn:
libraries either rebuild to add a text, or, as SQLite's FTS5 does, take half a millisecond or more a query.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from math import log
from sys import getsizeof
from typing import Literal, NamedTuple

from .passages import Passage, passages_of
from .terms import terms_in
from .tuning import DILUTION, FADING, LENGTH_PENALTY

Voice = Literal["user", "assistant", "tool"]
Scores = dict[int, float]
"""By row, which is a passage's place in `TextIndex.passages`."""

# Common terms hardly change a ranking, and scoring them would take most of the time.
_TERMS_SCORED, _ROWS_SCORED = 16, 2_000
_BYTES_PER_SOURCE, _BYTES_PER_PASSAGE, _BYTES_PER_TERM, _BYTES_PER_USE = 200, 250, 200, 10


class Source(NamedTuple):
    text: str
    about: str = ""
    """More words by which its first passage is found."""
    voice: Voice = "tool"


class TextIndex:
    """It only grows. Threads may search it at once, but not while one adds to it."""

    def __init__(self, sources: Iterable[Source] = ()) -> None:
        self.sources: list[Source] = []
        self.passages: list[Passage] = []
        self.rows_of: list[range] = []
        """By source."""
        self.weights: list[float] = []
        """By row, how much a match in that message says."""
        self.prominences: list[float] = []
        """By row, the same for that passage."""
        self.characters = 0
        self._rows_with: defaultdict[str, list[int]] = defaultdict(list)
        self._lengths: list[int] = []  # by row, in terms
        self._uses = self._text_bytes = 0
        self.add(sources)

    @property
    def size(self) -> int:
        """About how many bytes it keeps alive."""
        texts = (
            self._text_bytes + _BYTES_PER_SOURCE * len(self.sources) + _BYTES_PER_PASSAGE * len(self.passages)
        )
        return texts + _BYTES_PER_TERM * len(self._rows_with) + _BYTES_PER_USE * self._uses

    def add(self, sources: Iterable[Source]) -> None:
        rows_with = self._rows_with
        for source in sources:
            first = len(self.passages)
            for row, passage in enumerate(passages_of(source.text, len(self.sources)), first):
                text = source.text[passage.start : passage.end]
                terms = terms_in(text if passage.start else f"{text}\n{source.about}")
                for term in terms:
                    rows_with[term].append(row)
                self.passages.append(passage)
                self._lengths.append(len(terms))
                self._uses += len(terms)
            count, fading = len(self.passages) - first, FADING[source.voice]
            weight = max(count, 1) ** -DILUTION[source.voice]
            self.weights += [weight] * count
            self.prominences += (weight * place**-fading for place in range(1, count + 1))
            self.sources.append(source)
            self.rows_of.append(range(first, len(self.passages)))
            self.characters += len(source.text)
            self._text_bytes += getsizeof(source.text)

    def text_of(self, row: int) -> str:
        source, start, end = self.passages[row]
        return self.sources[source].text[start:end]

    def rows_with(self, term: str) -> list[int]:
        """In order."""
        return self._rows_with.get(term, [])

    def rarity(self, rows: int) -> float:
        """BM25's weight for a term that so many passages hold."""
        return log(1 + (len(self.passages) - rows + 0.5) / (rows + 0.5))

    def scores(self, terms: Iterable[str]) -> Scores:
        """Of the passages that hold any of the rarer terms."""
        sums: Scores = {}
        left = _ROWS_SCORED
        for rows in sorted(filter(None, map(self._rows_with.get, terms)), key=len)[:_TERMS_SCORED]:
            if len(rows) > left and sums:
                break
            rarity, left = self.rarity(len(rows)), left - len(rows)
            for row in rows[-_ROWS_SCORED:]:
                sums[row] = sums.get(row, 0) + rarity
        if not sums:
            return sums
        lengths, base, slope = (
            self._lengths,
            1 - LENGTH_PENALTY,
            LENGTH_PENALTY * len(self.passages) / self._uses,
        )
        return {row: total / (base + slope * lengths[row]) for row, total in sums.items()}
