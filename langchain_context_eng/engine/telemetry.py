"""What the engine has done for one thread."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import BaseMessage

from ..messages.replies import usage_of
from ..providers.cache_usage import cache_usage_of
from ..scanning.state import FIGURES


@dataclass
class ContextTelemetry:
    """What a thread's requests have held, and what compaction has saved."""

    requests: int = 0
    peak_utilization: float = 0.0
    final_utilization: float = 0.0
    """Like the peak, the request as sent, as a share of the window. 0 while the window is unknown."""
    observations_masked: int = 0
    """Tool results that were masked, clipped or folded."""
    tokens_masked: int = 0
    """Tokens that compaction took out of the view."""
    compactions: int = 0
    summaries: int = 0
    summary_failures: int = 0
    recalls: int = 0
    input_tokens: int = 0
    cache_read_tokens: int = 0
    """Like `input_tokens`, as the provider reported them."""
    estimated_tokens_saved: float = 0.0
    """Against sending as much history as the window holds, with the same cache, in ordinary input tokens.

    It is net of cache rewrites, summaries and recalls, and negative until a compaction has paid for itself.
    What the cache itself saves is not counted, even where our marks turned it on.
    """
    estimated_cost_savings: float = 0.0
    """The same, at `cost_per_million_input`."""

    def __copy__(self) -> ContextTelemetry:
        return ContextTelemetry(**vars(self))

    @property
    def cache_hit_rate(self) -> float | None:
        return self.cache_read_tokens / self.input_tokens if self.input_tokens else None

    @classmethod
    def from_state(cls, state: Any, name: str | None = None) -> ContextTelemetry:
        """From `graph.get_state(config)`. `name` picks one of several middlewares or hooks."""
        values = state if isinstance(state, Mapping) else state.values
        engines = values.get(FIGURES) or {}
        if not engines and state is values and values.get("messages"):
            raise ValueError(
                "This holds no telemetry. A graph leaves it out of its output: pass graph.get_state(config), "
                "or call telemetry(thread_id) on the middleware, hook or pipeline."
            )
        if name is None and len(engines) <= 1:
            return cls(**next(iter(engines.values()))["telemetry"]) if engines else cls()
        if name not in engines:
            raise ValueError(f"name must be one of {list(engines)}, not {name!r}")
        return cls(**engines[name]["telemetry"])

    def plus(self, before: ContextTelemetry, after: ContextTelemetry) -> ContextTelemetry:
        """With what another conversation's telemetry gained between those two readings."""
        sums = {name: own + vars(after)[name] - vars(before)[name] for name, own in vars(self).items()}
        sums["peak_utilization"] = max(self.peak_utilization, after.peak_utilization)
        sums["final_utilization"] = after.final_utilization
        return ContextTelemetry(**sums)

    def add_usage(self, reply: BaseMessage) -> None:
        self.input_tokens += usage_of(reply).get("input_tokens", 0)
        if cached := cache_usage_of(reply):
            self.cache_read_tokens += cached.read

    def add_saving(self, tokens: float, cost_per_million_input: float) -> None:
        self.estimated_tokens_saved += tokens
        self.estimated_cost_savings += tokens * cost_per_million_input / 1e6

    def _repr_markdown_(self) -> str:
        """For Jupyter. Figures that were never reported or priced are left out."""
        hits, saved = self.cache_hit_rate, self.estimated_cost_savings
        rows = {
            "Requests": f"{self.requests:,}",
            "Window used, at most": self.peak_utilization and f"{self.peak_utilization:.0%}",
            "Window used, last request": self.final_utilization and f"{self.final_utilization:.0%}",
            "Compactions": f"{self.compactions:,}",
            "Tool results hidden": f"{self.observations_masked:,}",
            "Tokens taken out": f"{self.tokens_masked:,}",
            "Summaries": f"{self.summaries:,}",
            "Summaries that failed": self.summary_failures and f"{self.summary_failures:,}",
            "Recalls": f"{self.recalls:,}",
            "Input tokens reported": self.input_tokens and f"{self.input_tokens:,}",
            "Read from the cache": hits is not None and f"{hits:.0%}",
            "Input tokens saved, estimated": f"{self.estimated_tokens_saved:,.0f}",
            "Cost saved, estimated": saved and f"{saved:,.4f}",
        }
        lines = (f"| {name} | {value} |\n" for name, value in rows.items() if value)
        return "| Context telemetry | |\n|:--|--:|\n" + "".join(lines)
