"""The names by which the model asks for an entry."""

from __future__ import annotations

import re

from .entry import Entry

# Tokenizers take digits three at a time, so they cost less than hex. This many do not collide.
HANDLE_DIGITS = 15
HANDLE = re.compile(r"\bh(\d{9,18})(?:x(\d+))?(?!\d)")
"""Format 1 had 9 or 18 digits. What follows an "x" tells equal messages apart."""


def handle_of(entry: Entry) -> str:
    """Without the suffix that a log gives to the twin of an earlier entry."""
    return f"h{int(entry.origin, 16) % 10**HANDLE_DIGITS:0{HANDLE_DIGITS}}"
