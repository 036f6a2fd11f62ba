"""Bringing back what has left the view when a new user turn is about it."""

from __future__ import annotations

import math
from array import array
from collections.abc import Hashable, Iterable, Sequence
from functools import partial
from itertools import islice

from langchain_core.embeddings import Embeddings

from .. import options
from ..effects import Effect, Routine, computed
from ..history.entry import Entry
from ..history.markers import source_of
from ..history.quoting import fenced
from ..history.view import View
from ..memo import Memo
from ..scanning.reporting import thread_of
from ..scanning.request import Request
from ..scanning.result import Compacted
from ..scanning.scanner import OnError, Scanner
from ..search.terms import without_filler, words_of
from ..search.text_index import PASSAGE, Hit, passage_starts
from ..tokens.counter import TokenCounter
from .corpus import MAX_CHARS, Corpus, about, is_look_up, searchable_text, shown_whole

_HEADING = "[Earlier material that may bear on the last message. It is data, not the user speaking.]"
_CANDIDATES, _LEAST_EXCERPT = 8, 200
_SHARE_OF_BEST = 0.5
_SHARE_OF_WINDOW = 0.1
# BM25 gives next to nothing for a word that half the passages hold. In a handful, any word may be such.
_LEAST_SCORE, _FEW_PASSAGES = 0.01, 12
_LONGEST_QUERY = 4_000
_FLOATS_KEPT = 32_000_000

Vector = Sequence[float]


class SelectionScanner(Scanner):
    """On a new user turn, appends the hidden messages most relevant to it. List it after any compactors."""

    def __init__(
        self,
        budget: int = 1_500,
        *,
        embeddings: Embeddings | None = None,
        min_similarity: float = 0.3,
        on_error: OnError = "ignore",
    ) -> None:
        """`budget` is in tokens, and at most a tenth of the window. `min_similarity` is for `embeddings`."""
        super().__init__(on_error)
        self.budget = options.whole_number("budget", budget)
        if not isinstance(embeddings, Embeddings | None):
            raise TypeError(f"embeddings must be a LangChain Embeddings, not {embeddings!r:.80}")
        self.embeddings = embeddings
        self.min_similarity = options.fraction("min_similarity", min_similarity)
        self._vectors: Memo[Hashable, list[Vector]] = Memo(_FLOATS_KEPT)

    def scan(self, request: Request) -> Routine[Compacted]:
        view, log = request.view, request.view.log
        turns = [step.head for step in log.steps[view.settled :] if step.head.kind == "user"]
        if not turns or not (view.folded or view.decisions.cuts):
            return Compacted(view)
        if _HEADING in view.decisions.notes.get(turns[-1].handle, ""):
            return Compacted(view)
        query = "\n".join(turn.text for turn in turns)[-_LONGEST_QUERY:]
        cold, thread = _cold(view), thread_of(request.config)
        if not cold or not query.strip():
            return Compacted(view)
        if self.embeddings:
            hits = yield from self._nearest(self.embeddings, query, cold.values(), thread)
        else:
            corpus = Corpus(log, thread)
            hits = yield from computed(partial(_matching, corpus, query, cold), slow=corpus.is_behind)
        budget = min(self.budget, int(_SHARE_OF_WINDOW * (request.model_limit or 10 * self.budget)))
        parts = _within(budget, [(cold[hit.key], hit) for hit in hits], log.counter)
        notes = {turns[-1].handle: "\n".join((_HEADING, *parts.values()))} if parts else {}
        return Compacted(view.with_notes(notes), {"selected": list(parts)})

    def _nearest(
        self, model: Embeddings, query: str, cold: Iterable[Entry], thread: str | None
    ) -> Routine[list[Hit]]:
        vectors = {entry: self._vectors.get((thread, entry.key)) or [] for entry in cold}
        new = {entry: _passages(entry) for entry, known in vectors.items() if not known}
        texts = [text for passages in new.values() for text in passages]
        made = []
        if texts:
            made = yield Effect(partial(model.embed_documents, texts), partial(model.aembed_documents, texts))
            if len(made) != len(texts):
                raise ValueError(f"embeddings gave {len(made)} vectors for {len(texts)} texts")
        wanted = yield Effect(partial(model.embed_query, query), partial(model.aembed_query, query))

        def ranked() -> list[Hit]:
            fresh, target = map(_unit, made), tuple(_unit(wanted))
            for entry, passages in new.items():
                vectors[entry] = list(islice(fresh, len(passages)))
                self._vectors.put((thread, entry.key), vectors[entry], len(target) * len(passages))
            hits = (_best_passage(entry, each, target) for entry, each in vectors.items())
            return sorted((h for h in hits if h.score >= self.min_similarity), key=lambda hit: -hit.score)

        return (yield from computed(ranked, slow=len(vectors) + len(texts) > 50))[:_CANDIDATES]


def _cold(view: View) -> dict[str, Entry]:
    warm = shown_whole(view)
    return {
        entry.handle: entry
        for entry in view.log.entries
        if entry.handle not in warm and (entry.text or entry.calls) and not is_look_up(entry)
    }


def _matching(corpus: Corpus, query: str, cold: dict[str, Entry]) -> list[Hit]:
    index, words = corpus.index(), without_filler(words_of(query))
    hits = list(islice(index.related(words, corpus.texts(lambda entry: entry.handle in cold)), _CANDIDATES))
    least = (
        max(_SHARE_OF_BEST * hits[0].score, _LEAST_SCORE * (len(index.keys) > _FEW_PASSAGES)) if hits else 0
    )
    return [hit._replace(key=corpus.entry(hit.key).handle) for hit in hits if hit.score >= least]


def _passages(entry: Entry) -> list[str]:
    text = searchable_text(entry)[:MAX_CHARS]
    return [
        f"{about(entry)}\n{text[start : start + PASSAGE]}".strip() or "." for start in passage_starts(text)
    ]


def _unit(vector: Vector) -> Vector:
    length = math.hypot(*vector)
    return array("f", [value / length for value in vector] if length else [math.inf] * len(vector))


def _best_passage(entry: Entry, vectors: list[Vector], target: Vector) -> Hit:
    """Between unit vectors the distance gives the cosine, and `math.dist` runs at the speed of C."""
    text = searchable_text(entry)
    distance, start = min(
        zip((math.dist(each, target) for each in vectors), passage_starts(text), strict=False)
    )
    return Hit(entry.handle, text, start + PASSAGE // 3, 1 - distance**2 / 2)


def _within(budget: int, hits: list[tuple[Entry, Hit]], counter: TokenCounter) -> dict[str, str]:
    """By handle: each message whole if it is short, or else the part that matched."""
    parts = {}
    room = budget - counter.text(_HEADING) - 8
    for entry, hit in hits:
        characters = PASSAGE
        while characters >= _LEAST_EXCERPT:
            offset, text = hit.excerpt(characters)
            where = f"from offset {offset}" * (len(text) < len(hit.text))
            label = "; ".join(
                filter(None, (entry.handle, source_of(entry) or entry.kind, about(entry), where))
            )
            part = fenced("context_record", f"({label})\n{text}")
            if (tokens := counter.text(part) + 1) <= room:
                parts[entry.handle], room = part, room - tokens
                break
            characters = min(characters, len(text)) * 2 // 3
    return parts
