"""The decision made about a single message."""

from __future__ import annotations

from typing import Literal, NamedTuple


class Cut(NamedTuple):
    """How one message is shown in place of itself."""

    kind: Literal["mask", "summarize", "clip", "repeat", "offload", "forget_reasoning"]
    keep: int = 0
    """For a clip, the tokens that may stay."""
    detail: str = ""
    """The names that a mask lists, the handle that a repeat points to, or where an offload went."""
