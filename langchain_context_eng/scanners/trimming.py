"""Folding the oldest steps, so that the newest stay as they are."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from ..compaction import tuning
from ..compaction.config import ContextConfig, ContextStrategy
from ..compaction.folding import (
    allowance_for,
    first_and_newest_turns,
    fold,
    fold_boundary,
    fold_with_turns,
    step_tokens,
)
from ..compaction.keep import Keep
from ..compaction.limits import Limits
from ..compaction.shortening import exchange_tokens, least_tokens, user_turns
from ..compaction.shrinking import fit
from ..history.steps import Step
from ..history.view import View


def record_room(tokens: int) -> int:
    """What the record gets of the tokens that are free."""
    return max(tuning.RECORD_FRAME, min(tuning.RECORD, int(tokens * tuning.PRESET_RECORD_SHARE)))


class Trim:
    """A view's steps, split by the keep rule into those that may go and those that stay.

    Unless `keep_user_turns`, the turns between the first and the newest may go too.
    """

    def __init__(self, view: View, limits: Limits, *, keep_user_turns: bool) -> None:
        self.view, self._limits, self._keep_user_turns = view, limits, keep_user_turns
        self._keep, ends = Keep(view, limits), first_and_newest_turns(view)
        turns = [] if keep_user_turns else [turn for turn in user_turns(view) if turn.step not in ends]
        going = {turn.step for turn in turns}
        self.loose = [step for step in view.steps if step.number in going or self._keep.may_fold(step)]
        self.fixed = least_tokens(view, self._keep) - exchange_tokens(view, turns)
        """The tokens of what stays."""

    def first_to_keep(self, room: int, size: Callable[[Step], int] | None = None) -> int:
        """The earliest step from which on the loose steps fit in `room`."""
        size = size or partial(step_tokens, self.view)
        for step in reversed(self.loose):
            if (room := room - size(step)) < 0:
                return step.number + 1
        return 0

    def before(self, wanted: int, record: int) -> View:
        """Folds the loose steps before `wanted`, or before the next place where a cut may fall."""
        if not self.loose or wanted <= self.loose[0].number:
            return self.view
        view, allowance = self.view, allowance_for(record, self._limits, 2 * record)
        if self._keep_user_turns:
            return fold(view, fold_boundary(view, wanted), self._keep, self._limits, allowance)
        return fold_with_turns(view, wanted, self._keep, self._limits, allowance)


def start_of_last(view: View, messages: int) -> int:
    """The latest place for a cut that leaves that many messages, and all that the model has yet to see."""
    steps = view.log.steps
    for number in range(len(steps) - 1, view.folded, -1):
        messages -= len(steps[number].entries)
        if messages <= 0 and number <= view.settled and steps[number].opens:
            return number
    return view.folded


def last_resort(view: View, ceiling: int, limits: Limits) -> View:
    """Shortens the newest results and user turns, unless even that would not make the view fit."""
    config = ContextConfig(strategy=ContextStrategy.TRUNCATE_ONLY)
    shortened = fit(view, ceiling, replace(limits, ceiling=ceiling), config)
    return shortened if shortened.tokens <= ceiling else view
