"""Token estimates that need no vocabulary."""

from __future__ import annotations

from ..messages.content import as_bytes


def estimate_tokens(text: str) -> int:
    """The rule of thumb: four UTF-8 bytes to a token."""
    return len(as_bytes(text)) // 4


def estimate_text(text: str) -> int:
    return -(-len(as_bytes(text)) * 10 // 36)
