"""Cutting a text into the pieces that are ranked."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

PASSAGE = 500
"""Characters: a paragraph, or some lines of a log. Anything from 350 to 800 ranked about as well."""
_LEAST = PASSAGE // 3
_ENDS = (r"\n|[.!?] |[。！？]", r"[\s,;]", r"\W")  # the best place to end first
_PASSAGE = re.compile(
    "|".join(
        (
            rf".{{1,{PASSAGE}}}+\Z",
            *(rf".{{{_LEAST},{PASSAGE}}}(?:{end})" for end in _ENDS),
            rf".{{{PASSAGE}}}",
        )
    ),
    re.DOTALL,
)


class Passage(NamedTuple):
    source: int
    """The number of the text that it is a part of."""
    start: int
    end: int


class Hit(NamedTuple):
    passage: Passage
    score: float
    exact: bool = False
    """Whether it holds the query to the letter."""


def passages_of(text: str, source: int) -> Iterator[Passage]:
    """They cover the text without overlap, and end with a line or a sentence where they can."""
    return (Passage(source, *match.span()) for match in _PASSAGE.finditer(text))
