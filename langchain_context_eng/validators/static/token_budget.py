"""How full the window is."""

from __future__ import annotations

from ... import options
from ...scanning.request import Request
from ...scanning.result import Finding, ScanResult, Severity
from ...scanning.scanner import OnError, Scanner
from ...tokens.counter import CounterLike

_SEVERITIES: dict[str, Severity] = {"warn": "info", "compact": "warning", "critical": "critical"}


class TokenBudgetAuditor(Scanner):
    """Scores the share of the window in use, and fails from `compact_pct` on."""

    outcome = "passive"

    def __init__(
        self,
        model_limit: int | None = None,
        warn_pct: float = 0.7,
        compact_pct: float = 0.8,
        critical_pct: float = 0.9,
        on_error: OnError = "ignore",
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
        levels = (("critical", self.critical_pct), ("compact", self.compact_pct), ("warn", self.warn_pct))
        level = next((name for name, start in levels if used >= start), "ok")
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
            fix = f"cut down {largest}, or let ContextMiddleware or ContextPipeline compact the request"
            findings.append(
                Finding(self.get_name(), _SEVERITIES[level], message, fix, code="CE101", culprit=level)
            )
        metadata = {**vars(budget), "severity": level}
        return {"passed": used < self.compact_pct, "score": used, "metadata": metadata, "findings": findings}
