"""Facts on which the system prompt and a tool disagree."""

from __future__ import annotations

from itertools import product

from pydantic import BaseModel, Field

from ...effects import Routine
from ...history.entry import Entry
from ...history.quoting import brief
from ...scanning.request import Request
from ...scanning.result import Finding, ScanResult, Severity
from ..catalogue import bounded, found
from .base import SemanticValidator
from .judge import Question, at_most
from .passages import entries_in, in_parts, plain, quoted_from, transcript

_FAILING, _CRITICAL = 0.5, 0.9
_INSTRUCTIONS = (
    "Find facts on which a system message and a tool message cannot both be right. Copy both statements "
    "exactly, and rate the harm from 0 (none) to 10 (the assistant will act wrongly)."
)


class Contradiction(BaseModel):
    system_claim: str = at_most("The system message's exact words.", maxLength=200)
    tool_claim: str = at_most("The tool message's exact words.", maxLength=200)
    severity: int = Field(ge=0, le=10)


class Contradictions(BaseModel):
    """Where tool output contradicts the system prompt."""

    contradictions: list[Contradiction] = at_most("Empty if there are none.", maxItems=4)


class ContradictionDetector(SemanticValidator):
    """Scores the gravest contradiction from 0 to 1, and fails from 0.5 on."""

    def _examine(self, request: Request) -> Routine[ScanResult]:
        room, entries = self._judge.room, request.view.entries
        rules = in_parts((entry for entry in entries if entry.kind == "system"), room // 2)
        room -= max((sum(passage.tokens for passage in part) for part in rules), default=0)
        outputs = in_parts((entry for entry in entries if entry.kind == "tool"), room)
        parts = [[*system, *tool] for tool, system in product(outputs, rules)]
        questions = [Question(Contradictions, _INSTRUCTIONS, transcript(part)) for part in parts]
        answers = yield from self._judge.ask(questions, request.config)
        quoted: dict[tuple[str, str], Finding] = {}
        discarded = 0
        for part, answer in zip(parts, answers, strict=True):
            for each in answer.contradictions:
                said, shown = plain(each.system_claim), plain(each.tool_claim)
                result = quoted_from(shown, entries_in(part, "tool"))
                if result and said != shown and quoted_from(said, entries_in(part, "system")):
                    quoted.setdefault((said, shown), _finding(each, result))
                else:
                    discarded += 1
        findings = sorted(quoted.values(), key=lambda finding: -finding.metadata["severity"])
        gravest = findings[0].metadata["severity"] if findings else 0.0
        verdict: ScanResult = {
            "passed": gravest < _FAILING,
            "score": gravest,
            "metadata": {"contradiction_pairs": [finding.metadata for finding in findings]},
            "findings": bounded(findings),
        }
        return self._on_evidence(verdict, discarded)


def _finding(pair: Contradiction, result: Entry) -> Finding:
    harm = pair.severity / 10
    severity: Severity = "critical" if harm >= _CRITICAL else "warning" if harm >= _FAILING else "info"
    said, shown = brief(pair.system_claim, 200), brief(pair.tool_claim, 200)
    message = f"the system prompt says {said!r}, and this result says {shown!r}"
    return found("CE503", severity, message, shown, result, **{**pair.model_dump(), "severity": harm})
