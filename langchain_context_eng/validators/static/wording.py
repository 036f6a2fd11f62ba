"""Finding words in long text at the speed of `str.find`."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ...history.quoting import brief

CRITICAL_WORDS = ("must", "never", "always", "constraint", "do not", "important")

_LETTER = "[0-9a-z_\xdf-\u06ff]"  # Latin to Arabic
_SENTENCE_END = re.compile(r"[.!?](?=\s)|[\n。！？]")
_BEFORE, _AFTER = 60, 100


def lowered(text: str) -> str:
    """With every character in its place. Only the dotted capital I grows when it is lowered."""
    return text.replace("İ", "I").lower()


class Phrase:
    """Literal text, matched as whole words. Scripts that use no spaces have no word edges to match."""

    def __init__(self, text: str) -> None:
        self.text, self._lowered = text, lowered(text)
        # The literal comes first, which lets the regex engine skip ahead to it.
        pattern = re.escape(self._lowered)
        if re.match(_LETTER, self._lowered[0]):
            pattern += rf"(?<!{_LETTER}(?s:.){{{len(self._lowered)}}})"
        if re.match(_LETTER, self._lowered[-1]):
            pattern += f"(?!{_LETTER})"
        self._search = re.compile(pattern).search

    def find(self, lowered_text: str, start: int = 0) -> int:
        start = lowered_text.find(self._lowered, start)
        match = self._search(lowered_text, start) if start >= 0 else None
        return match.start() if match else -1


CRITICAL_PHRASES = tuple(map(Phrase, CRITICAL_WORDS))


def sentence_at(text: str, offset: int) -> str:
    """The sentence around the offset, on one line and cut short if it is long."""
    return brief(text[slice(*sentence_span(text, offset))], _AFTER)


def sentence_span(text: str, offset: int) -> tuple[int, int]:
    earliest = max(0, offset - _BEFORE)
    ends = [end.end() for end in _SENTENCE_END.finditer(text, earliest, offset)]
    start = ends[-1] if ends else (earliest and text.find(" ", earliest, offset) + 1) or earliest
    end = _SENTENCE_END.search(text, offset, offset + _AFTER)
    return start, end.end() if end else offset + _AFTER


def code_blocks(text: str) -> Iterator[int]:
    """The offsets at which fenced code starts and ends, in turn."""
    offset = text.find("```")
    while offset >= 0:
        yield offset
        offset = text.find("```", offset + 3)
