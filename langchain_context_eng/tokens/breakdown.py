"""Where a request's tokens go."""

from __future__ import annotations

from dataclasses import dataclass

DEFAULT_MODEL_LIMIT = 200_000


@dataclass
class BudgetBreakdown:
    """A request's tokens by part, and the share of the window that they fill."""

    system_tokens: int
    history_tokens: int
    """User and assistant turns, with their calls, and any record."""
    tool_def_tokens: int
    tool_output_tokens: int
    total_tokens: int
    model_limit: int
    available_tokens: int
    utilization: float
