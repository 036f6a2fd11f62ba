"""Letting the agent search the user's documents along with the history."""

from collections.abc import Iterable
from functools import cached_property
from typing import Annotated, Any, NamedTuple

from langchain.tools import ToolRuntime
from langchain_core.documents import Document
from langchain_core.messages import ToolMessage
from langchain_core.tools import ToolException
from langgraph.store.base import BaseStore, PutOp

from .. import options
from ..effects import Routine, computed
from ..history.answers import LookUp
from ..history.corpus import MAX_CHARS, Corpus
from ..history.excerpts import Excerpt, excerpt_in
from ..history.findings import SEARCH_TOKENS, listing, worth_showing
from ..history.look_ups import DOCUMENTS_HEADING, with_documents
from ..history.pages import SEARCH_TOOL
from ..history.reader import read_log
from ..history.stored import holders
from ..messages.inputs import as_messages
from ..messages.metadata import KEY
from ..scanning.reporting import thread_of
from ..scanning.request import Request
from ..scanning.result import ScanResult
from ..scanning.scanner import OnError, Scanner
from ..search.passages import Hit
from ..tokens.counter import DEFAULT_COUNTER
from ..tooling import Tool
from .documents import Library, library_of, sections_of, writes_for
from .recall import log_of, page_tokens_for, result_of, stored_answer
from .sight import matches_in_view


class SearchHit(NamedTuple):
    handle: str
    source: str
    offset: int
    """Where the snippet begins in what `recall_context` returns for the handle."""
    snippet: str


class _Found(NamedTuple):
    """The best passage of one message or section."""

    hit: Hit
    excerpt: Excerpt
    is_section: bool


class SearchScanner(Scanner):
    """Gives the agent `search_context`: the search of `recall_context`, over your documents too.

    It indexes messages as they arrive, so that no search waits for that.
    """

    outcome = "passive"

    def __init__(
        self,
        documents: Iterable[Document | str] = (),
        *,
        max_chars: int = MAX_CHARS,
        limit: int = 5,
        on_error: OnError = "ignore",
    ) -> None:
        """`documents` are open to every thread. Of each message, the first `max_chars` are indexed.

        A search quotes at most `limit` messages and sections.
        """
        super().__init__(on_error)
        self.max_chars = options.whole_number("max_chars", max_chars)
        self.limit = options.whole_number("limit", limit)
        self._sections = sections_of(documents)
        self.tools = [
            Tool.from_function(
                self._search_context,
                name=SEARCH_TOOL,
                description="Searches earlier messages and stored documents. Use it when you lack a fact "
                "and its handle. Returns passages with handles.",
                handle_tool_error=True,
            )
        ]

    def scan(self, request: Request) -> Routine[ScanResult]:
        corpus = Corpus.whole(request.view.log, self.max_chars)
        characters = yield from computed(corpus.catch_up, slow=corpus.is_behind)
        return {"passed": True, "metadata": {"indexed_chars": characters}}

    def search(self, messages: Any, query: str) -> list[SearchHit]:
        """The best passage of each message and of each of the `documents` that matches, best first."""
        if not isinstance(query, str):
            raise TypeError(f"query must be a string, not {query!r:.80}")
        corpus = Corpus.whole(read_log(as_messages(messages), DEFAULT_COUNTER, "recall"), self.max_chars)
        excerpts = (found.excerpt for found in self._find(query, corpus, [self._library]))
        return [SearchHit(e.speaker.handle, e.speaker.name, e.passage.start, e.text) for e in excerpts]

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
    ) -> ToolMessage:
        if not (query := query.strip()):
            raise ToolException("query is empty. Give keywords or an exact name.")
        log, thread = log_of(runtime), thread_of(runtime.config)
        corpus, libraries = Corpus.before_reply(log, self.max_chars), [self._library]
        if runtime.store and thread is not None:
            libraries.append(library_of(runtime.store, thread))
        in_view = matches_in_view(corpus, query, runtime.state)
        found = self._find(query, corpus, libraries, in_view)
        sections = [each.excerpt for each in found if each.is_section]
        # Documents and messages share the room as they share the hits.
        room = min(page_tokens_for(runtime), SEARCH_TOKENS)
        for_documents = room * len(sections) // max(len(found), 1)
        documents = listing(sections, query, for_documents, DOCUMENTS_HEADING) if sections else ""
        look_up = LookUp(
            "", query, 0, room - for_documents, self.limit - len(sections), self.max_chars, in_view
        )
        content = with_documents(documents, stored_answer(look_up, corpus, runtime))
        # A section is copied into the log once, so that its handle works wherever a message's does.
        new = {e.speaker.handle: e.whole for e in sections if e.speaker.handle not in holders(log)}
        return result_of(
            SEARCH_TOOL, look_up, content, runtime, artifact={KEY: {"sections": new}} if new else None
        )

    def _find(
        self, query: str, corpus: Corpus, libraries: list[Library], in_view: tuple[str, ...] = ()
    ) -> list[_Found]:
        rankings = [
            [
                _Found(hit, excerpt_in(corpus.log, hit.passage), False)
                for hit in self._best(corpus.search(query))
            ]
        ]
        for library in libraries:
            rankings.append(
                [_Found(hit, library.excerpt(hit.passage), True) for hit in self._best(library.search(query))]
            )
        # Scores from two indexes cannot be compared, so the rankings take turns.
        ranked = [
            ((found.excerpt.speaker.handle in in_view, not found.hit.exact, rank), found)
            for ranking in rankings
            for rank, found in enumerate(ranking)
        ]
        return [found for _, found in sorted(ranked, key=lambda pair: pair[0])[: self.limit]]

    def _best(self, hits: list[Hit]) -> list[Hit]:
        return list(worth_showing(hits, self.limit, each=1))

    def __getstate__(self) -> dict[str, Any]:
        """A library's lock cannot be copied, so a copy makes its own."""
        return {name: value for name, value in vars(self).items() if name != "_library"}

    @cached_property
    def _library(self) -> Library:
        return Library(self._sections)


def _writes(store: BaseStore, thread_id: object, documents: Any) -> list[PutOp]:
    if not isinstance(store, BaseStore):
        raise TypeError(f"store must be a LangGraph BaseStore, not {store!r:.80}")
    if thread_id is None:
        raise ValueError("thread_id is required. For every thread, pass documents to SearchScanner itself")
    return writes_for(str(thread_id), sections_of(documents))
