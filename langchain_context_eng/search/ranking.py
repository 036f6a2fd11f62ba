"""From the passages that share words with a query to those worth reading.

The weights were fitted on five labelled chats, and checked on four others: see benchmarks/evidence.py.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Mapping
from heapq import nlargest
from itertools import islice

from .passages import Hit, Passage
from .terms import without_filler, words_of
from .text_index import Scores, TextIndex

_LENDERS = 60
_SHARPNESS = 1.5  # above 1, so that one good match outweighs two poor ones
_LENT_BY_DISTANCE = (0.4, 0.3, 0.1, 0.1)
"""To the openings of the messages around. An answer seldom repeats its question's words, and topics last."""
_LENT_WITHIN = 0.3
"""To the passages on either side in the same message, and to its opening."""
_DILUTION = {"user": 0.5, "assistant": 1.2, "tool": 0.3}
"""A message of n passages has n chances to match, so each is divided by this power of n."""
_FADING = {"user": 0.5, "assistant": 0.5, "tool": 0.0}
"""A speaker makes the point first: the nth passage is divided by this power of n."""

_MEANING = 0.7
"""What the nearest passage by embeddings gains, as a share of the best score by words."""

_IN_ORDER = 0.5  # what a passage gains for having the words in the order given
_LONGEST_PHRASE = 300
_MOST_HITS = 200


def bearing_on(index: TextIndex, scores: Scores) -> list[Hit]:
    """For a user's turn, best first. It favours what was said briefly, and by the user."""

    def weight(source: int) -> float:
        return float(len(index.rows_of(source)) ** -_DILUTION[index.sources[source].voice])

    def faded(row: int) -> float:
        source = index.passages[row].source
        place = 1 + row - index.rows_of(source).start
        return float(weight(source) * place ** -_FADING[index.sources[source].voice])

    return _hits(index, {row: score * faded(row) for row, score in _spread(index, scores, weight).items()})


def fused(index: TextIndex, scores: Scores, similar: Mapping[Passage, float]) -> Scores:
    """Scores by words and by meaning, on one scale."""
    nearest = nlargest(_LENDERS, similar, key=similar.__getitem__)
    scale = _MEANING * max(scores.values(), default=1) / similar[nearest[0]]
    both = scores.copy()
    for passage in nearest:
        row = bisect_left(index.passages, passage)
        both[row] = both.get(row, 0) + scale * similar[passage]
    return both


def searched(index: TextIndex, query: str, *, related_texts: bool = True) -> list[Hit]:
    """For a search, best first: passages that hold the query to the letter, then those with its words.

    With `related_texts`, each text follows on from the one before, as messages do.
    """
    query = query.strip()
    words = words_of(query)
    scores = index.with_any(without_filler(words) or words)
    in_order = index.with_phrase(query) if 0 < len(query) <= _LONGEST_PHRASE else {}
    for row, score in in_order.items():
        scores[row] = scores.get(row, 0) + _IN_ORDER * score
    exact = _to_the_letter(index, query, in_order) if scores else _inside_words(index, query)
    if related_texts and " " in query:  # a question, whose answer may be next to it, rather than a name
        scores = _spread(index, scores, lambda source: 1)
    others = {row: scores[row] for row in scores.keys() - exact}
    best = max(others.values(), default=1)
    return [
        *(Hit(index.passages[row], best, exact=True) for row in exact),
        *_hits(index, others),
    ]


def _spread(index: TextIndex, scores: Scores, weight: Callable[[int], float]) -> Scores:
    """The best passages keep their scores, and lend shares of them to their neighbours."""
    passages = index.passages
    lenders = nlargest(
        _LENDERS, ((score**_SHARPNESS * weight(passages[row].source), row) for row, score in scores.items())
    )
    spread: Scores = defaultdict(float)
    for weighed, row in lenders:
        source, own = passages[row].source, scores[row] ** _SHARPNESS
        spread[row] += own
        rows = index.rows_of(source)
        for other in {row - 1, row + 1, rows.start} - {row}:
            if other in rows:
                spread[other] += _LENT_WITHIN * own
        for distance, share in enumerate(_LENT_BY_DISTANCE, 1):
            for neighbour in (source - distance, source + distance):
                if rows := index.rows_of(neighbour):
                    spread[rows.start] += share * weighed
    return spread


def _hits(index: TextIndex, scores: Scores) -> list[Hit]:
    """Of equals, the later comes first."""
    best = sorted(zip(scores.values(), scores, strict=True), reverse=True)[:_MOST_HITS]
    return [Hit(index.passages[row], score) for score, row in best]


def _to_the_letter(index: TextIndex, query: str, in_order: Scores) -> list[int]:
    literal = re.compile(rf"{re.escape(query)}(?![A-Za-z0-9_])")

    def holds(row: int) -> bool:
        return literal.search(index.text_of(row)) is not None

    ranked = sorted(in_order, key=lambda row: (-in_order[row], -row))
    best = list(islice(filter(holds, ranked), _MOST_HITS))
    # Where a name first appears is where it was defined or given; later mentions mostly repeat it.
    first = islice(filter(holds, sorted(in_order)), 1)
    return list(dict.fromkeys([*best[:1], *first, *best]))


def _inside_words(index: TextIndex, query: str) -> list[int]:
    """What an index of words cannot find: signs, or the middle of an id."""
    holders = (number for number, source in enumerate(index.sources) if query and query in source.text)
    rows = (row for number in holders for row in index.rows_of(number) if query in index.text_of(row))
    return list(islice(rows, _MOST_HITS))
