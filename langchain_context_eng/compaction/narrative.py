"""The part of a digest that tells what happened: the summary, and what the assistant has said since."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..history.decisions import Fold, Summary
from ..history.log import Log
from ..history.quoting import brief
from ..history.steps import Step
from ..tokens.counter import TokenCounter
from .ledger import section

SUMMARY_TOKENS = 600
"""What the summariser is asked for."""
MOST_QUOTED = 1_200
"""Up to twice a summary's size, prose costs less to carry than to summarise."""
_SAID = "The assistant said:"
_EXCERPT = 240


def narrate(
    steps: Sequence[Step], summary: Summary | None, room: int, most: int, counter: TokenCounter
) -> str:
    """The summary, if it takes at most `most` tokens, then excerpts of the prose that it does not cover."""
    parts = []
    if summary and (tokens := counter.text(summary.text)) <= most:
        parts.append(summary.text)
        steps, room = steps[summary.steps :], max(room - tokens, room // 3)
    parts.append(section(_SAID, _excerpts(steps), room, counter))
    return "\n\n".join(filter(None, parts))


def unsummarised_prose(log: Log, fold: Fold) -> str:
    """Every word that the assistant said in the folded steps after the summary."""
    span, kept = log.steps[fold.summary.steps if fold.summary else 0 : fold.steps], set(fold.kept)
    said = [f"- {step.head.text.strip()}" for step in span if _speaks(step) and step.head.handle not in kept]
    return "\n".join((_SAID, *said)) if said else ""


def _speaks(step: Step) -> bool:
    return step.head.role == "assistant" and bool(step.head.text.strip())


def _excerpts(steps: Sequence[Step]) -> Iterator[str]:
    for step in filter(_speaks, reversed(steps)):
        yield f"- {brief(step.head.text, _EXCERPT)} ({step.head.handle})"
