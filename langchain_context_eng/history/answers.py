"""What a look-up answers, given a log."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ..derived import derived
from ..tokens.fitting import start_of
from .corpus import MAX_CHARS, Corpus
from .entry import Entry
from .excerpts import Speaker
from .findings import in_text, in_thread
from .markers import source_of
from .pages import INDEX_HANDLE, RECALL_TOOL, media_of, original_text, page_footer
from .quoting import brief, safe_cut
from .stored import stored_entry

if TYPE_CHECKING:
    from .log import Log

PAGE_TOKENS, LEAST_PAGE_TOKENS = 4_000, 50
UNKNOWN_HANDLE = "No message has the handle"
_INDEX_PREVIEW = 60

Page = str | list[dict[str, Any]]


class Unanswerable(Exception):
    """Its message tells the model what to do instead."""


@dataclass(frozen=True)
class LookUp:
    # What the model asked for.
    handle: str = ""
    query: str = ""
    offset: int = 0
    # What the tool knew. These names are stored with its result.
    page_tokens: int = PAGE_TOKENS
    limit: int | None = None
    """How many messages a search may quote."""
    max_chars: int = MAX_CHARS
    in_view: tuple[str, ...] = ()
    """The handles of matches that the model could already read."""

    @property
    def reads_one_text(self) -> bool:
        return self.handle not in ("", INDEX_HANDLE)


def find_text(log: Log, handle: str) -> Entry | None:
    return log.find(handle) or stored_entry(log, handle)


def text_with(log: Log, handle: str) -> Entry:
    try:
        if entry := find_text(log, handle):
            return entry
    except ValueError:  # from replaying edits
        raise Unanswerable(f"{handle} was made from a text that has since changed.") from None
    raise Unanswerable(
        f"{UNKNOWN_HANDLE} {handle!r:.60}. Copy it exactly, search with a query, or pass "
        f'"{INDEX_HANDLE}" to {RECALL_TOOL} for a list of handles.'
    )


def answer(look_up: LookUp, corpus: Corpus) -> Page:
    if look_up.reads_one_text:
        entry = text_with(corpus.log, look_up.handle)
        return answer_from(look_up, entry, original_text(entry))
    if look_up.query:
        return in_thread(corpus, look_up.query, look_up.page_tokens, look_up.limit, look_up.in_view)
    if look_up.handle:
        return _page("\n".join(map(_index_line, corpus.log.entries[: corpus.count])), INDEX_HANDLE, look_up)
    raise Unanswerable(f'Give a query or a handle. The handle "{INDEX_HANDLE}" lists them all.')


def answer_from(look_up: LookUp, entry: Entry, text: str) -> Page:
    """`text` is the entry's own, or what it stands for."""
    if not 0 <= look_up.offset <= len(text) or not look_up.query:
        page = _page(text, entry.handle, look_up)
        media = media_of(entry) if look_up.offset == 0 else []
        return [*[{"type": "text", "text": page}] * bool(page), *media] if media else page
    return in_text(Speaker.of(entry), text, look_up.query, look_up.offset, look_up.page_tokens)


def _index_line(entry: Entry) -> str:
    label = " ".join(filter(None, (entry.handle, entry.kind, source_of(entry))))
    return f"{label}: {_opening(entry)}"


@derived
def _opening(entry: Entry) -> str:
    return brief(entry.text, _INDEX_PREVIEW) or ", ".join(call.name for call in entry.calls)


def _page(text: str, handle: str, look_up: LookUp) -> str:
    """Pages by characters, so that one long line of JSON reads back like anything else."""
    start, tokens = look_up.offset, look_up.page_tokens
    if not 0 <= start <= len(text):
        raise Unanswerable(f"offset must be between 0 and {len(text)}, the length of {handle}.")
    page = start_of(text, tokens, offset=start)
    # A word that is longer than a page has to be split, and the next page goes on from there.
    if 0 < start - (word := safe_cut(text, start)) < max(len(page), tokens) // 2:
        start, page = word, start_of(text, tokens, offset=word)
    if (end := start + len(page)) == len(text):
        return page
    if (cut := safe_cut(text, end)) > look_up.offset:
        end = cut
    return text[start:end] + page_footer(handle, end)
