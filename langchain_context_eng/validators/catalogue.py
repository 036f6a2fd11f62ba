"""Every finding code, with its title, its scanner and its usual fix. A code is never reused."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from types import MappingProxyType
from typing import Any, NamedTuple

from ..history.entry import Entry
from ..scanning.result import Finding, Severity

_MOST_OF_A_CODE = 5
# Their messages hold only figures, ids and the names of tools. Any other is logged by its title.
_QUOTE_NOTHING = ("CE0", "CE101", "CE102", "CE302", "CE303", "CE304", "CE6")


class Rule(NamedTuple):
    """What a finding's code means, which scanner gives it, and its usual fix."""

    code: str
    title: str
    scanner: str
    fix: str


_BY_SCANNER = {
    "ProviderRejectionDetector": (
        ("CE001", "Result without a call", "drop this result, or restore the message that made the call"),
        ("CE002", "Call without a result", "add a result, even one that only says the call was cancelled"),
        ("CE003", "Late result", "move the result to directly after its call"),
        ("CE004", "Call id missing or reused", "give every call an id of its own"),
        ("CE005", "Empty turn", "drop the message, or give it content"),
        ("CE006", "Assistant speaks first", "start with a user turn"),
        ("CE007", "Late system message", "merge it into the system prompt, or send it as a user turn"),
        ("CE008", "Dangling reasoning item", "drop the reasoning item, or restore the item that followed it"),
    ),
    "TokenBudgetAuditor": (
        ("CE101", "Window nearly full", "cut down the largest part, or let ContextMiddleware compact it"),
    ),
    "HistoryBloatDetector": (
        ("CE102", "History outweighs the rest", "fold old turns into a summary once the request grows large"),
    ),
    "MiddleContentDetector": (
        ("CE103", "Instruction in the middle", "if it still applies, state it first or repeat it last"),
    ),
    "KVCacheStabilityAuditor": (
        ("CE201", "Changing value in the system prompt", "if it varies, move it to the newest user turn"),
    ),
    "CacheBreakDetector": (
        ("CE202", "Tools changed", "send the same tools in the same order on every request"),
        ("CE203", "System prompt changed", "keep it fixed, and put what varies in the newest user turn"),
        ("CE204", "Earlier message changed", "only append; when you must edit, do it rarely and all at once"),
    ),
    "ToolDescriptionLinter": (
        ("CE301", "Tool barely described", "say what the tool does, when to use it and what it returns"),
        ("CE302", "Tool result not described", 'add a sentence that starts with "Returns"'),
        ("CE303", "Too many parameters", "split the tool, or drop the parameters that are rarely set"),
        ("CE304", "Tool name repeated", "rename one of the tools, or pass it once"),
    ),
    "SystemPromptStructureAuditor": (
        ("CE401", "No identity statement", 'open with the role, as in "You are a billing assistant"'),
        ("CE402", "Constraints not at the edges", "state the main constraints first, and repeat them last"),
        ("CE403", "Mixed altitude", "give the code or the address a paragraph of its own"),
    ),
    "PoisoningDetector": (
        ("CE501", "Unverified claim", "verify it with a tool, or correct it before later steps build on it"),
    ),
    "DistractionScorer": (("CE502", "Off-topic content", "mask it, or start a new thread for each task"),),
    "ContradictionDetector": (
        ("CE503", "Tool output contradicts the system prompt", "correct the stale one, or say which wins"),
    ),
    "CompressionQualityAuditor": (
        ("CE504", "Lost in compression", "pin what must stay, keep more, or give the model recall_context"),
    ),
    "ContextLayers": (
        ("CE601", "Layer over its budget", "shorten the layer, or raise its budget"),
        ("CE602", "Documents left out", "retrieve fewer or shorter documents, or raise retrieved_share"),
    ),
    "review_context": (("CE901", "Check could not be made", "mend the cause and run the review again"),),
}

FINDING_CODES: Mapping[str, Rule] = MappingProxyType(
    {
        code: Rule(code, title, scanner, fix)
        for scanner, rules in _BY_SCANNER.items()
        for code, title, fix in rules
    }
)
"""Maps each finding's code to its `title`, its `scanner` and its usual `fix`."""


def found(
    code: str, severity: Severity, message: str, culprit: str, at: Entry | str | None = None, /, **data: Any
) -> Finding:
    """`at` is a message or a tool's name. `culprit` must not vary while the same fault stands."""
    rule = FINDING_CODES[code]
    finding = Finding(rule.scanner, severity, message, rule.fix, data, code, culprit=culprit)
    if not code.startswith(_QUOTE_NOTHING):
        finding.unquoted = rule.title.lower()
    if isinstance(at, str):
        finding.tool_name = at
    elif at is not None and at.index >= 0:
        finding.index, finding.role = at.index, at.role if at.kind == "record" else at.kind
    return finding


def bounded(findings: Iterable[Finding], most: int = _MOST_OF_A_CODE) -> list[Finding]:
    """The first few of each code. The last of them says how many more there are."""
    kept: list[Finding] = []
    counts: Counter[str] = Counter()
    last = {}
    for finding in findings:
        counts[finding.code] += 1
        if counts[finding.code] <= most:
            last[finding.code] = len(kept)
            kept.append(finding)
    for code, place in last.items():
        if (more := counts[code] - most) > 0:
            kept[place] = replace(kept[place], message=f"{kept[place].message} (and {more:,} more like it)")
    return kept
