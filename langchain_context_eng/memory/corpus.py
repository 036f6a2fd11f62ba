"""A thread's messages as a search index, which any process can rebuild from the log."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable
from typing import NamedTuple

from ..derived import Slot, derived
from ..history.entry import Entry
from ..history.log import Log
from ..history.pages import RECALL_TOOL, original_text
from ..history.quoting import brief
from ..history.view import View
from ..memo import Memo
from ..search.text_index import TextIndex, Texts

SEARCH_TOOL, DOSSIER_TOOL = "search_context", "read_evidence"
MAX_CHARS = 1_000_000
"""How much of one message is indexed, unless the user says otherwise."""

_LOOK_UPS = frozenset({SEARCH_TOOL, RECALL_TOOL, DOSSIER_TOOL})
# In characters of text. An empty database weighs what its pages do.
_CAPACITY, _EMPTY_WEIGHT = 128_000_000, 100_000
_QUICK_CHARACTERS = 100_000
_DESCRIPTION = 120
_JSON_ESCAPE = re.compile(r"\\[\\nrt]")
_indexes: Memo[Hashable, TextIndex] = Memo(_CAPACITY)
_with_calls = derived(original_text)


class _Indexed(NamedTuple):
    keys: set[str]
    entries: int


_INDEXED: Slot[_Indexed] = Slot()


def about(entry: Entry) -> str:
    """The id and the description that the message was given."""
    return brief(": ".join(filter(None, map(entry.tags.get, ("id", "description")))), _DESCRIPTION)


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


def shown_whole(view: View) -> set[str]:
    """The handles of the messages that the model can read without a look-up."""
    cuts, log = view.decisions.cuts, view.log
    return {
        entry.handle
        for _, step in view.steps
        for entry in step.entries
        if (cut := cuts.get(entry.handle)) is None or cut.kind == "forget_reasoning" or log.is_pinned(entry)
    }


def index_for(owner: Hashable, live: int) -> TextIndex:
    """Texts are never removed from an index. It starts afresh once most of them are no longer `live`."""
    index = _indexes.get(owner)
    if index is None or len(index.keys) > 2 * live + 20:
        keep_index(owner, index := TextIndex())
    return index


def keep_index(owner: Hashable, index: TextIndex) -> None:
    _indexes.put(owner, index, _EMPTY_WEIGHT + index.characters)


class Corpus:
    def __init__(self, log: Log, thread: str | None, max_chars: int = MAX_CHARS) -> None:
        self._log, self._max_chars = log, max_chars
        # Subagents share a thread, and calls without one share None, so the first message counts too.
        self._owner = (thread, log.entries[0].origin if log.entries else "", max_chars)
        self._index = index_for(self._owner, len(log.entries))
        keys, done = _INDEXED.get(log) or _Indexed(set(), 0)
        self._new = [
            entry
            for entry in log.entries[done if keys is self._index.keys else 0 :]
            # A stand-in from a middleware further out lacks the text. The tool indexes the original.
            if _key(entry) not in self._index.keys and entry.key == entry.origin and not is_look_up(entry)
        ]

    @property
    def is_behind(self) -> bool:
        """Whether catching up would be a pause that an event loop notices."""
        return 4 * sum(entry.tokens for entry in self._new) > _QUICK_CHARACTERS

    def index(self) -> TextIndex:
        # Always, since it waits for any other caller that is still adding.
        self._index.add((_key(entry), self._indexed_text(entry)) for entry in self._new)
        keep_index(self._owner, self._index)
        _INDEXED.put(self._log, _Indexed(self._index.keys, len(self._log.entries)))
        return self._index

    def entry(self, key: str) -> Entry:
        return self._log.by_handle[key.partition(" ")[0]]

    def texts(self, wanted: Callable[[Entry], bool] = lambda entry: True) -> Texts:
        """Text comes from this log alone, so a message that was removed or rewound cannot be found."""

        def text_at(key: str) -> str | None:
            handle, _, origin = key.partition(" ")
            entry = self._log.by_handle.get(handle)
            return searchable_text(entry) if entry and entry.key == origin and wanted(entry) else None

        return text_at

    def _indexed_text(self, entry: Entry) -> str:
        text = searchable_text(entry)[: self._max_chars]
        if entry.calls or text.startswith(("{", "[")):
            # An escaped line break would join its "n" to the next word. Two spaces keep the offsets.
            text = _JSON_ESCAPE.sub("  ", text)
        return f"{text}\n{about(entry)}" if entry.tags else text


def _key(entry: Entry) -> str:
    return f"{entry.handle} {entry.origin}"
