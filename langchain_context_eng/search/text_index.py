"""BM25 over the passages of numbered texts, with SQLite's FTS5."""

from __future__ import annotations

import re
import sqlite3
import threading
import weakref
from collections.abc import Iterable, Iterator
from sys import getsizeof
from typing import Literal, NamedTuple

from .passages import Passage, passages_of
from .terms import indexable, phrase

Voice = Literal["user", "assistant", "tool"]
Scores = dict[int, float]
"""By row, which is a passage's place in `TextIndex.passages`."""

# Common words hardly change a BM25 ranking, and scoring them would take most of the time.
_WORDS_WEIGHED, _WORDS_SCORED, _ROWS_SCORED = 64, 16, 1_000
_BYTES_WHEN_EMPTY, _BYTES_PER_SOURCE, _BYTES_PER_PASSAGE = 100_000, 150, 200
_JSON_ESCAPE = re.compile(r"\\[\\nrt]")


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
        self.characters = 0
        self.size = _BYTES_WHEN_EMPTY
        """About how many bytes it keeps alive."""
        self._first_rows = [0]
        self._lock = threading.Lock()
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        weakref.finalize(self, self._db.close)
        self._db.execute(
            "CREATE VIRTUAL TABLE passages USING "
            "fts5(text, content='', tokenize='porter unicode61 remove_diacritics 2')"
        )
        self.add(sources)

    def add(self, sources: Iterable[Source]) -> None:
        with self._lock, self._db:
            self._db.executemany("INSERT INTO passages(rowid, text) VALUES (?, ?)", self._rows(sources))

    def rows_of(self, source: int) -> range:
        """Empty for a number that no text has."""
        known = 0 <= source < len(self.sources)
        return range(self._first_rows[source], self._first_rows[source + 1]) if known else range(0)

    def text_of(self, row: int) -> str:
        source, start, end = self.passages[row]
        return self.sources[source].text[start:end]

    def with_any(self, words: list[str]) -> Scores:
        telling = self._rarest(words)
        return self._scores(" OR ".join(telling)) if telling else {}

    def with_phrase(self, text: str) -> Scores:
        """The words in that order. Case, accents, punctuation and English endings may differ."""
        return self._scores(phrase(text))

    def _rows(self, sources: Iterable[Source]) -> Iterator[tuple[int, str]]:
        for source in sources:
            for passage in passages_of(source.text, len(self.sources)):
                # An escaped line break would join its "n" to the next word.
                text = _JSON_ESCAPE.sub(" ", source.text[passage.start : passage.end])
                yield len(self.passages), indexable(text if passage.start else f"{text}\n{source.about}")
                self.passages.append(passage)
                self.size += _BYTES_PER_PASSAGE + len(text)
            self.sources.append(source)
            self.characters += len(source.text)
            self._first_rows.append(len(self.passages))
            self.size += _BYTES_PER_SOURCE + getsizeof(source.text)

    def _scores(self, match: str) -> Scores:
        with self._lock:
            return dict(self._db.execute("SELECT rowid, -bm25(passages) FROM passages(?)", (match,)))

    def _rarest(self, words: list[str]) -> list[str]:
        """As FTS5 phrases. Of a long query, only the start and the end are weighed."""
        half = _WORDS_WEIGHED // 2
        query = f"SELECT count(*) FROM (SELECT 1 FROM passages(?) LIMIT {_ROWS_SCORED + 1})"
        with self._lock:
            counts = {
                term: self._db.execute(query, (term,)).fetchone()[0]
                for term in map(phrase, dict.fromkeys(words[:half] + words[-half:]))
            }
        chosen: list[str] = []
        rows = 0
        for term in sorted(filter(counts.get, counts), key=counts.__getitem__)[:_WORDS_SCORED]:
            if (rows := rows + counts[term]) > _ROWS_SCORED and chosen:
                break
            chosen.append(term)
        return chosen
