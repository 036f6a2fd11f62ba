"""Whether a compressed history still holds what the work needs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache
from statistics import fmean
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, Field, create_model

from ... import options
from ...effects import Routine
from ...history.entry import Entry
from ...history.quoting import brief
from ...history.reader import Owner, reading_log
from ...messages.inputs import as_messages
from ...models import ModelLike
from ...scanning.request import Request
from ...scanning.result import ScanResult
from ...scanning.scanner import OnError
from ..catalogue import found
from .base import DEFAULT_JUDGE, SemanticValidator
from .judge import JudgeFailed, Question, at_most
from .passages import entries_in, in_parts, quoted_from, transcript
from .support import supported

_DIMENSIONS = {
    "recall": "specific facts, figures and errors from earlier",
    "artifact": "the files, URLs and code that were used",
    "continuation": "the task, how far it has got and what comes next",
    "decision": "what was decided, and why",
}
_BEST, _PASSING = 5, 3
_PARTS_PROBED = 4
_RATE = "The transcript is what is left of a longer one. Rate from 1 (lost) to 5 (clear) how well it shows:"
_PROBE = (
    "Write one or two questions for each dimension below that someone who takes over this work must be able "
    "to answer. Copy each answer exactly from the transcript."
)


class Rating(BaseModel):
    rationale: str = at_most("One sentence.", maxLength=160)
    score: int = Field(ge=1, le=_BEST)


class _Audit(NamedTuple):
    ratings: dict[str, Rating]
    metadata: dict[str, Any]


@cache
def _ratings(dimensions: tuple[str, ...]) -> type[BaseModel]:
    fields: dict[str, Any] = dict.fromkeys(dimensions, (Rating, ...))
    return create_model("CompressionQuality", __doc__="A rating for each dimension.", **fields)


@cache
def _probes(dimensions: tuple[str, ...]) -> Any:
    named: Any = Literal[dimensions]
    probe: Any = create_model(
        "Probe",
        dimension=(named, ...),
        question=(str, at_most("A short question.", maxLength=120)),
        answer=(str, at_most("The transcript's exact words.", maxLength=120)),
    )
    listed = at_most("The questions.", minItems=1, maxItems=2 * len(dimensions))
    return create_model("Probes", __doc__="Questions about the transcript.", probes=(list[probe], listed))


class CompressionQualityAuditor(SemanticValidator):
    """Rates each dimension from 1 to 5, and fails if one is under 3. The score is the average over 5."""

    def __init__(
        self,
        model: ModelLike = DEFAULT_JUDGE,
        probes: Iterable[str] | None = None,
        on_error: OnError = None,
        *,
        original: Any = None,
        every_n_steps: int = 1,
        judge_limit: int | None = None,
        timeout: float = 60.0,
    ) -> None:
        """`original` is the history before compression. An engine that has compacted supplies its own."""
        super().__init__(
            model, on_error, every_n_steps=every_n_steps, judge_limit=judge_limit, timeout=timeout
        )
        given = options.strings("probes", _DIMENSIONS if probes is None else probes, least=1)
        self.probes = [options.one_of("probes", name, _DIMENSIONS) for name in dict.fromkeys(given)]
        self.original = None if original is None else as_messages(original)
        if self.original == []:
            raise ValueError("original must hold at least one message")
        self._asked = "".join(f"\n{name}: {_DIMENSIONS[name]}" for name in self.probes)

    def _examine(self, request: Request) -> Routine[ScanResult]:
        view = request.view
        if self.original is not None:
            log = yield from reading_log(self.original, view.log.counter, Owner((self.name, "original")))
            ratings, metadata = yield from self._probe([*log.system, *log.entries], request)
        elif view.folded or view.decisions.cuts:
            ratings, metadata = yield from self._probe(view.log.entries, request)
        else:
            ratings, metadata = yield from self._rate(request)
        findings = [
            found(
                "CE504", "warning", f"{name} scores {each.score} of 5: {brief(each.rationale, 200)!r}", name
            )
            for name, each in ratings.items()
            if each.score < _PASSING
        ]
        metadata["dimension_scores"] = {name: each.score for name, each in ratings.items()}
        metadata["rationale"] = {name: each.rationale for name, each in ratings.items()}
        score = fmean([each.score for each in ratings.values()] or [_BEST]) / _BEST
        return {"passed": not findings, "score": score, "metadata": metadata, "findings": findings}

    def _rate(self, request: Request) -> Routine[_Audit]:
        """What one part shows, the whole shows, so each dimension takes its best rating."""
        shape, parts = _ratings(tuple(self.probes)), in_parts(request.view.entries, self._judge.room)
        questions = [Question(shape, _RATE + self._asked, transcript(part)) for part in parts]
        best: dict[str, Rating] = {}
        for answer in (yield from self._judge.ask(questions, request.config)):
            for name, rating in answer:
                if name not in best or rating.score > best[name].score:
                    best[name] = rating
        return _Audit(best, {})

    def _probe(self, original: Sequence[Entry], request: Request) -> Routine[_Audit]:
        parts, kept = in_parts(original, self._judge.room), request.view.entries
        if len(parts) > _PARTS_PROBED:
            parts = [parts[n * (len(parts) - 1) // (_PARTS_PROBED - 1)] for n in range(_PARTS_PROBED)]
        shape = _probes(tuple(self.probes))
        questions = [Question(shape, _PROBE + self._asked, transcript(part)) for part in parts]
        answers = yield from self._judge.ask(questions, request.config)
        probes = {
            f"{probe.answer} ({probe.question})": probe.model_dump()
            for part, answer in zip(parts, answers, strict=True)
            for probe in answer.probes
            if quoted_from(probe.answer, entries_in(part))
        }
        if not probes:
            raise JudgeFailed("the judge gave no probe whose answer is in the original")
        reworded = [key for key, probe in probes.items() if not quoted_from(probe["answer"], kept)]
        lost = set(reworded) - (yield from supported(self._judge, reworded, kept, request.config))
        listed = [{**probe, "answered": key not in lost} for key, probe in probes.items()]
        by_name = {name: [probe for probe in listed if probe["dimension"] == name] for name in self.probes}
        ratings = {name: _graded(asked) for name, asked in by_name.items() if asked}
        return _Audit(ratings, {"probes": listed, "unprobed": [n for n in self.probes if n not in ratings]})


def _graded(probes: list[dict[str, Any]]) -> Rating:
    lost = [probe["question"] for probe in probes if not probe["answered"]]
    answered = len(probes) - len(lost)
    rationale = f"Answers {answered} of {len(probes)} probes." + (f" Not: {lost[0]}" if lost else "")
    return Rating(rationale=rationale, score=1 + (_BEST - 1) * answered // len(probes))
