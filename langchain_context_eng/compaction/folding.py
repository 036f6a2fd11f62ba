"""Folding the oldest steps: user turns, closing replies and what is kept stay, with a record of the rest."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from ..history.cuts import Cut
from ..history.decisions import Fold
from ..history.folded import is_plain_reply, opening_turn, surviving_steps
from ..history.log import Log
from ..history.steps import Step
from ..history.view import View
from . import tuning
from .keep import Keep
from .ledger import write_ledger
from .limits import Limits
from .narrative import narrate


class Allowance(NamedTuple):
    """The tokens for what stands in for the folded steps."""

    record: int = 0
    deeds: int = 0
    """The most for its side effects and changed files, which may run over."""
    replies: int = 0
    """For all the closing replies. Each keeps a sentence whatever this is."""


def allowance_for(record: int, limits: Limits, most: float = tuning.ASSUMED_CEILING) -> Allowance:
    """`most` is what the record and the replies may take together."""
    ceiling = limits.ceiling or tuning.ASSUMED_CEILING
    deeds = min(tuning.DEEDS_SHARE * ceiling, tuning.MOST_DEEDS, most * 2 / 3)
    return Allowance(record, int(deeds) if record else 0, int(min(tuning.REPLIES_SHARE * ceiling, most / 2)))


def fold(
    view: View, cut: int, keep: Keep, limits: Limits, allowance: Allowance, *, also: Collection[int] = ()
) -> View:
    """Folds the steps before `cut`, but for those of `keep` and `also`."""
    before = view.decisions.fold
    return _folded(view, cut, before.dropped if before else 0, {*keep.steps, *also}, limits, allowance)


def fold_with_turns(view: View, wanted: int, keep: Keep, limits: Limits, allowance: Allowance) -> View:
    """Also leaves out the user turns before that step, but for the first and those whose work stays."""
    before, cut = view.decisions.fold, max(fold_boundary(view, wanted), view.folded)
    unseen = view.log.steps[view.settled : wanted + 1]
    if view.settled < wanted < len(view.log.steps) and all(s.opens and not s.head.calls for s in unseen):
        cut = wanted  # more turns have come at once than the window holds
    dropped = max(min(wanted, len(view.log.steps) - 1), before.dropped if before else 0)
    still_kept = (view.log.by_handle[handle].step for handle in (before.kept if before else ()))
    staying = {*keep.steps, *(n for n in still_kept if n >= dropped), *first_and_newest_turns(view)}
    turns = {opening_turn(view.log, n) for n in (*staying, min(dropped, cut))}
    return _folded(
        view, cut, min(dropped, cut), staying.union(n for n in turns if n is not None), limits, allowance
    )


def first_and_newest_turns(view: View) -> list[int]:
    turns = [step.number for step in view.steps if step.head.kind == "user"]
    return turns[:1] + turns[1:][-1:]


def fold_boundary(view: View, wanted: int) -> int:
    """The first step from `wanted` on before which a cut may fall, short of those not yet seen."""
    steps = view.log.steps
    later = (
        number for number in range(wanted, view.settled + 1) if number == len(steps) or steps[number].opens
    )
    earlier = (number for number in range(min(wanted, view.settled), 0, -1) if steps[number].opens)
    return next(later, None) or (0 if wanted == 0 else next(earlier, 0))


def step_tokens(view: View, step: Step) -> int:
    return sum([view.form(entry).tokens for entry in step.entries]) + tuning.MARKER * len(step.unanswered)


def _folded(
    view: View, cut: int, dropped: int, staying: set[int], limits: Limits, allowance: Allowance
) -> View:
    log, before = view.log, view.decisions.fold
    if (cut := max(cut, view.folded)) == 0:
        return view
    # A turn that was kept through an earlier drop opens an exchange that still shows.
    turns = {s.number for s in view.steps if s.number < dropped and s.head.kind == "user"}
    staying = _with_neighbours(log, staying | (turns if before and dropped == before.dropped else set()))
    kept = tuple(step.head.handle for step in view.steps if step.number < cut and step.number in staying)
    bare = (before or Fold(0, ""))._replace(
        steps=cut,
        chain=log.chain_before(cut),
        kept=kept,
        dropped=dropped,
        ledger="",
        narrative="",
        place="nowhere",
    )
    folded = _with_excerpts(view, bare, limits, allowance.replies)
    if (room := allowance.record - tuning.RECORD_FRAME) > 0:
        narrative = narrate(folded, bare.summary, int(room * tuning.NARRATIVE_SHARE), room // 2)
        room -= log.counter.text(narrative)
        ledger = write_ledger(folded, room, allowance.deeds, recall=limits.recall)
        bare = bare._replace(ledger=ledger, narrative=narrative)
    return with_record(folded, bare, recall=limits.recall)


def with_record(view: View, fold: Fold, *, recall: bool) -> View:
    """Puts the fold's record where it reads as data, and breaks no provider's rule on whose turn it is."""
    log = view.log
    has_calls = any(step.head.calls for step in log.steps[fold.dropped : fold.steps])
    if not (fold.ledger or fold.narrative or fold.dropped or has_calls):
        fold = fold._replace(place="nowhere")  # the excerpts show what is left out
    elif recall:
        fold = fold._replace(place="call")
    else:
        gap = fold.dropped if fold.dropped and not has_calls else fold.steps
        host = _host(log, fold, gap)
        fold = fold._replace(place="start" if host >= gap else "end", host=host)
    return view.with_decisions(fold=fold)


def _host(log: Log, fold: Fold, gap: int) -> int:
    """The message to quote the record in: the first after the gap, or else the last turn before it."""
    turns = [number for number in surviving_steps(log, fold) if log.steps[number].head.role == "user"]
    near = [*(n for n in turns if n >= gap), *range(fold.steps, len(log.steps)), *reversed(turns)]
    # System and pinned messages stay as they were written, if any other will do.
    heads = (log.steps[number].head for number in near)
    return next(
        (h.step for h in heads if h.kind != "system" and not log.is_pinned(h)), near[0] if near else 0
    )


def _with_neighbours(log: Log, numbers: set[int]) -> set[int]:
    """With the replies that no cut may part from them, such as one that opens with a server tool's result."""
    steps, whole = log.steps, set(numbers)

    def are_joined(first: int) -> bool:
        pair = steps[first : first + 2] if first >= 0 else []
        return len(pair) == 2 and not pair[1].opens and all(step.head.role == "assistant" for step in pair)

    for number in numbers:
        first = last = number
        while are_joined(first - 1) and first - 1 not in whole:
            whole.add(first := first - 1)
        while are_joined(last) and last + 1 not in whole:
            whole.add(last := last + 1)
    return whole


