"""From the passages that share terms with a query to those worth reading."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping
from heapq import nlargest
from itertools import islice

from .passages import Hit, Passage
from .terms import terms_asked
from .text_index import Scores, TextIndex
from .tuning import LENDERS, LENT_AROUND, LENT_TO_TOOLS, LENT_WITHIN, MEANING, SHARPNESS

_MOST_HITS = 200
_WORD_CHARACTER = "[A-Za-z0-9_]"


def bearing_on(index: TextIndex, scores: Scores) -> Iterator[Hit]:
    """For a user's turn, best first. It favours what the user said, and what was said briefly or first."""
    weights, prominences = index.weights, index.prominences
    spread = _spread(index, {row: score**SHARPNESS * weights[row] for row, score in scores.items()}, scores)
    return _hits(index, {row: score * prominences[row] for row, score in spread.items()})


def fused(index: TextIndex, scores: Scores, similar: Mapping[Passage, float]) -> Scores:
    """Scores by terms and by meaning, on one scale."""
    nearest = nlargest(LENDERS, similar, key=similar.__getitem__)
    scale = MEANING * max(scores.values(), default=1) / similar[nearest[0]]
    both = scores.copy()
    for passage in nearest:
        row = bisect_left(index.passages, passage)
        both[row] = both.get(row, 0) + scale * similar[passage]
    return both


def searched(index: TextIndex, query: str, *, conversation: bool) -> list[Hit]:
    """For a search, best first: passages that hold the query to the letter, then those with its terms."""
    query = query.strip()
    scores = index.scores(terms_asked(query))
    exact = _to_the_letter(index, query, scores) if query else []
    is_name = " " not in query
    if conversation and not is_name:  # a question, whose answer may be next to it
        scores = _with_answers(index, scores)
    others = {row: scores[row] for row in scores.keys() - exact}
    # A name outshines its lookalikes. A question that is found to the letter must not outshine its answer.
    best = max((scores if is_name else others).values(), default=1)
    literal = (Hit(index.passages[row], best, exact=True) for row in exact)
    return [*literal, *islice(_hits(index, others), _MOST_HITS)]


def _with_answers(index: TextIndex, scores: Scores) -> Scores:
    """Speech takes all that neighbours lend. Calls and results are neighbours by chance, and take little."""
    own = {row: score**SHARPNESS for row, score in scores.items()}
    spread = _spread(index, own, scores)
    for row, score in spread.items():
        if index.sources[index.passages[row].source].voice == "tool":
            spread[row] = own.get(row, 0) + LENT_TO_TOOLS * (score - own.get(row, 0))
    return spread


def _spread(index: TextIndex, lending: Scores, scores: Scores) -> Scores:
    """The passages with most to lend keep their scores, and add shares to their neighbours'."""
    passages, rows_of, sources = index.passages, index.rows_of, range(len(index.sources))
    spread: Scores = defaultdict(float)
    around: dict[int, float] = defaultdict(float)
    for row in sorted(lending, key=lending.__getitem__)[-LENDERS:]:
        source, own, lent = passages[row].source, scores[row] ** SHARPNESS, lending[row]
        spread[row] += own
        if len(rows := rows_of[source]) > 1:
            for other in {row - 1, row + 1, rows.start} - {row}:
                if other in rows:
                    spread[other] += LENT_WITHIN * own
        for distance, share in LENT_AROUND:
            around[source + distance] += share * lent
    for source, lent in around.items():
        if source in sources and (rows := rows_of[source]):
            spread[rows.start] += lent
    return spread


def _hits(index: TextIndex, scores: Scores) -> Iterator[Hit]:
    """Of equals, the later comes first."""
    rows = sorted(sorted(scores), key=scores.__getitem__)
    return (Hit(index.passages[row], scores[row]) for row in reversed(rows))


def _to_the_letter(index: TextIndex, query: str, scores: Scores) -> list[int]:
    """Where no term matches, inside a word will do, as for the middle of an id."""
    pattern = text = re.escape(query)
    if scores and re.match(_WORD_CHARACTER, query[0]):
        pattern += f"(?<![A-Za-z0-9]{text})"  # behind the text, which the engine can then skip ahead to
    if scores and re.match(_WORD_CHARACTER, query[-1]):
        pattern += f"(?!{_WORD_CHARACTER})"
    literal = re.compile(pattern)
    in_order = list(dict.fromkeys(islice(_rows_matching(index, query, literal), _MOST_HITS)))
    later = (row for row in scores if in_order and row > in_order[-1] and literal.search(index.text_of(row)))
    best = sorted([*in_order, *later], key=lambda row: (-scores.get(row, 0), -row))
    # Where a name first appears is where it was defined or given; later mentions mostly repeat it.
    return list(dict.fromkeys([*best[:1], *in_order[:1], *best]))[:_MOST_HITS]


def _rows_matching(index: TextIndex, query: str, literal: re.Pattern[str]) -> Iterator[int]:
    for number, source in enumerate(index.sources):
        for match in literal.finditer(source.text) if query in source.text else ():
            yield bisect_right(index.passages, (number, match.start() + 1)) - 1
