"""A trial's outcome, for people and as JSON."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import asdict
from typing import Any

from ...history.quoting import brief
from ...printing import printable
from ..report_markdown import code_span
from ..trial.actions import Action
from ..trial.intervals import Estimate
from ..trial.outcome import Outcome, Tried
from ..trial.sampling import Sample
from ..trial.spending import Spend
from .terminal import counted, table

_MEASURES = {
    "same_kind": ("Same tools, or both reply", Action.is_same_kind),
    "same_detail": ("Same arguments or words too", Action.is_same),
}
_ARMS = {"whole": "Whole history", "again": "Whole history again", "view": "View"}
_STEPS_LISTED, _ACTION_SHOWN = 10, 200
_KEY = "Brackets hold 95% intervals. A different action need not be a worse one: read the steps."


def as_data(outcome: Outcome) -> dict[str, Any]:
    return {
        "steps_after_compaction": outcome.sample.compacted,
        "steps_too_long": outcome.sample.too_long,
        "steps_tried": len(outcome.tried),
        "agreement": {name: asdict(outcome.agreement(agree)) for name, (_, agree) in _MEASURES.items()},
        "look_ups": sum(each.view.look_ups for each in outcome.tried),
        "spend": {arm: asdict(spend) for arm, spend in outcome.spend.items()},
        "differing": [
            {
                "file": each.step.subject.name,
                "index": each.step.position,
                **{arm: str(getattr(each, arm).action) for arm in _ARMS},
                "look_ups": each.view.look_ups,
            }
            for each in outcome.differing
        ],
        "skipped": [
            {"file": each.step.subject.name, "index": each.step.position, "reason": each.reason}
            for each in outcome.skipped
        ],
    }


def as_text(outcome: Outcome, *, markdown: bool) -> str:
    def quote(text: str) -> str:
        return (code_span if markdown else printable)(brief(text, _ACTION_SHOWN))

    look_ups = counted(sum(each.view.look_ups for each in outcome.tried), "look-up")
    spends = [*((_ARMS[arm], each) for arm, each in outcome.spend.items())]
    spends.append(("Total", sum(outcome.spend.values(), Spend())))
    blocks = [
        f"Tried {of_the_steps(len(outcome.tried), outcome.sample)} With the view, the model made {look_ups}.",
        table(
            _agreement_rows(outcome),
            ["Agrees with the whole history", "View", "Whole history again", "Difference"],
            markdown=markdown,
        ),
        table(
            [_spend_row(*each) for each in spends],
            ["Sent", "Calls", "Input tokens", "Cached", "Output tokens", "Cost"],
            markdown=markdown,
        ),
        *_differences(outcome.differing, quote),
        "\n".join(f"- Skipped {quote(each.step.place)}: {quote(each.reason)}" for each in outcome.skipped),
        _KEY,
    ]
    return "\n\n".join(filter(None, blocks))


def of_the_steps(number: int, sample: Sample) -> str:
    too_long = f"; {sample.too_long:,} of those are too long to send whole" if sample.too_long else ""
    return f"{number:,} of the {counted(sample.compacted, 'step')} after a compaction{too_long}."


def cost_of(spend: Spend) -> str:
    if spend.unpriced_calls:
        return "unknown"
    return "under $0.01" if 0 < spend.dollars < 0.01 else f"${spend.dollars:,.2f}"


def _agreement_rows(outcome: Outcome) -> Iterator[list[str]]:
    for label, agree in _MEASURES.values():
        found = outcome.agreement(agree)
        yield [label, _percent(found.view), _percent(found.itself), _percent(found.difference, "+")]


def _percent(estimate: Estimate, sign: str = "") -> str:
    return f"{estimate.value:{sign}.0%} ({estimate.low:{sign}.0%} to {estimate.high:{sign}.0%})"


def _spend_row(label: str, spend: Spend) -> list[str]:
    figures = spend.calls, spend.input_tokens, spend.cached_tokens, spend.output_tokens
    return [label, *(f"{figure:,}" for figure in figures), cost_of(spend)]


def _differences(steps: list[Tried], quote: Callable[[str], str]) -> Iterator[str]:
    if not steps:
        return
    more = f" (the first {_STEPS_LISTED}; --format json has all)" if len(steps) > _STEPS_LISTED else ""
    yield f"The view differed at {counted(len(steps), 'step')}{more}:"
    lines = []
    for each in steps[:_STEPS_LISTED]:
        steady = each.again.action.is_same(each.whole.action)
        looked = f", after {counted(each.view.look_ups, 'look-up')}" if each.view.look_ups else ""
        lines += [
            f"- {quote(each.step.place)}",
            f"  - whole{', twice' * steady}: {quote(str(each.whole.action))}",
            *[f"  - whole again: {quote(str(each.again.action))}"] * (not steady),
            f"  - view{looked}: {quote(str(each.view.action))}",
        ]
    yield "\n".join(lines)