def _with_excerpts(view: View, fold: Fold, limits: Limits, room: int) -> View:
    """Under the fold, with its closing replies shortened, and no decisions about what has gone."""
    log, decisions = view.log, view.decisions
    steps = [*(log.steps[number] for number in surviving_steps(log, fold)), *log.steps[fold.steps :]]
    left = {entry.handle for step in steps for entry in step.entries}
    cuts = {handle: cut for handle, cut in decisions.cuts.items() if handle in left}
    kept = set(fold.kept)
    replies = [
        s for s in steps if s.number < fold.steps and is_plain_reply(s.head) and s.head.handle not in kept
    ]
    size = next((size for size in tuning.REPLY_SIZES if size * len(replies) <= room), 0)
    for step in replies:
        reply, standing = step.head, cuts.get(step.head.handle)
        cut = Cut("excerpt", size, reply.handle * limits.recall)
        # An excerpt that is there stays as it is, for the cache's sake, unless room has run short.
        if standing and standing.kind == "excerpt" and standing.keep <= size:
            continue
        # A reply that opens with a server tool's result cannot stand whole without the reply before it.
        if not step.opens or reply.tokens > size + tuning.LEAST_REPLY // 2:
            cuts[reply.handle] = cut
    later = {step.head.handle for step in steps if step.number >= fold.steps}
    return view.with_decisions(
        fold=fold,
        cuts=cuts,
        notes={handle: note for handle, note in decisions.notes.items() if handle in later},
        turn_breaks=decisions.turn_breaks & later,
        unsigned=decisions.unsigned & left,
    )
