"""Parts of earlier messages, quoted as data with their speakers."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import groupby
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

from ..search.passages import Passage
from ..search.terms import place_of
from ..tokens.counter import DEFAULT_COUNTER, TokenCounter
from ..tokens.fitting import start_of
from .corpus import about, searchable_text
from .entry import Entry
from .markers import source_of
from .quoting import fenced, safe_cut

if TYPE_CHECKING:
    from .log import Log

FRAME_TOKENS = 25
"""About what a label with a handle, and a fence, add to an excerpt."""
_GAP = "…"


class Speaker(NamedTuple):
    """Who or what a text came from."""

    handle: str
    name: str
    is_output: bool = True
    """Whether it is a tool's or a document's, and so must not pass for the conversation."""

    @classmethod
    def of(cls, entry: Entry) -> Speaker:
        is_output = entry.kind not in ("user", "assistant")
        if not (is_output or entry.tags or entry.message.name):
            return cls(entry.handle, entry.kind, is_output)
        names = (source_of(entry) or entry.kind,) if is_output else (entry.kind, source_of(entry))
        return cls(entry.handle, " ".join(filter(None, (*names, about(entry)))), is_output)


class Excerpt(NamedTuple):
    speaker: Speaker
    whole: str
    passage: Passage

    @property
    def text(self) -> str:
        return self.whole[self.passage.start : self.passage.end]

    @property
    def is_whole(self) -> bool:
        return self.passage.end - self.passage.start == len(self.whole)


def joined(excerpts: Iterable[Excerpt]) -> list[Excerpt]:
    """In the order in which they were said, with those that touch made one."""
    runs: list[Excerpt] = []
    for excerpt in sorted(excerpts, key=lambda each: (each.passage.source, each.speaker, each.passage)):
        last = runs[-1] if runs else None
        if last and last.speaker == excerpt.speaker and last.passage.end >= excerpt.passage.start:
            end = max(last.passage.end, excerpt.passage.end)
            runs[-1] = last._replace(passage=last.passage._replace(end=end))
        else:
            runs.append(excerpt)
    return runs


def excerpt_in(log: Log, passage: Passage) -> Excerpt:
    entry = log.entries[passage.source]
    return excerpt_of(Speaker.of(entry), searchable_text(entry), passage)


def excerpt_of(speaker: Speaker, whole: str, passage: Passage) -> Excerpt:
    """Widened where it would begin or end inside a word or a number."""
    if passage.start or passage.end < len(whole):
        start, end = safe_cut(whole, passage.start), safe_cut(whole, passage.end, forward=True)
        passage = Passage(passage.source, start, end)
    return Excerpt(speaker, whole, passage)


def narrowed(excerpt: Excerpt, query: str, tokens: int, counter: TokenCounter = DEFAULT_COUNTER) -> Excerpt:
    """A passage too long for its room, from a little before the match."""
    whole, (source, start, _) = excerpt.whole, excerpt.passage
    start = safe_cut(whole, start + max(0, place_of(query, excerpt.text) - tokens))
    length = len(start_of(whole, tokens, counter, offset=start))
    end = safe_cut(whole, start + length)
    return excerpt._replace(passage=Passage(source, start, max(start, end)))


def quoted(excerpts: Iterable[Excerpt], *, handles: bool, every_handle: bool = False) -> str:
    """With `handles`, a part of a message says where to read on; with `every_handle`, any does."""
    parts: list[str] = []
    for is_output, run in groupby(excerpts, attrgetter("speaker.is_output")):
        lines, previous = [], None
        for excerpt in run:
            source = excerpt.passage.source
            if not is_output and previous not in (None, source, source - 1):
                lines.append(_GAP)
            lines.append(_labelled(excerpt, every_handle or (handles and not excerpt.is_whole)))
            previous = source
        if is_output:  # each in a fence of its own, so that none can pose as another, or as the user
            parts += (fenced("tool_output", line) for line in lines)
        else:
            parts.append(fenced("transcript", "\n".join(lines)))
    return "\n".join(parts)


def _labelled(excerpt: Excerpt, with_handle: bool) -> str:
    (handle, label, is_output), whole, (_, start, end) = excerpt
    text = whole[start:end].strip()
    if start:
        text, handle = f"{_GAP} {text}", f"{handle}, offset {start}"
    if end < len(whole):
        text = f"{text} {_GAP}"
    if with_handle:
        label = f"{label} ({handle})"
    return f"{label}:\n{text}" if is_output else f"{label}: {text}"
