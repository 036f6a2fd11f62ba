"""What a provider charges for each kind of token."""

from __future__ import annotations

from dataclasses import dataclass, fields

from .. import options


@dataclass(frozen=True)
class Prices:
    """Prices as multiples of one ordinary input token. The defaults are Anthropic's usual ratios."""

    cache_read: float = 0.1
    """An input token that the prompt cache already holds."""
    cache_write: float = 1.25
    """An input token that is new to the cache. Use 1 where the provider charges nothing extra."""
    output: float = 5.0
    """A token that the model writes."""

    def __post_init__(self) -> None:
        for field in fields(self):
            options.number(field.name, getattr(self, field.name))
