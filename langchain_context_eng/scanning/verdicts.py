"""From what a scanner returned to the events that tell of it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ..history.view import View
from ..messages.inputs import as_messages
from .events import ContextCheckEvent, ContextCheckViolation, Tier
from .reporting import Report
from .request import Request
from .result import Finding, ScanResult

if TYPE_CHECKING:
    from .scanner import Scanner

_FINDINGS_IN_A_VIOLATION = 20


def completed(result: Any) -> ScanResult:
    """The result with every key."""
    if not (type(result) is dict or isinstance(result, Mapping)) or "passed" not in result:
        raise TypeError(f'a scanner must return a ScanResult with "passed", not {result!r:.80}')
    rewritten = result.get("rewritten_messages")
    return {
        "passed": bool(result["passed"]),
        "score": float(result.get("score") or 0),
        "metadata": result.get("metadata") or {},
        "rewritten_messages": None if rewritten is None else as_messages(rewritten),
        "findings": result.get("findings") or (),
        "error": result.get("error"),
    }


def compaction_report(
    name: str,
    before: int,
    after: int,
    milliseconds: float,
    metadata: dict[str, Any],
    error: str | None = None,
    tier: Tier = "static",
) -> Report:
    score = max(0, 1 - after / max(before, 1))
    event = ContextCheckEvent(
        "compaction", name, tier, score, not error, before, after, milliseconds, "pre", error, metadata
    )
    message = f"Rewrote the request from {before:,} to {after:,} tokens."
    return Report(event, ContextCheckViolation(name, "pre", "active", tier, score, message, before, after))


def report_of(
    scanner: Scanner,
    result: ScanResult,
    request: Request,
    view: View | None,
    blocks: bool,
    milliseconds: float,
) -> Report:
    name, before = scanner.name or "", request.tokens
    passed, score, findings, error = result["passed"], result["score"], result["findings"], result["error"]
    rewritten = result["rewritten_messages"]
    # Notes added at the end leave what was there alone.
    changed = view and replace(view.decisions, notes=request.view.decisions.notes) != request.view.decisions
    if changed or (rewritten is not None and not view and scanner.timing == "pre"):
        after = view.tokens if view else _tokens(rewritten or [], request.view)
        report = compaction_report(
            name, before, after + request.tools.tokens, milliseconds, result["metadata"], error, scanner.tier
        )
        return report._replace(checked=request.view)
    tier, timing = scanner.tier, scanner.timing
    event = ContextCheckEvent(
        "check_result",
        name,
        tier,
        score,
        passed,
        before,
        None,
        milliseconds,
        timing,
        error,
        result["metadata"],
    )
    if passed and not findings:
        return Report(event)
    severities = {finding.severity for finding in findings}
    if blocks or "critical" in severities:
        event.event_type = "critical"
    elif error or "warning" in severities or not findings:
        event.event_type = "warning"
    if (passed or error) and not blocks:
        return Report(event, None, findings, request.view)
    findings = findings or [Finding(name, "warning", scanner.message if blocks else f"{name} fired.")]
    violation = ContextCheckViolation(
        name,
        timing,
        "active" if blocks else "passive",
        tier,
        score,
        scanner.message if blocks else findings[0].message,
        before,
        None,
        [finding.to_dict() for finding in findings[:_FINDINGS_IN_A_VIOLATION]],
    )
    return Report(event, violation, findings)


def _tokens(messages: list[Any], view: View) -> int:
    counted = {id(message): entry.tokens for message, entry in zip(view.messages, view.entries, strict=True)}
    return sum(counted.get(id(message)) or view.log.counter.message(message) for message in messages)
