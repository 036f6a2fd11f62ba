"""BM25 search over passages, with SQLite's FTS5. It holds terms and places, and no text."""

from __future__ import annotations

import re
import sqlite3
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from .terms import folded, indexable, phrase, without_filler, words_of

PASSAGE = 2_000
_OVERLAP = 200  # longer than an identifier, so that each is whole in some passage
_LONGEST_PHRASE = 300
_WORDS_WEIGHED, _WORDS_SCORED, _ROWS_SCORED = 100, 16, 1_000
_CHECKED_FOR_THE_LITERAL = 60

Texts = Callable[[str], str | None]
"""From a key to its text, or to None for a key that must not be found."""


class Hit(NamedTuple):
    key: str
    text: str
    at: int
    """Where in the text the match is."""
    score: float
    exact: bool = False
    """Whether the text holds the query to the letter."""

    def excerpt(self, characters: int) -> tuple[int, str]:
        """The text around the match, and its offset."""
        start = max(0, min(self.at - characters // 3, len(self.text) - characters))
        return start, self.text[start : start + characters]


def passage_starts(text: str) -> range:
    return range(0, max(len(text) - _OVERLAP, bool(text)), PASSAGE - _OVERLAP)


class TextIndex:
    def __init__(self) -> None:
        self.keys: set[str] = set()
        self.characters = 0
        self._places: list[tuple[str, int]] = []
        self._lock = threading.Lock()
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        weakref.finalize(self, self._db.close)
        self._db.execute(
            "CREATE VIRTUAL TABLE passages USING "
            "fts5(text, content='', tokenize='porter unicode61 remove_diacritics 2')"
        )

    def add(self, texts: Iterable[tuple[str, str]]) -> None:
        """Takes keys with their texts. A key that is already here is skipped."""
        with self._lock, self._db:
            self._db.executemany("INSERT INTO passages(rowid, text) VALUES (?, ?)", self._rows(texts))

    def search(self, query: str, texts: Texts, limit: int) -> list[Hit]:
        """A hit for each key: those that hold the whole query, then those that hold its words."""
        query = query.strip()
        hits = self._whole(query, texts) if len(query) <= _LONGEST_PHRASE else []
        if len(hits) < limit:
            found = {hit.key for hit in hits}
            words = words_of(query)
            others = self.related(without_filler(words) or words, lambda k: None if k in found else texts(k))
            hits += islice(others, limit - len(hits))
        return hits[:limit]

    def related(self, words: list[str], texts: Texts) -> Iterator[Hit]:
        """A hit for each key that holds any of the words, best first."""
        telling = self._rarest(words)
        seen = set()
        for row, score in self._ranked(" OR ".join(map(phrase, telling))) if telling else ():
            key, start = self._places[row]
            if key not in seen and (text := texts(key)) is not None:
                seen.add(key)
                yield Hit(key, text, _place_of(telling, text, start), score)

    def _rows(self, texts: Iterable[tuple[str, str]]) -> Iterator[tuple[int, str]]:
        for key, text in texts:
            if key not in self.keys:
                self.keys.add(key)
                self.characters += len(text)
                for start in passage_starts(text):
                    self._places.append((key, start))
                    yield len(self._places) - 1, indexable(text[start : start + PASSAGE])

    def _ranked(self, match: str) -> list[tuple[int, float]]:
        query = "SELECT rowid, -bm25(passages) AS s FROM passages(?) ORDER BY s DESC, rowid DESC"
        with self._lock:
            return self._db.execute(query, (match,)).fetchall()

    def _whole(self, query: str, texts: Texts) -> list[Hit]:
        """The index folds case, punctuation and endings, so literal matches are put first here."""
        literal = re.compile(rf"{re.escape(query)}(?![A-Za-z0-9_])")

        def hits(rows: Iterable[tuple[int, float]]) -> Iterator[Hit]:
            for row, score in rows:
                key, start = self._places[row]
                if (text := texts(key)) is not None:
                    match = literal.search(text, start, start + PASSAGE + 1)
                    yield Hit(key, text, match.start() if match else start, score, bool(match))

        ranked = self._ranked(phrase(query))
        best = sorted(islice(hits(ranked), _CHECKED_FOR_THE_LITERAL), key=lambda hit: not hit.exact)
        # Where a name first appears is where it was defined or given; later mentions mostly repeat it.
        first = (hit for hit in islice(hits(sorted(ranked)), _CHECKED_FOR_THE_LITERAL) if hit.exact)
        place = int(bool(best) and best[0].exact)
        best[place:place] = islice(first, 1)
        by_key: dict[str, Hit] = {}
        for hit in best:
            by_key.setdefault(hit.key, hit)
        words = words_of(query)
        return [h if h.exact else h._replace(at=_place_of(words, h.text, h.at)) for h in by_key.values()]

    def _rarest(self, words: list[str]) -> list[str]:
        """Common words hardly change a BM25 ranking, and scoring them would take most of the time."""
        half = _WORDS_WEIGHED // 2
        query = "SELECT count(*) FROM passages(?)"
        with self._lock:
            counts = {
                word: self._db.execute(query, (phrase(word),)).fetchone()[0]
                for word in dict.fromkeys(words[:half] + words[-half:])
            }
        chosen: list[str] = []
        rows = 0
        for word in sorted(filter(counts.get, counts), key=counts.__getitem__)[:_WORDS_SCORED]:
            if (rows := rows + counts[word]) > _ROWS_SCORED and chosen:
                break
            chosen.append(word)
        return chosen


def _place_of(words: list[str], text: str, start: int) -> int:
    """Of the first of the words that the passage holds. Accents and endings may differ, as in the index."""
    passage = folded(text[start : start + PASSAGE])
    forms = (form for word in map(folded, words) for form in (word, word[: max(4, len(word) - 3)]))
    return start + next((place for place in map(passage.find, forms) if place >= 0), 0)
