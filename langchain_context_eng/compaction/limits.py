"""What the policy is told about one request."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..providers.prices import Prices


@dataclass(frozen=True)
class Limits:
    """Sizes are in the counter's own tokens, for the messages alone."""

    ceiling: int | None = None
    budget: int | None = None
    """Where the user's own budget has compaction start."""
    recall: bool = False
    """Whether the model can read back what is hidden."""
    summarizing: bool = False
    now: bool = False
    """Whether the application or the agent has asked for a compaction."""
    keep_tools: frozenset[str] = frozenset()
    """The tools whose results the user wants kept."""
    overhead: int = 0
    """What each request holds beside its messages."""
    passages: int = 0
    """What to leave free for passages that selection brings back, once the window forces anything out."""
    turns_come_back: bool = False
    """Whether selection serves every turn, as in a chat, so that a user turn which goes is not lost."""
    sparing: bool = False
    """Whether passages are added only where they are likely to pay, as for an agent."""
    prices: Prices = field(default_factory=Prices)
    hits_anywhere: bool = True
    """If not, a cache hit can end only at a mark, and `Decisions.lasting` says where to put them."""
    cache_is_cold: bool = False
    """Whether the cache has expired, so that a rewrite forfeits nothing."""
