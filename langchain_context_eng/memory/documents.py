"""The user's own documents, cut into sections that each have a handle."""

from __future__ import annotations

import hashlib
import threading
from collections.abc import Iterable
from typing import Any, NamedTuple

from langchain_core.documents import Document
from langgraph.store.base import BaseStore, GetOp, PutOp

from ..history.excerpts import Excerpt, Speaker, excerpt_of
from ..history.quoting import brief
from ..history.stored import handle_for
from ..memo import MEGABYTE, Memo
from ..messages.content import as_bytes
from ..messages.metadata import KEY
from ..search.passages import Hit, Passage
from ..search.ranking import searched
from ..search.text_index import Source, TextIndex

_SECTION, _OVERLAP = 5_400, 200
_LISTED_AT_ONCE = 10_000
_libraries: Memo[str, Library] = Memo(64 * MEGABYTE)


class Section(NamedTuple):
    source: str
    text: str


class Library:
    """Sections that can be searched."""

    def __init__(self, sections: dict[str, Section]) -> None:
        self.sections: dict[str, Section] = {}
        self.index = TextIndex()
        self._handles: list[str] = []
        self._lock = threading.Lock()
        self.add(sections)

    def add(self, sections: dict[str, Section]) -> None:
        with self._lock:
            self.sections.update(sections)
            self._handles += sections
            self.index.add(Source(section.text) for section in sections.values())

    def search(self, query: str) -> list[Hit]:
        with self._lock:
            return searched(self.index, query, conversation=False) if self._handles else []

    def excerpt(self, passage: Passage) -> Excerpt:
        section = self.sections[handle := self._handles[passage.source]]
        return excerpt_of(Speaker(handle, f"document {section.source}".strip()), section.text, passage)


def as_documents(argument: str, documents: Any) -> list[Document]:
    if isinstance(documents, str | Document | dict) or not isinstance(documents, Iterable):
        raise TypeError(f"{argument} must be a list of Documents or strings, not {type(documents).__name__}")
    given = [Document(each) if isinstance(each, str) else each for each in documents]
    for index, each in enumerate(given):
        if not isinstance(each, Document):
            raise TypeError(f"{argument}[{index}] must be a Document or a string, not {each!r:.80}")
    return given


def source_of_document(document: Document) -> str:
    name = document.metadata.get("source") or document.metadata.get("title") or document.id
    return brief(str(name or ""), 120)


def sections_of(documents: Any) -> dict[str, Section]:
    """By handle."""
    sections = (
        Section(source_of_document(document), document.page_content[start : start + _SECTION + _OVERLAP])
        for document in as_documents("documents", documents)
        for start in range(0, max(len(document.page_content) - _OVERLAP, 1), _SECTION)
    )
    return {handle_for(*section): section for section in sections if section.text}


def writes_for(thread: str, sections: dict[str, Section]) -> list[PutOp]:
    """Each text, then its entry in a catalogue that a search can list without fetching any text."""
    texts, catalogue = _namespaces(thread)
    return [
        *(PutOp(texts, handle, section._asdict(), index=False) for handle, section in sections.items()),
        *(PutOp(catalogue, handle, {"section": True}, index=False) for handle in sections),
    ]


def library_of(store: BaseStore, thread: str) -> Library:
    """The sections that the store holds for this thread."""
    texts, catalogue = _namespaces(thread)
    handles: list[str] = []
    while len(handles) % _LISTED_AT_ONCE == 0:
        page = store.search(catalogue, limit=_LISTED_AT_ONCE, offset=len(handles))
        if not page:
            break
        handles += (item.key for item in page)
    # Taken out, so that no other caller adds the same sections. A handle stands for its content.
    library = _libraries.pop(thread) or Library({})
    kept = {handle: library.sections[handle] for handle in handles if handle in library.sections}
    missing = [GetOp(texts, handle) for handle in sorted(handles) if handle not in kept]
    items: list[Any] = store.batch(missing) if missing else []
    if len(kept) < len(library.sections):
        library = Library(kept)
    library.add({item.key: Section(**item.value) for item in items if item})
    _libraries.put(thread, library, library.index.size)
    return library


def _namespaces(thread: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    # A hash, because a label cannot hold a full stop and some stores match labels by prefix.
    label = hashlib.sha256(as_bytes(thread)).hexdigest()[:32]
    return (KEY, label, "documents"), (KEY, label, "catalogue")
