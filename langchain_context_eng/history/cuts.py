"""The decision made about a single message."""

from __future__ import annotations

from typing import Literal, NamedTuple


class Cut(NamedTuple):
    """How one message is shown in place of itself."""

    kind: Literal["mask", "summarize", "clip", "excerpt", "repeat", "offload", "forget_reasoning"]
    keep: int = 0
    """For a clip or an excerpt, the tokens that may stay."""
    detail: str = ""
    """A mask's names, the handle that a repeat or an excerpt points to, or where an offload went."""
