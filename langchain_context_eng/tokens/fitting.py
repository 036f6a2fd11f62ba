"""Cutting a text to a number of tokens."""

from __future__ import annotations

from .counter import DEFAULT_COUNTER, TokenCounter

_MOST_CHARACTERS_PER_TOKEN = 12


def start_of(text: str, tokens: int, counter: TokenCounter = DEFAULT_COUNTER, *, offset: int = 0) -> str:
    """As much of the text from `offset` on as that many tokens hold."""
    text = text[offset : offset + _MOST_CHARACTERS_PER_TOKEN * max(tokens, 0)]
    while text and (size := counter.text(text)) > tokens:
        text = text[: int(len(text) * 0.97 * tokens / size)]
    return text
