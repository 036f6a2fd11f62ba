"""The dossier: claims, each with the message that bears it out, and the gaps that are still open."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from langchain_core.tools import ToolException

from ..history.artifacts import Collector, kept_in
from ..history.corpus import is_look_up
from ..history.entry import Entry
from ..history.log import Log
from ..history.markers import source_of
from ..history.quoting import brief, safe_cut
from ..history.stored import holders
from ..memory.notes import NOTE_TOOL
from ..memory.recall import entry_at

RECORD_TOOL = "record_evidence"
_OWN_WORDS = frozenset({RECORD_TOOL, NOTE_TOOL, "edit_text"})
_PREVIEW, _LONGEST_QUOTE = 200, 1_000


class Evidence(NamedTuple):
    claim: str
    source: str
    """A handle. A gap has none."""
    quote: str
    """To the letter as the source has it."""
    tags: tuple[str, ...]
    promoted: bool = False
    """Whether it is a chosen tool's result, entered without the agent's doing."""


def as_tags(tags: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, (brief(tag, 60).casefold() for tag in tags))))


class Dossier:
    def __init__(self, promote: Mapping[str, tuple[str, ...]]) -> None:
        self._promote = promote
        self._items = Collector(self._items_in)

    def read(self, log: Log) -> tuple[list[Evidence], list[Evidence]]:
        """The evidence, and the gaps that later evidence with all their tags has not closed."""
        evidence, gaps = [], []
        covered: set[str] = set()
        for item in reversed(self._items(log)):
            if item.source:
                evidence.append(item)
                covered.update(item.tags)
            elif not item.tags or not covered.issuperset(item.tags):
                gaps.append(item)
        return list(dict.fromkeys(reversed(evidence))), list(dict.fromkeys(reversed(gaps)))

    def _items_in(self, entry: Entry) -> list[Evidence]:
        if item := kept_in(entry).get("evidence"):
            # A redactor rewrites the call, and not the artifact.
            given = entry.call.args if entry.call and isinstance(entry.call.args, dict) else {}
            claim = str(given.get("claim", item["claim"])).strip()
            return [Evidence(**{**item, "claim": claim, "tags": tuple(item["tags"])})]
        if entry.call and entry.call.name in self._promote and _is_source(entry) and entry.text.strip():
            tags = self._promote[entry.call.name]
            text = entry.text.lstrip()
            return [Evidence(source_of(entry), entry.handle, text[: safe_cut(text, _PREVIEW)], tags, True)]
        return []


def checked(log: Log, claim: str, quote: str, tags: Iterable[str], source: str) -> dict[str, Any]:
    """The record of a claim, once its quotation is found. White space alone may differ."""
    if not claim.strip():
        raise ToolException("claim is empty. Say what the quotation shows.")
    item = {"claim": claim.strip(), "source": "", "quote": "", "tags": list(as_tags(tags))}
    if not (words := quote.split()):
        if source.strip():
            raise ToolException("quote is empty. Copy words from the source, or omit source to record a gap.")
        return item
    if len(quote) > _LONGEST_QUOTE:
        raise ToolException(f"quote may have {_LONGEST_QUOTE} characters. Copy only the words that matter.")
    pattern, longest = re.compile(r"\s+".join(map(re.escape, words))), max(words, key=len)
    for entry in [_named_source(log, source)] if source.strip() else _sources(log):
        if longest in entry.text and (match := pattern.search(entry.text)):
            return {**item, "source": entry.handle, "quote": match[0]}
    where = source.strip() or "any tool result or user message"
    raise ToolException(f"Not recorded: the quote does not occur in {where}. Copy it exactly.")


def listing(log: Log, evidence: Iterable[Evidence], gaps: Iterable[Evidence]) -> list[str]:
    """A line for each: gaps, the agent's own claims, then promoted results.

    Evidence is left out once its source no longer has the quotation.
    """
    evidence = (item for item in evidence if _is_borne_out(log, item))
    lines = []
    for item in [*gaps, *sorted(evidence, key=lambda item: item.promoted)]:
        quote = f'{item.source}: "{brief(item.quote, _LONGEST_QUOTE)}"' if item.source else "GAP"
        lines.append(f"- [{', '.join(item.tags)}] {brief(item.claim, _LONGEST_QUOTE)} ({quote})")
    return lines


def _is_borne_out(log: Log, item: Evidence) -> bool:
    try:
        return item.quote in entry_at(log, item.source).text
    except ToolException:
        return False


def _is_source(entry: Entry) -> bool:
    """The agent's own words prove nothing, even when a tool of ours hands them back."""
    own = is_look_up(entry) or (entry.call is not None and entry.call.name in _OWN_WORDS)
    return entry.kind in ("tool", "user") and not own and not entry.failed


def _named_source(log: Log, handle: str) -> Entry:
    if _is_source(entry := entry_at(log, handle)):
        return entry
    raise ToolException(f"{entry.handle} cannot be a source. Cite a tool's result, a document or the user.")


def _sources(log: Log) -> Iterable[Entry]:
    yield from filter(_is_source, reversed(log.entries))
    for name, holder in holders(log).items():
        if name in kept_in(holder).get("sections", ()):
            yield entry_at(log, name)
