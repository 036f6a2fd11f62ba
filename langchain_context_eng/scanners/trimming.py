"""Folding the oldest steps, so that the newest stay as they are."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import takewhile

from ..compaction.config import ContextConfig, ContextStrategy
from ..compaction.folding import DIGEST_FRAME, first_and_newest_turns, fold_before, is_pinned, step_tokens
from ..compaction.progressive import fit
from ..history.steps import Step
from ..history.view import View

_DIGEST_SHARE, _LARGEST_DIGEST = 0.25, 4_000


def digest_room(tokens: int) -> int:
    """What the digest gets of the tokens that are free."""
    return max(DIGEST_FRAME, min(_LARGEST_DIGEST, int(tokens * _DIGEST_SHARE)))


class Trim:
    """A view's steps, split into those that may go and those that stay.

    System messages, pins, unseen results and the first and newest user turns stay whatever happens.
    """

    def __init__(self, view: View, *, keep_user_turns: bool) -> None:
        self.view, self._keep_user_turns = view, keep_user_turns
        self.loose: list[tuple[int, Step]] = []
        self.fixed = sum(entry.tokens for entry in takewhile(lambda e: e.role == "system", view.entries))
        """The tokens of what stays."""
        ends = first_and_newest_turns(view)
        for number, step in view.steps:
            if (kind := step.head.kind) == "user":
                stays = keep_user_turns or number in ends
            else:
                stays = kind == "system" or number >= view.settled
            if stays or is_pinned(view, step):
                self.fixed += step_tokens(view, step)
            else:
                self.loose.append((number, step))

    def first_to_keep(self, room: int, size: Callable[[Step], int] | None = None) -> int:
        """The earliest step from which on the loose steps fit in `room`."""
        size = size or partial(step_tokens, self.view)
        for number, step in reversed(self.loose):
            if (room := room - size(step)) < 0:
                return number + 1
        return 0

    def before(self, wanted: int, digest: int, *, recall: bool) -> View:
        """Folds the loose steps before `wanted`, or before the next place where a cut may fall."""
        if not self.loose or wanted <= self.loose[0][0]:
            return self.view
        return fold_before(self.view, wanted, digest, recall=recall, user_turns_too=not self._keep_user_turns)


def start_of_last(view: View, messages: int) -> int:
    """The latest place for a cut that leaves that many messages, and all that the model has yet to see."""
    steps = view.log.steps
    for number in range(len(steps) - 1, view.folded, -1):
        messages -= len(steps[number].entries)
        if messages <= 0 and number <= view.settled and steps[number].opens:
            return number
    return view.folded


def last_resort(view: View, ceiling: int, *, recall: bool) -> View:
    """Shortens the newest results and user turns, unless even that would not make the view fit."""
    shortened = fit(view, ceiling, ContextConfig(strategy=ContextStrategy.TRUNCATE_ONLY), recall=recall)
    return shortened if shortened.tokens <= ceiling else view
