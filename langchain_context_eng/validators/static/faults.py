"""The code and the fix for each thing that a strict provider rejects."""

from __future__ import annotations

from ...history.log import Log
from ...history.steps import Fault
from ...messages.content import role_of
from ...scanning.result import Finding

RULES = {
    "stray_result": ("CE001", "drop this result, or restore the message that made the call"),
    "unanswered_call": (
        "CE002",
        "add a result for the call, even if it only says that the call was cancelled",
    ),
    "late_result": ("CE003", "move the result to directly after its call"),
    "call_id": ("CE004", "give every call an id of its own"),
    "empty_turn": ("CE005", "drop the message, or give it content"),
    "assistant_first": ("CE006", "start with a user turn"),
    "late_system": ("CE007", "merge it into the system prompt, or send it as a user turn"),
    "dangling_reasoning": ("CE008", "drop the reasoning item, or restore the item that followed it"),
}


def finding_for(fault: Fault, log: Log, scanner_name: str) -> Finding:
    code, fix = RULES[fault.kind]
    role, text = role_of(log.messages[fault.position]), fault.description
    return Finding(
        scanner_name, "critical", text, fix, {"fault": fault.kind}, code, fault.position, role, None, text
    )
