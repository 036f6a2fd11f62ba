"""Selection for agents: only what the user's turn points at, and the view lacks.

Withdrawing passages drops the whole tool loop after them from the cache. In half of the recorded runs,
passages for every turn saved 3 look-ups in 140, and they cost a tenth of the bill. Scanning for a few words
also spares an agent the indexing of all its results.
"""

from __future__ import annotations

from collections.abc import Iterator
from heapq import nlargest
from itertools import takewhile

from ..history.corpus import MAX_CHARS, is_look_up, searchable_text
from ..history.view import View
from ..search.passages import Hit, Passage, passages_of
from ..search.terms import folded, start_of_word, without_filler, words_of
from .question import Question

_LONGEST_POINTER = 300  # characters; a longer turn is mostly something pasted, which speaks for itself
_LEAST_SHARE_OF_WORDS = 0.6
_MOST_PASSAGES = 8
_QUESTION_MARKS = "?？؟"


def may_point_back(question: Question) -> bool:
    """Whether it is short, and asks or names something."""
    turn = question.turn
    return len(turn.text) <= _LONGEST_POINTER and (_asks(question) or bool(turn.names))


def pointed_at(view: View, question: Question) -> list[Hit]:
    """Best first: passages with a name that the view lacks, or a word it lacks and most of a question."""
    shown = _shown_before(view, question)
    names = {name for name in map(folded, question.turn.names) if name not in shown}
    words = set(map(start_of_word, without_filler(words_of(question.turn.text))))
    unseen = {word for word in words if word not in shown} if _asks(question) else set()
    hits = []
    for passage, text in _holding(names | unseen, question):
        share = sum(word in text for word in words) / max(len(words), 1)
        if (named := sum(name in text for name in names)) or share >= _LEAST_SHARE_OF_WORDS:
            hits.append(Hit(passage, named + share))
    best = nlargest(_MOST_PASSAGES, hits, key=lambda hit: (hit.score, hit.passage))
    return [each for hit in best for each in (hit, *_answer_to(hit, question))]


def _asks(question: Question) -> bool:
    return any(mark in question.turn.text for mark in _QUESTION_MARKS)


def _shown_before(view: View, question: Question) -> str:
    """Folded, and without markers and records, which only mention things."""
    before = takewhile(lambda entry: entry.handle != question.turn.handle, view.entries)
    cuts = view.decisions.cuts
    return folded("\n".join(e.full_text for e in before if e.kind != "record" and e.handle not in cuts))


def _holding(words: set[str], question: Question) -> Iterator[tuple[Passage, str]]:
    """The earlier passages that have any of the words, each with its folded text."""
    for number, entry in enumerate(question.log.entries[: question.corpus.count] if words else ()):
        whole = "" if is_look_up(entry) else searchable_text(entry)[:MAX_CHARS]
        if any(map(folded(whole).__contains__, words)):
            for passage in passages_of(whole, number):
                text = folded(whole[passage.start : passage.end])
                if any(map(text.__contains__, words)):
                    yield passage, text


def _answer_to(hit: Hit, question: Question) -> list[Hit]:
    """The opening of what was said next, where both are conversation."""
    number = hit.passage.source
    pair = question.log.entries[number : min(number + 2, question.corpus.count)]
    if len(pair) < 2 or any(entry.kind == "tool" or entry.calls or not entry.text for entry in pair):
        return []
    return [Hit(next(passages_of(pair[1].text, number + 1)), hit.score)]
