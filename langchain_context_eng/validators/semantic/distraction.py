"""How much of the history has nothing to do with the task in hand."""

from __future__ import annotations

from functools import cache
from statistics import fmean
from typing import Any

from pydantic import BaseModel, Field, create_model

from ...effects import Routine
from ...history.quoting import brief, fenced
from ...scanning.request import Request
from ...scanning.result import ScanResult, Severity
from ..catalogue import bounded, found
from .base import SemanticValidator
from .judge import Question
from .passages import opening_of, packed, transcript

_OPENING = 300  # tokens of a message, which is enough to tell its topic
_AT_ONCE, _USER_TURNS = 20, 3
_FAILING, _OFF_TOPIC = 0.5, 0.7
_INSTRUCTIONS = (
    "The summary holds the user's first and latest turns, which show the current task. Rate each message "
    "of the transcript from 0 (needed for that task, or a standing instruction) to 10 (unrelated to it)."
)


@cache
def _ratings(count: int) -> type[BaseModel]:
    """A field for each message, so that a judge can neither skip one nor lose count."""
    fields: dict[str, Any] = {f"message_{n}": (int, Field(ge=0, le=10)) for n in range(1, count + 1)}
    return create_model("Distraction", __doc__="How far each message strays from the task.", **fields)


class DistractionScorer(SemanticValidator):
    """Scores each message from 0 (relevant) to 1 (off-topic), and fails if the average reaches 0.5."""

    def _examine(self, request: Request) -> Routine[ScanResult]:
        room = self._judge.room
        entries = [entry for entry in request.view.entries if entry.kind != "record"]
        turns = [entry for entry in entries if entry.kind == "user"] or entries
        shown = dict.fromkeys((*turns[:1], *turns[-_USER_TURNS:]))
        task = "\n\n".join(opening_of(turn, min(_OPENING, room // 12)).text for turn in shown)
        parts = packed((opening_of(e, min(_OPENING, room // 2)) for e in entries), room * 2 // 3, _AT_ONCE)
        questions = [
            Question(_ratings(len(part)), _INSTRUCTIONS, f"{fenced('summary', task)}\n{transcript(part)}")
            for part in parts
        ]
        answers = yield from self._judge.ask(questions, request.config)
        scores = [rating / 10 for answer in answers for rating in answer.model_dump().values()]
        average = fmean(scores or [0])
        severity: Severity = "info" if average < _FAILING else "warning"
        least = _OFF_TOPIC if average < _FAILING else _FAILING
        worst = sorted(zip(scores, entries, strict=True), key=lambda pair: -pair[0])
        findings = bounded(
            found("CE502", severity, f"off-topic ({score:.1f}): {start!r}", start, entry, score=score)
            for score, entry in worst
            if score >= least
            for start in [brief(entry.full_text, 80)]
        )
        metadata = {"per_message_scores": scores}
        return {"passed": average < _FAILING, "score": average, "metadata": metadata, "findings": findings}
