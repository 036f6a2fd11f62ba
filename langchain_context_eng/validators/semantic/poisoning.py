"""Things that the assistant stated as fact, and that nothing else in the history bears out."""

from __future__ import annotations

from pydantic import BaseModel

from ...effects import Routine
from ...history.entry import Entry
from ...history.quoting import brief
from ...scanning.request import Request
from ...scanning.result import Finding, ScanResult
from ..catalogue import bounded, found
from .base import SemanticValidator
from .judge import Question, at_most
from .passages import entries_in, in_parts, quoted_from, transcript
from .support import supported

_INSTRUCTIONS = (
    "Find facts that the assistant states and that no tool, user or system message bears out, above all "
    "those that it repeats or builds on. Plans, questions, opinions and common knowledge do not count. "
    "Copy each claim exactly from an assistant message."
)


class Claim(BaseModel):
    quote: str = at_most("The assistant's exact words.", maxLength=200)


class UnverifiedClaims(BaseModel):
    """The assistant's claims that nothing bears out."""

    claims: list[Claim] = at_most("Empty if there are none.", maxItems=5)


class PoisoningDetector(SemanticValidator):
    """Fails on any unverified claim. Scores the share of the assistant's messages that hold one."""

    def _examine(self, request: Request) -> Routine[ScanResult]:
        entries = request.view.entries
        replies = [entry for entry in entries if entry.kind == "assistant"]
        parts = in_parts(entries, self._judge.room)
        spoken = [part for part in parts if any(entry.text for entry in entries_in(part, "assistant"))]
        questions = [Question(UnverifiedClaims, _INSTRUCTIONS, transcript(part)) for part in spoken]
        answers = yield from self._judge.ask(questions, request.config)
        quotes = dict.fromkeys(claim.quote for answer in answers for claim in answer.claims)
        makers = {quote: [reply for reply in replies if quoted_from(quote, [reply])] for quote in quotes}
        claims = {quote: made_by for quote, made_by in makers.items() if made_by}
        discarded = len(makers) - len(claims)
        if claims and (len(parts) > 1 or request.view.decisions.cuts or request.view.folded):
            # The evidence may lie in another part, or in a result that has since been masked.
            log = request.view.log
            evidence = [entry for entry in (*log.system, *log.entries) if entry.kind != "assistant"]
            cleared = yield from supported(self._judge, [*claims], evidence, request.config)
            claims = {quote: made_by for quote, made_by in claims.items() if quote not in cleared}
        poisoned = {reply for made_by in claims.values() for reply in made_by}
        result: ScanResult = {
            "passed": not claims,
            "score": len(poisoned) / max(1, len(replies)),
            "metadata": {"unverified_claims": len(claims), "examples": [*claims]},
            "findings": bounded(_finding(*claim) for claim in claims.items()),
        }
        return self._on_evidence(result, discarded)


def _finding(quote: str, made_by: list[Entry]) -> Finding:
    repeats = f", which it states in {len(made_by)} messages" if len(made_by) > 1 else ""
    message = f"nothing bears out the assistant's claim {brief(quote, 200)!r}{repeats}"
    return found("CE501", "warning", message, quote, made_by[0], occurrences=len(made_by))
