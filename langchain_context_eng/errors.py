"""The exceptions that this package raises on purpose."""

from __future__ import annotations

from collections.abc import Mapping

from langchain_core.exceptions import ContextOverflowError


class ContextDoesNotFit(ContextOverflowError):
    """The request is over the window even with everything shrunk that may be."""

    def __init__(self, limit: int, items: Mapping[str, int]) -> None:
        self.limit = limit
        self.items = {name: tokens for name, tokens in items.items() if tokens}
        """The tokens of each part that cannot shrink."""
        parts = ", ".join(f"{name} {tokens:,}" for name, tokens in self.items.items())
        super().__init__(
            f"The request needs {sum(self.items.values()):,} tokens and the window holds {limit:,}. "
            f"These cannot shrink: {parts}. Cut down the largest, or use a model with a larger window."
        )

    def __reduce__(self) -> tuple[type, tuple[int, dict[str, int]]]:
        return type(self), (self.limit, self.items)


class ContextBlocked(Exception):
    """An active check fired, so the request must not go to the model."""

    def __init__(self, message: str, check_name: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.check_name = check_name


class ContextOutdated(RuntimeError):
    """A paused thread was edited after its request had been checked, and the checks cannot run again."""
