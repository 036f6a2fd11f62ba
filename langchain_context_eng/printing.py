"""Text from a conversation, made safe for a terminal or a log."""

from __future__ import annotations


def printable(text: str) -> str:
    """One line, with every control character spelled out."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
