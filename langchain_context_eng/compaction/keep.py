"""The one rule that answers "may this be hidden?", for the engine and for every preset."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import takewhile
from typing import get_args

from ..history.entry import Entry
from ..history.folded import is_plain_reply, opening_turn
from ..history.outcomes import actions_in, is_from_a_person
from ..history.steps import Step
from ..history.view import View
from ..messages.actions import action_of
from . import tuning
from .limits import Limits
from .repeats import supersedes
from .standing import Kind, Standing, standing_in

Group = Sequence[Entry]
"""Entries that stay or go together."""
_QUESTION = re.compile("[?？؟]")
_CLOSE = 300  # characters: where a reply asks for a decision


class Keep:
    """What stays in a view until the window itself forces it out.

    Always: system messages, user turns, pins and what the model has yet to see. Within a share of the room:
    people's answers and the results of `keep_tools`. Within a smaller one: standing context.
    """

    def __init__(self, view: View, limits: Limits, *, bare: bool = False) -> None:
        """With `bare`, only what always stays."""
        self._view = view
        seen = [step for step in view.steps if step.number < view.settled]
        pinned = [e for step in seen for e in step.entries if e.tags and view.log.is_pinned(e)]
        self.handles = {entry.handle for entry in pinned}
        self.steps = {entry.step for entry in pinned}
        """The seen steps that hold any of those."""
        if not bare:
            by_kind = view.tokens_by_kind
            free = (limits.ceiling or tuning.ASSUMED_CEILING) - by_kind["system"] - by_kind["user"]
            free -= sum(entry.tokens for entry in pinned if entry.kind not in ("system", "user"))
            work = [step for step in reversed(seen) if step.head.kind == "assistant"]
            asked = self._take(_asked_for(work, limits.keep_tools), tuning.ASKED_SHARE * free)
            standing = min(tuning.STANDING_SHARE * (free - asked), tuning.MOST_STANDING)
            taken = self._take(_standing(view, work), standing)
            example = min(tuning.MOST_EXAMPLE, tuning.EXAMPLE_SHARE * free, standing - taken)
            self._take(_latest_change(view, work) if limits.recall else (), example)

    def may_hide(self, entry: Entry) -> bool:
        is_seen = entry.step < self._view.settled
        return is_seen and entry.kind not in ("user", "system") and entry.handle not in self.handles

    def may_fold(self, step: Step) -> bool:
        return self.may_hide(step.head) and step.number not in self.steps

    @property
    def tokens(self) -> int:
        """Of all that stays, with the markers that the rest of its steps would leave."""
        view = self._view
        entries = (entry for number in self.steps for entry in view.log.steps[number].entries)
        return (
            view.tokens_by_kind["system"]
            + view.tokens_by_kind["user"]
            + sum(e.tokens - e.noted for e in view.unseen if e.kind not in ("user", "system"))
            + sum(self._size(entry) for entry in entries if entry.kind not in ("user", "system"))
        )

    def _size(self, entry: Entry) -> int:
        tokens = self._view.form(entry).tokens
        return min(tokens, tuning.MARKER) if entry.role == "tool" and self.may_hide(entry) else tokens

    def _take(self, groups: Iterable[Group], room: float) -> int:
        """Each in turn, if it is still in view and fits. Returns the tokens taken."""
        taken, cuts = 0, self._view.decisions.cuts
        for group in groups:
            if any((cut := cuts.get(e.handle)) and cut.kind in ("mask", "repeat", "excerpt") for e in group):
                continue
            size = sum(self._view.form(e).tokens for e in group if e.handle not in self.handles)
            if taken + size <= room:
                taken += size
                self.handles.update(entry.handle for entry in group)
                self.steps.add(group[0].step)
        return taken


def _asked_for(newest_first: Sequence[Step], keep_tools: frozenset[str]) -> Iterator[Group]:
    results = [(step.head, result) for step in newest_first for result in step.entries[1:]]
    for reply, result in results:
        if is_from_a_person(result):
            yield reply, result
    for reply, result in results if keep_tools else ():
        if result.call and result.call.name in keep_tools:
            yield reply, result


def _standing(view: View, newest_first: Sequence[Step]) -> Iterator[Group]:
    """In the order in which they get room."""
    proposals = [(proposal,) for proposal in _proposals(view, newest_first)]
    yield from proposals[:1]
    current = _current([each for step in view.steps[::-1] for each in standing_in(step)])
    for kind in get_args(Kind):
        for each in current:
            if each.kind == kind and each.result.step < view.settled:
                yield view.log.steps[each.result.step].head, each.result
    yield from proposals[1:]


def _proposals(view: View, newest_first: Sequence[Step]) -> Iterator[Entry]:
    """The reply before the last turn, and earlier questions that only short turns have followed.

    After "Option 2." and then "Yes." or "Go on.", the work still rests on the reply that had the options.
    """
    last_turn = opening_turn(view.log, len(view.log.steps) - 1) or 0
    replies = (step.head for step in newest_first if step.number < last_turn)
    if (latest := next(replies, None)) and is_plain_reply(latest):
        yield latest
    turns = [step.head for step in view.steps if step.head.kind == "user"][-tuning.PROPOSAL_TURNS :]
    answered = [turn.step - 1 for turn in takewhile(_is_short, reversed(turns))]
    for reply in takewhile(lambda reply: reply.step >= min(answered, default=last_turn), replies):
        if reply.step in answered and is_plain_reply(reply) and _QUESTION.search(reply.text[-_CLOSE:]):
            yield reply


def _is_short(turn: Entry) -> bool:
    return turn.tokens <= tuning.SHORT_TURN


def _latest_change(view: View, newest_first: Sequence[Step]) -> Iterator[Group]:
    """The model goes on from it, and takes that call as the pattern for the next."""
    change = next((step for step in newest_first if "change" in actions_in(step.head).values()), None)
    if change and change.number > (opening_turn(view.log, len(view.log.steps) - 1) or 0):
        yield (change.head,)


def _current(newest_first: Sequence[Standing]) -> list[Standing]:
    """Without those that a later one has replaced. A stub such as "unchanged" replaces nothing."""
    latest: dict[Hashable, Entry] = {}
    current = []
    for each in newest_first:
        later = latest.get(each.slot)
        is_whole_plan = each.kind == "plan" and each.result.call and action_of(each.result.call) != "read"
        if later is None or not (is_whole_plan or supersedes(later, each.result)):
            latest[each.slot] = each.result
            current.append(each)
    return current
