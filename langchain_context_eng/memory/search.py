"""Letting the agent search what has left its view, and the user's documents."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Annotated, Any, NamedTuple

from langchain.tools import ToolRuntime
from langchain_core.documents import Document
from langchain_core.tools import ToolException
from langgraph.store.base import BaseStore, PutOp

from .. import options
from ..effects import Routine, computed
from ..history.decisions import Decisions
from ..history.log import Log
from ..history.markers import source_of
from ..history.reader import read_log
from ..history.stored import holders
from ..history.view import View
from ..messages.inputs import as_messages
from ..messages.metadata import KEY
from ..scanning.reporting import thread_of
from ..scanning.request import Request
from ..scanning.result import ScanResult
from ..scanning.scanner import OnError, Scanner
from ..scanning.state import DECISIONS
from ..search.text_index import Hit, TextIndex
from ..tokens.counter import DEFAULT_COUNTER
from ..tooling import Tool
from .corpus import MAX_CHARS, SEARCH_TOOL, Corpus, index_for, keep_index, shown_whole
from .documents import Section, sections_of, stored_sections, writes_for
from .recall import log_of, page_tokens_for

_SNIPPET, _LEAST_SNIPPET = 400, 80


class SearchHit(NamedTuple):
    handle: str
    source: str
    offset: int
    """Where the snippet begins in what `recall_context` returns for the handle."""
    snippet: str


class _Found(NamedTuple):
    hit: Hit
    handle: str
    source: str
    is_section: bool = False

    def shown(self, characters: int) -> SearchHit:
        return SearchHit(self.handle, self.source, *self.hit.excerpt(characters))


class SearchScanner(Scanner):
    """Indexes messages as they arrive, and gives the agent the tool `search_context`."""

    outcome = "passive"

    def __init__(
        self,
        documents: Iterable[Document | str] = (),
        *,
        max_chars: int = MAX_CHARS,
        limit: int = 5,
        on_error: OnError = "ignore",
    ) -> None:
        """`documents` are open to every thread. Of each message, the first `max_chars` are indexed."""
        super().__init__(on_error)
        self.max_chars = options.whole_number("max_chars", max_chars)
        self.limit = options.whole_number("limit", limit)
        self._sections = sections_of(documents)
        self.tools = [
            Tool.from_function(
                self._search_context,
                name=SEARCH_TOOL,
                description="Searches earlier messages and stored documents. Use it when you lack a fact "
                "and its handle. Returns ranked snippets with handles.",
                response_format="content_and_artifact",
                handle_tool_error=True,
            )
        ]

    def scan(self, request: Request) -> Routine[ScanResult]:
        corpus = Corpus(request.view.log, thread_of(request.config), self.max_chars)
        index = yield from computed(corpus.index, slow=corpus.is_behind)
        return {"passed": True, "metadata": {"indexed_chars": index.characters}}

    def search(self, messages: Any, query: str) -> list[SearchHit]:
        """What the tool finds in a history and in `documents`, for code of your own."""
        if not isinstance(query, str):
            raise TypeError(f"query must be a string, not {query!r:.80}")
        log = read_log(as_messages(messages), DEFAULT_COUNTER, "recall")
        return [found.shown(_SNIPPET) for found in self._find(query, log, None, set(), {})]

    def add_documents(self, store: BaseStore, thread_id: object, documents: Iterable[Document | str]) -> None:
        """Makes documents searchable in one thread of a graph that was compiled with this store."""
        writes = _writes(store, thread_id, documents)
        store.batch(writes)

    async def aadd_documents(
        self, store: BaseStore, thread_id: object, documents: Iterable[Document | str]
    ) -> None:
        writes = _writes(store, thread_id, documents)
        await store.abatch(writes)

    def _search_context(
        self, query: Annotated[str, "Keywords, or an exact name."], runtime: ToolRuntime[Any, Any]
    ) -> tuple[str, Any]:
        if not query.strip():
            raise ToolException("query is empty. Give keywords or an exact name.")
        log, thread = log_of(runtime), thread_of(runtime.config)
        sections = stored_sections(runtime.store, thread) if runtime.store and thread is not None else {}
        found = self._find(query, log, thread, _in_sight(log, runtime.state), sections)
        if not found:
            return "Nothing matches. Try other keywords, or a part of the name.", None
        room, characters = page_tokens_for(runtime), _SNIPPET
        while DEFAULT_COUNTER.text(text := _listing(found, characters)) > room and len(found) > 1:
            if (characters := characters * 2 // 3) < _LEAST_SNIPPET:
                found, characters = found[:-1], _LEAST_SNIPPET
        # A section is copied into the log once, so that its handle works wherever a message's does.
        new = {f.handle: f.hit.text for f in found if f.is_section and f.handle not in holders(log)}
        return text, {KEY: {"sections": new}} if new else None

    def _find(
        self, query: str, log: Log, thread: str | None, in_sight: set[str], stored: dict[str, Section]
    ) -> list[_Found]:
        corpus = Corpus(log, thread, self.max_chars)
        index = corpus.index()

        def messages(*, visible: bool) -> list[_Found]:
            texts = corpus.texts(lambda entry: (entry.handle in in_sight) == visible)
            hits = [(hit, corpus.entry(hit.key)) for hit in index.search(query, texts, self.limit)]
            return [_Found(hit, entry.handle, source_of(entry) or entry.kind) for hit, entry in hits]

        rankings = [messages(visible=False)]
        if self._sections:
            rankings.append(self._in_sections(query, self._shared_index, self._sections))
        if stored:
            own = index_for((thread, "documents"), len(stored))
            own.add((handle, section.text) for handle, section in stored.items())
            keep_index((thread, "documents"), own)
            rankings.append(self._in_sections(query, own, stored))
        # Scores from two indexes cannot be compared, so the rankings take turns.
        ranked = [(rank, found) for ranking in rankings for rank, found in enumerate(ranking)]
        if in_sight and len(ranked) < self.limit:
            ranked += enumerate(messages(visible=True), self.limit)
        ranked.sort(key=lambda pair: (not pair[1].hit.exact, pair[0]))
        return [found for _, found in ranked[: self.limit]]

    def _in_sections(self, query: str, index: TextIndex, sections: dict[str, Section]) -> list[_Found]:
        hits = index.search(query, lambda key: sections[key].text if key in sections else None, self.limit)
        return [_Found(hit, hit.key, f"document {sections[hit.key].source}".strip(), True) for hit in hits]

    def __getstate__(self) -> dict[str, Any]:
        """A database cannot be copied, so a copy makes its own."""
        return {name: value for name, value in vars(self).items() if name != "_shared_index"}

    @cached_property
    def _shared_index(self) -> TextIndex:
        index = TextIndex()
        index.add((handle, section.text) for handle, section in self._sections.items())
        return index


def _writes(store: BaseStore, thread_id: object, documents: Any) -> list[PutOp]:
    if not isinstance(store, BaseStore):
        raise TypeError(f"store must be a LangGraph BaseStore, not {store!r:.80}")
    if thread_id is None:
        raise ValueError("thread_id is required. For every thread, pass documents to SearchScanner itself")
    return writes_for(str(thread_id), sections_of(documents))


def _in_sight(log: Log, state: Any) -> set[str]:
    """What the model can already read is listed last. Without stored decisions, that is not known."""
    engines = state.get(DECISIONS) if isinstance(state, Mapping) else None
    shown = []
    for data in (engines or {}).values():
        decisions = Decisions.from_data(data).valid_for(log)
        # Without the cuts, whose markers would have to be rendered.
        shown.append(shown_whole(View(log, Decisions(fold=decisions.fold))) - decisions.cuts.keys())
    return set.intersection(*shown) if shown else set()


def _listing(found: list[_Found], characters: int) -> str:
    hits = (each.shown(characters) for each in found)
    return "\n\n".join(
        f"{h.handle} ({h.source}; offset {h.offset}): {' '.join(h.snippet.split())}" for h in hits
    )
