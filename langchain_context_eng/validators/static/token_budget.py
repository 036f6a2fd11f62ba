"""How full the window is."""

from __future__ import annotations

from ... import options
from ...scanning.request import Request
from ...scanning.result import ScanResult, Severity
from ...scanning.scanner import OnError
from ...tokens.counter import CounterLike
from ..catalogue import found
from ..validator import Validator

_SEVERITIES: dict[str, Severity] = {"warn": "info", "compact": "warning", "critical": "critical"}


class TokenBudgetAuditor(Validator):
    """Scores the share of the window in use, and fails from `compact_pct` on."""

    def __init__(
        self,
        model_limit: int | None = None,
        warn_pct: float = 0.7,
        compact_pct: float = 0.8,
        critical_pct: float = 0.9,
        on_error: OnError = None,
        *,
        counter: CounterLike | None = None,
    ) -> None:
        super().__init__(on_error, model_limit=model_limit, counter=counter)
        self.warn_pct = options.fraction("warn_pct", warn_pct)
        self.compact_pct = options.fraction("compact_pct", compact_pct)
        self.critical_pct = options.fraction("critical_pct", critical_pct)

    def scan(self, request: Request) -> ScanResult:
        budget = request.breakdown(self.model_limit)
        used = budget.utilization
        level = self._level(used)
        findings = []
        if level != "ok":
            parts = {
                "the system prompt": budget.system_tokens,
                "history": budget.history_tokens,
                "tool definitions": budget.tool_def_tokens,
                "tool output": budget.tool_output_tokens,
            }
            largest = max(parts, key=parts.__getitem__)
            message = (
                f"the request fills {used:.0%} of the window ({budget.total_tokens:,} of "
                f"{budget.model_limit:,} tokens), most of all with {largest} ({parts[largest]:,})"
            )
            findings.append(found("CE101", _SEVERITIES[level], message, level))
        metadata = {**vars(budget), "severity": level}
        return {"passed": used < self.compact_pct, "score": used, "metadata": metadata, "findings": findings}

    def _level(self, used: float) -> str:
        if used >= self.critical_pct:
            return "critical"
        if used >= self.compact_pct:
            return "compact"
        return "warn" if used >= self.warn_pct else "ok"
