"""How the engine compacts."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Literal

from .. import options
from ..providers.prices import Prices

SECTIONS = ("Session Intent", "Files Modified", "Decisions Made", "Current State", "Next Steps")
_MODE_BUDGETS = {"standard": 50_000, "autonomous": 40_000}


class ContextStrategy(StrEnum):
    """What the engine may do to make a request smaller."""

    PROGRESSIVE = "progressive"
    """Mask, then fold into a record, then shorten user turns."""
    TRUNCATE_ONLY = "truncate_only"
    """Leave out the oldest steps when the request is over its limit. No masks, no record."""
    NONE = "none"
    """Repair and check, but never compact, so a request may not fit."""


@dataclass(frozen=True, kw_only=True)
class ContextConfig:
    """The engine's settings, which each entry point takes as `config`."""

    optimal_budget: int | None = None
    """Tokens to keep requests within, though it never shortens user turns or unseen results.
    Without one, the engine compacts whenever that lowers the bill."""
    strategy: ContextStrategy = ContextStrategy.PROGRESSIVE
    enable_observation_masking: bool = True
    """Whether old results may be masked. If not, they stay whole until their steps are folded."""
    squeeze_threshold: float = 0.7
    """The share of `optimal_budget` at which compaction starts."""
    cost_per_million_input: float = 0.0
    """Turns the tokens that telemetry says were saved into money."""
    prices: Prices | None = None
    """By default the model's published ones, and those of no cache once the provider's usage shows none."""
    cache_marks: bool = True
    """Whether to tell the provider which prefixes to cache, where it needs telling."""
    reply_tokens: int | None = None
    """Room for the reply. By default the model's `max_tokens`, or an eighth of the window up to 8,192."""
    conversation: Literal["auto", "factual", "small_talk"] = "auto"
    """Whether folded prose is summarised: always if `"factual"`, never if `"small_talk"`."""
    summary_sections: tuple[str, ...] = SECTIONS
    """By default Session Intent, Files Modified, Decisions Made, Current State and Next Steps."""
    summary_timeout: float = 60.0
    """Seconds that one summary may take in all, with its parts, retries and waits."""
    background_summaries: bool = False
    """Prepare summaries ahead of time, so that no step waits for one."""
    on_error: Literal["ignore", "raise"] = "ignore"
    """Whether a failed summary ends the run, or excerpts stand in for it."""

    def __post_init__(self) -> None:
        options.optional_whole_number("optimal_budget", self.optimal_budget)
        options.one_of("strategy", self.strategy, [strategy.value for strategy in ContextStrategy])
        options.number("cost_per_million_input", self.cost_per_million_input)
        options.one_of("conversation", self.conversation, ("auto", "factual", "small_talk"))
        options.one_of("on_error", self.on_error, ("ignore", "raise"))
        options.positive("squeeze_threshold", self.squeeze_threshold, most=1)
        options.positive("summary_timeout", self.summary_timeout)
        sections = options.strings("summary_sections", self.summary_sections, least=1)
        object.__setattr__(self, "summary_sections", sections)
        for name in ("enable_observation_masking", "background_summaries", "cache_marks"):
            options.one_of(name, getattr(self, name), (True, False))
        if self.reply_tokens is not None:
            options.whole_number("reply_tokens", self.reply_tokens, least=0)
        if not isinstance(self.prices, Prices | None):
            raise TypeError(f"prices must be a Prices, not {self.prices!r}")

    @classmethod
    def for_mode(cls, mode: Literal["standard", "autonomous"], **settings: Any) -> ContextConfig:
        """With an `optimal_budget` of 50,000 for `"standard"`, or 40,000 for `"autonomous"`."""
        budget = _MODE_BUDGETS[options.one_of("mode", mode, tuple(_MODE_BUDGETS))]
        return cls(**{"optimal_budget": budget, **settings})
