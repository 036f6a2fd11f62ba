"""What a strict provider rejects."""

from __future__ import annotations

from math import inf

from ...history.late_system import kept_in_place
from ...history.log import Log
from ...history.steps import Fault
from ...history.view import View
from ...messages.content import role_of
from ...scanning.request import Request
from ...scanning.result import Finding, ScanResult
from ..catalogue import bounded, found
from ..validator import Validator

_CODES = {
    "stray_result": "CE001",
    "unanswered_call": "CE002",
    "late_result": "CE003",
    "call_id": "CE004",
    "empty_turn": "CE005",
    "assistant_first": "CE006",
    "late_system": "CE007",
    "dangling_reasoning": "CE008",
}


def finding_for(fault: Fault, log: Log, scanner_name: str) -> Finding:
    finding = found(_CODES[fault.kind], "critical", fault.description, fault.description, fault=fault.kind)
    finding.scanner_name = scanner_name
    finding.index, finding.role = fault.position, role_of(log.messages[fault.position])
    return finding


def _taken_by_the_model(view: View) -> set[int]:
    """The late system messages that the replies' author takes. Before any reply, the model is not known."""
    first_reply = next((step.head.index for step in view.log.steps if step.head.role == "assistant"), inf)
    return {position for position in kept_in_place(view, allowed=None) if position > first_reply}


class ProviderRejectionDetector(Validator):
    """Reports a history that a strict provider would reject, and why."""

    def scan(self, request: Request) -> ScanResult:
        log = request.view.log
        # An engine has repaired and reported what its last request held.
        reported = len(request.previous.view.log.messages) if request.previous else 0
        taken = _taken_by_the_model(request.view)
        faults = [fault for fault in log.faults_after(reported) if fault.position not in taken]
        findings = [finding_for(fault, log, self.get_name()) for fault in faults]
        # A server that reuses ids does so throughout, and one change mends them all.
        reused = bounded((finding for finding in findings if finding.code == "CE004"), 1)
        others = bounded(finding for finding in findings if finding.code != "CE004")
        return {
            "passed": not faults,
            "score": float(bool(faults)),
            "metadata": {"faults": [fault._asdict() for fault in faults]},
            "findings": sorted(reused + others, key=lambda finding: finding.index or 0),
        }
