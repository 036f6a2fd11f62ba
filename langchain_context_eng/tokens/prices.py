"""What a provider charges for each kind of token."""

from __future__ import annotations

import math
from dataclasses import dataclass, fields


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
            price = getattr(self, field.name)
            if isinstance(price, bool) or not isinstance(price, int | float):
                raise TypeError(f"{field.name} must be a number, not {price!r}")
            if not 0 <= price < math.inf:
                raise ValueError(f"{field.name} must be a finite number of 0 or more, not {price!r}")
