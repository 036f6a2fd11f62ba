"""Events for what the engine does by itself."""

from __future__ import annotations

from ..compaction.summary.writer import Outcome
from ..history.log import Log
from ..history.view import View
from ..scanning.events import ContextCheckEvent, ContextCheckViolation
from ..scanning.reporting import Report
from ..scanning.verdicts import compaction_report
from ..tokens.tools import ToolSet
from ..validators.static.faults import finding_for

_REPAIR = "Repair"


def repair_report(log: Log, reported: int, valid: set[int], *, sent: bool) -> Report | None:
    """For the faults after the first `reported` messages, but for those at positions that are `valid` here.

    `sent` is whether the model gets the repairs.
    """
    faults = [fault for fault in log.faults_after(reported) if fault.position not in valid]
    findings = [finding_for(fault, log, _REPAIR) for fault in faults]
    if not findings:
        return None
    for finding in findings if sent else ():
        finding.severity = "warning"  # the request is valid now
    message = f"{'Repaired in the request' if sent else 'Found in the history'}: {findings[0].message}"
    listed = [finding.to_dict() for finding in findings]
    return Report(
        ContextCheckEvent("warning", _REPAIR, score=1, passed=False, metadata={"repairs": len(findings)}),
        ContextCheckViolation(
            _REPAIR, "pre", "active" if sent else "passive", "static", 1, message, findings=listed
        ),
        findings,
    )


def compaction_of(before: View, after: View, tools: ToolSet, reason: str, seconds: float) -> Report:
    metadata = {
        "reason": reason,
        "cut": len(after.decisions.cuts),
        "folded_steps": after.folded,
        "hidden": [entry.handle for entry in before.hidden_in(after)],
    }
    sizes = before.tokens + tools.tokens, after.tokens + tools.tokens
    return compaction_report("Compaction", *sizes, 1000 * seconds, metadata)


def summary_report(outcome: Outcome, view: View, milliseconds: float) -> Report:
    return Report(
        ContextCheckEvent(
            "warning" if outcome.error else "check_result",
            "Summary",
            "semantic",
            passed=not outcome.error,
            latency_ms=milliseconds,
            error=outcome.error,
            metadata={"input_tokens": outcome.input_tokens, "output_tokens": outcome.output_tokens},
        ),
        checked=view,
    )
