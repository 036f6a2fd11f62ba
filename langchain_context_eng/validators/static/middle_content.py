"""Instructions in the part of a long request that models attend to least."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from ... import options
from ...derived import Slot
from ...history.entry import Entry
from ...history.view import View
from ...scanning.request import Request
from ...scanning.result import Finding, ScanResult
from ...scanning.scanner import OnError
from ...tokens.counter import CounterLike
from ..catalogue import found
from ..validator import RuleOfThumb
from .directives import asks, sets_a_rule
from .wording import CRITICAL_WORDS, Phrase, code_blocks, lowered, sentence_at, sentence_span

_EDGE = 0.1
_MOST_FINDINGS, _MOST_LISTED = 3, 10
_HITS_PER_MESSAGE = 40  # of each pattern, spread over its length
_MOST_RULES = 5  # a message with more is a document, and they cannot all move to an edge
_OPENING = 1_500  # tokens; a system prompt no longer than this is the start of a request, however short


@dataclass
class _Hit:
    entry: Entry
    offset: int
    pattern: str

    @cached_property
    def finding(self) -> Finding:
        sentence = sentence_at(self.entry.text, self.offset)
        message = f"an instruction lies in the middle of the request: {sentence!r}"
        return found("CE103", "info", message, sentence, self.entry, pattern=self.pattern)


class _Reading(NamedTuple):
    entries: list[Entry]
    tokens: int
    hits: list[_Hit]
    positions: list[float]
    """Of the hits, in tokens from the start."""


_UNREAD = _Reading([], 0, [], [])


@lru_cache(maxsize=64)
def _slots(patterns: tuple[str, ...], selective: bool) -> tuple[Slot[_Reading], Slot[list[tuple[int, str]]]]:
    """One on the log and one on each entry, which detectors with the same settings share."""
    return Slot(), Slot()


class MiddleContentDetector(RuleOfThumb):
    """Fails if the system's or the user's instructions lie between 10% and 90% of the way through.

    `selective` counts only lasting rules that stand alone: not a policy's many, nor an order for one turn.
    """

    def __init__(
        self,
        critical_patterns: Iterable[str] | None = None,
        min_total_tokens: int = 4000,
        on_error: OnError = None,
        *,
        counter: CounterLike | None = None,
        selective: bool = False,
    ) -> None:
        """Patterns are whole words or phrases, in any case.

        The defaults are must, never, always, constraint, do not and important.
        """
        super().__init__(on_error, counter=counter, selective=selective)
        given = CRITICAL_WORDS if critical_patterns is None else critical_patterns
        self.critical_patterns = list(options.strings("critical_patterns", given))
        self.min_total_tokens = options.whole_number("min_total_tokens", min_total_tokens, least=0)
        self._phrases = list(map(Phrase, dict.fromkeys(self.critical_patterns)))
        self._reading, self._offsets = _slots(tuple(self.critical_patterns), selective)

    def scan(self, request: Request) -> ScanResult:
        total = request.view.tokens
        _, _, hits, positions = self._read(request.view) if total >= self.min_total_tokens else _UNREAD
        start, end = bisect_left(positions, _EDGE * total), bisect_right(positions, (1 - _EDGE) * total)
        if start == end:
            return {"passed": True, "score": 0.0, "metadata": {"findings": []}}
        listed = [
            {"pattern": hit.pattern, "position_pct": positions[n] / total, "message_role": hit.entry.kind}
            for n, hit in enumerate(hits[start : min(end, start + _MOST_LISTED)], start)
        ]
        findings = {
            hit.finding.culprit: hit.finding for hit in hits[start : min(end, start + _MOST_FINDINGS)]
        }
        return {
            "passed": False,
            "score": (end - start) / len(hits),
            "metadata": {"findings": listed, "in_middle": end - start},
            "findings": [*findings.values()],
        }

    def _read(self, view: View) -> _Reading:
        """Goes on from the last step's reading, if the view has only grown."""
        read, tokens, hits, positions = self._reading.get(view.log) or _UNREAD
        if view.entries[: len(read)] != read:
            read, tokens, hits, positions = _UNREAD
        given = hits
        for entry in view.entries[len(read) :]:
            if entry.kind == "user" or entry.kind == "system":
                if (offsets := self._offsets.get(entry)) is None:
                    offsets = self._offsets.put(entry, self._instructions(entry))
                if offsets and hits is given:
                    hits, positions = hits.copy(), positions.copy()
                for offset, pattern in offsets:
                    position = tokens + entry.tokens * offset / len(entry.text)
                    if not (self.selective and entry.kind == "system" and position < _OPENING):
                        hits.append(_Hit(entry, offset, pattern))
                        positions.append(position)
            tokens += entry.tokens
        return self._reading.put(view.log, _Reading(view.entries, tokens, hits, positions))

    def _instructions(self, entry: Entry) -> list[tuple[int, str]]:
        """The offset and the pattern of each, in order."""
        text = lowered(entry.text)
        matches = sorted(self._matches(text, by_user=entry.kind == "user"))
        if not self.selective:
            return matches
        if entry.kind == "user":
            matches = [match for match in matches if sets_a_rule(text, match[0])]
        by_sentence = {sentence_span(text, match[0])[0]: match for match in matches}
        return [*by_sentence.values()] if len(by_sentence) <= _MOST_RULES else []

    def _matches(self, text: str, *, by_user: bool) -> Iterator[tuple[int, str]]:
        fences = None
        stride = 1 + len(text) // _HITS_PER_MESSAGE
        for phrase in self._phrases:
            offset = phrase.find(text)
            while offset >= 0:
                fences = list(code_blocks(text)) if fences is None else fences
                if bisect_left(fences, offset) % 2 == 0 and (not by_user or asks(text, offset)):
                    yield offset, phrase.text
                    offset = phrase.find(text, offset + stride)
                else:
                    offset = phrase.find(text, offset + 1 + stride // 25)
