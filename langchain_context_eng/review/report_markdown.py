"""A report as Markdown, in which nothing from the conversation can act as markup."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from ..printing import printable
from ..scanning.result import Finding
from ..tokens.breakdown import BudgetBreakdown
from ..validators.catalogue import FINDING_CODES

SEVERITIES = ("critical", "warning", "info")


def as_markdown(findings: Sequence[Finding], budget: BudgetBreakdown | None) -> str:
    groups = {name: [each for each in findings if each.severity == name] for name in SEVERITIES}
    counts = ", ".join(f"{len(group)} {name}" for name, group in groups.items() if group)
    blocks = ["# Context review", f"Findings: {counts}." if findings else "No findings."]
    if budget:
        blocks += ["## Token budget", "\n".join(_budget_rows(budget))]
    for name, group in groups.items():
        if group:
            blocks += [f"## {name.capitalize()}", "\n".join(map(_item, group))]
    return "\n\n".join(blocks) + "\n"


def _budget_rows(budget: BudgetBreakdown) -> Iterator[str]:
    yield f"| Part | Tokens | Share of {budget.model_limit:,} |\n|---|--:|--:|"
    for part, tokens in (
        ("System prompt", budget.system_tokens),
        ("Tool definitions", budget.tool_def_tokens),
        ("History", budget.history_tokens),
        ("Tool output", budget.tool_output_tokens),
        ("**Total**", budget.total_tokens),
        ("Available", budget.available_tokens),
    ):
        yield f"| {part} | {tokens:,} | {tokens / budget.model_limit:.1%} |"


def _item(finding: Finding) -> str:
    rule = FINDING_CODES.get(finding.code)
    title = f"**{rule.code} {rule.title}**" if rule else code_span(finding.code or "Finding")
    lines = [f"- {title} at {code_span(finding.place)}, from {code_span(finding.scanner_name)}"]
    lines.append(f"  - {code_span(finding.message)}")
    if fix := finding.suggestion:
        lines.append(f"  - Fix: {fix if rule and fix == rule.fix else code_span(fix)}")
    return "\n".join(lines)


def code_span(text: str) -> str:
    """A code span: the one place where no renderer looks for links, HTML, mentions or formulas."""
    line = printable(text)
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    return f"{fence} {line} {fence}" if len(fence) > 1 or not line else f"`{line}`"
