"""The start of a log as a search index.

An index holds exactly the entries before some step, and is found again by their chain. So a ranking is the
same on every worker, and text that has been removed or redacted cannot bear on one.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from operator import attrgetter
from typing import TYPE_CHECKING

from ..derived import derived
from ..memo import MEGABYTE, Memo
from ..search.passages import Hit
from ..search.ranking import searched
from ..search.text_index import Source, TextIndex, Voice
from .entry import Entry
from .pages import RECALL_TOOL, SEARCH_TOOL, original_text
from .quoting import brief

if TYPE_CHECKING:
    from .log import Log

DOSSIER_TOOL = "read_evidence"
MAX_CHARS = 1_000_000
"""How much of one message a search of the whole thread covers, unless the user says otherwise."""

_LOOK_UPS = frozenset({SEARCH_TOOL, RECALL_TOOL, DOSSIER_TOOL})
_DESCRIPTION = 120
_QUICK_TOKENS = 15_000  # what an event loop can index without a pause that anyone notices
_BYTES_PER_HIT = 250


@dataclass(slots=True)
class _Indexed:
    index: TextIndex = field(default_factory=TextIndex)
    described: dict[int, str] = field(default_factory=dict)
    """Descriptions are indexed too, and a chain does not cover them."""


_indexes: Memo[tuple[str, int], _Indexed] = Memo(128 * MEGABYTE)
_searches: Memo[tuple[object, ...], list[Hit]] = Memo(8 * MEGABYTE)


def about(entry: Entry) -> str:
    """The id and the description that the message was given."""
    given = ": ".join(filter(None, map(entry.tags.get, ("id", "description")))) if entry.tags else ""
    return given and brief(given, _DESCRIPTION)


def is_look_up(entry: Entry) -> bool:
    """A look-up only echoes its query, or repeats what another message holds."""
    if entry.call:
        return entry.call.name in _LOOK_UPS
    return bool(entry.calls) and not entry.text and all(call.name in _LOOK_UPS for call in entry.calls)


def searchable_text(entry: Entry) -> str:
    """It begins as the text that recall gives, so that offsets hold for both."""
    if not entry.calls or all(call.name in _LOOK_UPS for call in entry.calls):
        return entry.text
    return _with_calls(entry)


_with_calls = derived(original_text)


def position_of(log: Log, entry: Entry) -> int:
    """In `log.entries`, of the entry or of the one that it stands for."""
    position = bisect_left(log.entries, entry.index, key=attrgetter("index"))
    while log.entries[position].handle != entry.handle:  # one message can hold several results
        position += 1
    return position


class Corpus:
    """The first `count` entries of a log, whose chain is `chain`. A text's number is its entry's position."""

    def __init__(self, log: Log, count: int, chain: str, max_chars: int = MAX_CHARS) -> None:
        self.log, self.count, self._chain, self._max_chars = log, count, chain, max_chars

    @classmethod
    def before_reply(cls, log: Log, max_chars: int = MAX_CHARS) -> Corpus:
        """What the model had been given when it made its latest reply."""
        count, chain = (log.rounds[-1].entries, log.rounds[-1].chain) if log.rounds else (0, "")
        return cls(log, count, chain, max_chars)

    @classmethod
    def whole(cls, log: Log, max_chars: int = MAX_CHARS) -> Corpus:
        return cls(log, len(log.entries), log.chain, max_chars)

    @property
    def is_behind(self) -> bool:
        """Whether catching up is slow work."""
        indexed = next(filter(None, map(_indexes.get, self._keys())), None)
        new = self.log.entries[len(indexed.index.sources) if indexed else 0 : self.count]
        return sum(entry.tokens for entry in new) > _QUICK_TOKENS

    @contextmanager
    def index(self) -> Iterator[TextIndex]:
        """On loan: nobody else has it, or extends it, meanwhile."""
        entries = self.log.entries
        indexed = next(filter(None, map(_indexes.pop, self._keys())), None)
        if not indexed or any(about(entries[number]) != text for number, text in indexed.described.items()):
            indexed = _Indexed()
        index, known = indexed.index, len(indexed.index.sources)
        if new := list(map(self._source, entries[known : self.count])):
            index.add(new)
            indexed.described.update((n, source.about) for n, source in enumerate(new, known) if source.about)
        yield index
        _indexes.put((self._chain, self._max_chars), indexed, index.size)

    def catch_up(self) -> int:
        """Returns how many characters are indexed."""
        with self.index() as index:
            return index.characters

    def search(self, query: str) -> list[Hit]:
        """Remembered, because the tool and the engine each read the history, and both ask."""
        described = tuple(about(entry) for entry in self.log.entries[: self.count] if entry.tags)
        key = self._chain, self._max_chars, hash(described), query
        if (hits := _searches.get(key)) is None:
            with self.index() as index:
                hits = searched(index, query, conversation=True)
            _searches.put(key, hits, len(query) + _BYTES_PER_HIT * len(hits))
        return hits

    def _keys(self) -> Iterator[tuple[str, int]]:
        """Under which an index of these entries, or of the first of them, may be kept. The longest first."""
        yield self._chain, self._max_chars
        last = self.log.entries[self.count - 1].index if self.count else -1
        for step in reversed(self.log.steps):
            if step.head.index <= last:
                yield step.chain, self._max_chars

    def _source(self, entry: Entry) -> Source:
        if is_look_up(entry):
            return Source("")
        # A reply that makes calls is mostly their arguments, which read like a tool's output.
        voice: Voice = "user" if entry.kind == "user" else "assistant" if _is_prose(entry) else "tool"
        return Source(searchable_text(entry)[: self._max_chars], about(entry), voice)


def _is_prose(entry: Entry) -> bool:
    return entry.kind == "assistant" and not entry.calls


def search_within(text: str, query: str) -> list[Hit]:
    """In one text, however long. Literal matches come in order, so a later offset gives the next ones."""
    key = f"text {len(text)} {hash(text)}", 0
    indexed = _indexes.get(key)
    if not indexed or indexed.index.sources[0].text != text:
        indexed = _Indexed(TextIndex([Source(text)]))
        _indexes.put(key, indexed, indexed.index.size)
    hits = searched(indexed.index, query, conversation=False)
    return sorted(hit for hit in hits if hit.exact) + [hit for hit in hits if not hit.exact]
