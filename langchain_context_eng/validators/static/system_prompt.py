"""How the system prompt is laid out."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial

from ...history.entry import Entry
from ...history.quoting import brief
from ...scanning.request import Request
from ...scanning.result import Finding, ScanResult
from ..catalogue import found
from ..validator import RuleOfThumb, once_in_place, own_copy
from .wording import CRITICAL_PHRASES, lowered, sentence_at

_OPENING = 200
_LEAST_EDGE = 100  # a tenth of a short prompt would not hold one sentence
_LONG_PROMPT = 2_000  # tokens; a shorter one has no middle to lose a rule in
_CHECKS, _MOST_PARAGRAPHS = 3, 500
_IDENTITY = re.compile(
    r"\b(?:you are|you['’]re|your (?:role|job|task|name|purpose)|act(?:ing)? as|you (?:will )?(?:act|serve)"
    r"|i am an?|as an? [^\n.]{1,60}, you|(?:role|identity|persona) ?[:>\n])"
)
_DETAILS = ("```", "http://", "https://")


class SystemPromptStructureAuditor(RuleOfThumb):
    """Advises on the first system message: its identity statement, its edges and its altitude.

    `selective` minds the edges only of a prompt of 2,000 tokens or more that has a constraint at neither.
    """

    def scan(self, request: Request) -> ScanResult:
        for entry in request.view.log.system:
            if entry.kind == "system":
                return own_copy(_AUDITS[self.selective](entry), "issues")
        return {"passed": True, "score": 0.0, "metadata": {"issues": []}}


def _audit(entry: Entry, selective: bool) -> ScanResult:
    faults = dict(_faults(entry, selective))
    return {
        "passed": not faults,
        "score": len(faults) / _CHECKS,
        "metadata": {"issues": [*faults]},
        "findings": [*faults.values()],
    }


_AUDITS = {selective: once_in_place(partial(_audit, selective=selective)) for selective in (False, True)}


def _faults(entry: Entry, selective: bool) -> Iterator[tuple[str, Finding]]:
    """Each as the metadata words it, and as a finding."""
    text = lowered(entry.text)
    opening = text[:_OPENING]
    # The words looked for are English, so their absence from another script says nothing.
    if not _IDENTITY.search(opening) and 2 * len(opening.encode("ascii", "ignore")) > len(opening):
        message = f"the system prompt does not open by saying who the model is: {brief(entry.text, 60)!r}"
        issue = f"No identity statement in the first {_OPENING} characters"
        yield issue, found("CE401", "info", message, "opening", entry)
    if (first := _constraint_in(text)) < 0:
        return
    edge = max(len(text) // 10, _LEAST_EDGE)
    bare = {"start": first >= edge, "end": _constraint_in(text.rstrip()[-edge:]) < 0}
    missing = " and ".join(name for name, is_bare in bare.items() if is_bare)
    if (all(bare.values()) and entry.tokens >= _LONG_PROMPT) if selective else missing:
        example = sentence_at(entry.text, first)
        message = f"the system prompt has constraints, such as {example!r}, but none at its {missing}"
        issue = f"Critical constraints not edge-anchored (missing at {missing} of prompt)"
        yield issue, found("CE402", "info", message, missing, entry)
    if (mixed := _mixed_paragraph(text)) >= 0:
        example = sentence_at(entry.text, mixed)
        message = f"the directive {example!r} shares its paragraph with code or a URL"
        issue = "Mixed altitude: a paragraph holds both high-level directives and implementation details"
        yield issue, found("CE403", "info", message, example, entry)


def _constraint_in(text: str) -> int:
    return min((offset for phrase in CRITICAL_PHRASES if (offset := phrase.find(text)) >= 0), default=-1)


def _mixed_paragraph(text: str) -> int:
    """The offset of the first directive that stands beside a detail."""
    start, in_code = 0, False
    for paragraph in text.split("\n\n", _MOST_PARAGRAPHS)[:_MOST_PARAGRAPHS]:
        if any(detail in paragraph for detail in _DETAILS):
            prose = "" if in_code else paragraph.partition("```")[0]
            if (offset := _constraint_in(prose)) >= 0:
                return start + offset
            in_code ^= paragraph.count("```") % 2 == 1
            after = "" if in_code else paragraph.rpartition("```")[2]
            if (offset := _constraint_in(after)) >= 0:
                return start + len(paragraph) - len(after) + offset
        start += len(paragraph) + 2
    return -1
