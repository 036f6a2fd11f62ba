"""Which steps are tried."""

from __future__ import annotations

import hashlib
import heapq
from collections.abc import Sequence
from dataclasses import dataclass

from ...messages.content import as_bytes, text_of
from .subject import Subject


@dataclass(frozen=True)
class Step:
    subject: Subject
    position: int
    """Of the recorded reply, which the model is asked to make again."""

    @property
    def place(self) -> str:
        return f"{self.subject.name}: messages[{self.position}]"


@dataclass(frozen=True)
class Sample:
    steps: list[Step]
    compacted: int
    """All the steps that follow a compaction."""
    too_long: int
    """Of those, the ones whose whole history the model cannot be sent."""


def sample(subjects: Sequence[Subject], size: int) -> Sample:
    """At random, yet the same each time. A larger sample holds the smaller, whose replies are paid for."""
    candidates: list[Step] = []
    compacted = 0
    for subject in subjects:
        positions = subject.compacted_steps()
        compacted += len(positions)
        candidates += (Step(subject, position) for position in subject.that_fit_whole(positions))
    chosen = set(heapq.nsmallest(size, candidates, key=_lot))
    # In their own order, so that each request extends one that the provider has cached.
    return Sample([step for step in candidates if step in chosen], compacted, compacted - len(candidates))


def _lot(step: Step) -> bytes:
    latest = text_of(step.subject.messages[step.position - 1])
    return hashlib.sha256(as_bytes(f"{step.position} {latest}")).digest()
