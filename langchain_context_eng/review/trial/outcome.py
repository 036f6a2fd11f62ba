"""Trying the sampled steps, and what comes of it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from .actions import Action
from .asking import ARMS, Arm, Asker, Attempt, Unasked
from .intervals import Estimate, difference, share
from .sampling import Sample, Step
from .spending import Spend

_FAILURES_AT_THE_START = 3  # so many, with nothing else, point to the set-up and not to the steps


@dataclass(frozen=True)
class Tried:
    step: Step
    whole: Attempt
    again: Attempt
    view: Attempt


@dataclass(frozen=True)
class Skipped:
    """The whole history gave no action to compare with. A view that gives none is a difference."""

    step: Step
    reason: str


@dataclass(frozen=True)
class Agreement:
    view: Estimate
    """Of the view with the whole history."""
    itself: Estimate
    """Of the whole history with itself."""
    difference: Estimate


@dataclass
class Outcome:
    sample: Sample
    tried: list[Tried] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    spend: dict[Arm, Spend] = field(default_factory=lambda: dict.fromkeys(ARMS, Spend()))

    @property
    def differing(self) -> list[Tried]:
        """First those at which the whole history agreed with itself, which chance explains least."""
        steps = [each for each in self.tried if not each.view.action.is_same(each.whole.action)]
        return sorted(steps, key=lambda each: not each.again.action.is_same(each.whole.action))

    def agreement(self, agree: Callable[[Action, Action], bool]) -> Agreement:
        view = [agree(each.whole.action, each.view.action) for each in self.tried]
        itself = [agree(each.whole.action, each.again.action) for each in self.tried]
        return Agreement(share(view), share(itself), difference(view, itself))


def still_to_spend(sample: Sample, asker: Asker) -> Spend:
    """An estimate of the calls that are sure to be made, beyond those in the journal."""
    due = Spend()
    for step in sample.steps:
        for arm in ARMS:
            try:
                if asker.attempt(step, arm, spend=False).action.failure:
                    break
            except Unasked as unasked:
                due += unasked.estimate
    return due


def try_steps(sample: Sample, asker: Asker, on_step: Callable[[], object]) -> Outcome:
    outcome = Outcome(sample)
    for step in sample.steps:
        attempts = []
        for arm in ARMS:
            attempt = asker.attempt(step, arm)
            attempts.append(attempt)
            outcome.spend[arm] += attempt.spend
            if attempt.action.failure and arm != "view":
                outcome.skipped.append(Skipped(step, attempt.action.failure))
                break
        else:
            outcome.tried.append(Tried(step, *attempts))
        on_step()
        if not outcome.tried and len(outcome.skipped) == min(_FAILURES_AT_THE_START, len(sample.steps)):
            raise ValueError(
                f"the whole history got no action, at {step.place}: {outcome.skipped[-1].reason}"
            )
    return outcome
