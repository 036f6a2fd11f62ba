"""What a replay reports."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass
class ReplayScore:
    """The figures of one conversation under one policy, or the sum of several.

    It also has `bill_per_request`, `look_ups_pct`, `user_turns_lost_pct` and `step_ms(percentile)`.
    """

    name: str
    requests: int = 0
    bill: float = 0.0
    """The cost of all requests, summaries and look-ups, in ordinary input tokens."""
    tokens_sent: int = 0
    summaries: int = 0
    look_ups: int = 0
    """Steps whose recorded calls quote something that the request no longer showed."""
    user_turns_due: int = 0
    """User turns of up to 500 tokens that had been said, counted anew at each request."""
    user_turns_lost: int = 0
    """Those of `user_turns_due` that the request did not show verbatim."""
    faults: Counter[str] = field(default_factory=Counter)
    errors: list[str] = field(default_factory=list)
    """What stopped a conversation before its end."""
    step_seconds: list[float] = field(default_factory=list, repr=False)
    """Time inside the policy's own hooks, for each step."""

    @property
    def bill_per_request(self) -> float:
        return self.bill / max(self.requests, 1)

    @property
    def look_ups_pct(self) -> float:
        return 100 * self.look_ups / max(self.requests, 1)

    @property
    def user_turns_lost_pct(self) -> float:
        return 100 * self.user_turns_lost / max(self.user_turns_due, 1)

    def step_ms(self, percentile: float = 50) -> float:
        if not 0 <= percentile <= 100:
            raise ValueError(f"percentile must be from 0 to 100, not {percentile!r}")
        ordered = sorted(self.step_seconds) or [0.0]
        return 1000 * ordered[min(int(len(ordered) * percentile / 100), len(ordered) - 1)]

    def to_dict(self) -> dict[str, Any]:
        """The rounded figures, ready for JSON or a table."""
        return {
            "name": self.name,
            "requests": self.requests,
            "bill_per_request": round(self.bill_per_request),
            "tokens_per_request": round(self.tokens_sent / max(self.requests, 1)),
            "look_ups_pct": round(self.look_ups_pct, 1),
            "user_turns_lost_pct": round(self.user_turns_lost_pct, 1),
            "summaries": self.summaries,
            "p50_ms": round(self.step_ms(50), 2),
            "p99_ms": round(self.step_ms(99), 2),
            "faults": dict(self.faults),
            "errors": list(self.errors),
        }


@dataclass(frozen=True)
class ReplayResult:
    """How one policy did. `total` sums its `runs`."""

    policy: str
    model_limit: int
    runs: Sequence[ReplayScore]
    """One score for each conversation, in the order given."""

    @property
    def total(self) -> ReplayScore:
        total = ReplayScore("total")
        for run in self.runs:
            for figure, value in vars(run).items():
                if figure != "name":
                    setattr(total, figure, getattr(total, figure) + value)
        return total

    def to_dict(self) -> dict[str, Any]:
        return {
            "policy": self.policy,
            "model_limit": self.model_limit,
            "total": self.total.to_dict(),
            "runs": [run.to_dict() for run in self.runs],
        }
