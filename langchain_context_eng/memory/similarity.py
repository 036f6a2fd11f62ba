"""Finding the passages whose meaning is near a question's, with the user's embeddings."""

from __future__ import annotations

import math
from array import array
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import islice

from langchain_core.embeddings import Embeddings

from ..effects import Effect, Routine, computed
from ..history.corpus import MAX_CHARS, about, searchable_text
from ..history.entry import Entry
from ..memo import MEGABYTE, Memo
from ..search.passages import Passage, passages_of

_QUICK_MESSAGES = 50
_BYTES_PER_FLOAT, _BYTES_PER_VECTOR = 4, 250

Vector = Sequence[float]
_Embedded = dict[tuple[int, int], Vector]
"""A message's unit vectors, by the start and the end of their passages."""


class Similarity:
    """Each message is embedded once, for as long as the process remembers it."""

    def __init__(self, model: Embeddings, least: float) -> None:
        self._model, self._least = model, least
        self._known: Memo[tuple[str, str], _Embedded] = Memo(128 * MEGABYTE)

    def near(self, query: str, entries: Mapping[int, Entry]) -> Routine[dict[Passage, float]]:
        """By how much each passage of these entries, given by position, passes the least similarity."""
        model = self._model
        embedded = {number: self._known.get(_key(entry)) for number, entry in entries.items()}
        new = {number: _texts(entries[number]) for number, known in embedded.items() if known is None}
        texts = [text for passages in new.values() for text in passages.values()]
        made = []
        if texts:
            made = yield Effect(partial(model.embed_documents, texts), partial(model.aembed_documents, texts))
            if len(made) != len(texts):
                raise ValueError(f"embeddings gave {len(made)} vectors for {len(texts)} texts")
        wanted = yield Effect(partial(model.embed_query, query), partial(model.aembed_query, query))

        def compared() -> dict[Passage, float]:
            fresh, target = map(_unit, made), tuple(_unit(wanted))
            for number, passages in new.items():
                vectors = embedded[number] = dict(zip(passages, islice(fresh, len(passages)), strict=True))
                size = len(vectors) * (_BYTES_PER_VECTOR + _BYTES_PER_FLOAT * len(target))
                self._known.put(_key(entries[number]), vectors, size)
            # Between unit vectors the distance gives the cosine, and `math.dist` runs at the speed of C.
            return {
                Passage(number, *span): margin
                for number, vectors in embedded.items()
                for span, vector in (vectors or {}).items()
                if (margin := 1 - math.dist(vector, target) ** 2 / 2 - self._least) > 0
            }

        return (yield from computed(compared, slow=len(entries) + len(texts) > _QUICK_MESSAGES))


def _key(entry: Entry) -> tuple[str, str]:
    return entry.key, about(entry)


def _texts(entry: Entry) -> dict[tuple[int, int], str]:
    """Without blank passages, which some services refuse."""
    text = searchable_text(entry)[:MAX_CHARS]
    spans = ((start, end) for _, start, end in passages_of(text, 0) if text[start:end].strip())
    return {(start, end): f"{about(entry)}\n{text[start:end]}".strip() for start, end in spans}


def _unit(vector: Vector) -> Vector:
    length = math.hypot(*vector)
    return array("f", [value / length for value in vector] if length else [math.inf] * len(vector))
