"""Replacing the oldest steps with a digest."""

from __future__ import annotations

from collections.abc import Collection

from ..history.decisions import Fold
from ..history.steps import Step
from ..history.view import View
from .ledger import write_ledger
from .narrative import narrate

NARRATIVE_SHARE = 0.25
DIGEST_FRAME = 50
"""About what a digest costs before it says anything."""


def fold(
    view: View, cut: int, room: int, *, recall: bool, keep: Collection[int] = (), dropped: int = 0
) -> View:
    """Folds the steps before `cut` into a digest of up to `room` tokens.

    System messages, user turns from step `dropped` on, pinned steps and the steps in `keep` stay.
    """
    log, before = view.log, view.decisions.fold
    cut, dropped = max(cut, view.folded), max(dropped, before.dropped if before else 0)
    if cut == 0:
        return view
    keep = {*keep, *(first_and_newest_turns(view) if dropped else ())}
    kept = tuple(
        step.head.handle
        for number, step in view.steps
        if number < cut and (number in keep or is_pinned(view, step))
    )
    bare = (before or Fold(0, ""))._replace(
        steps=cut, chain=log.steps[cut].chain, kept=kept, dropped=dropped, ledger="", narrative=""
    )
    later = {step.head.handle for number, step in view.steps if number >= cut}
    notes = {handle: note for handle, note in view.decisions.notes.items() if handle in later}
    folded = view.with_decisions(fold=bare, notes=notes)
    room -= DIGEST_FRAME
    if room > 0:
        narrative = narrate(
            log.steps[:cut], bare.summary, int(room * NARRATIVE_SHARE), room // 2, log.counter
        )
        ledger = write_ledger(
            log, cut, room - log.counter.text(narrative), room, folded.entries, recall=recall
        )
        bare = bare._replace(ledger=ledger, narrative=narrative)
    left = {entry.handle for _, step in folded.steps for entry in step.entries}
    decisions = view.decisions
    return view.with_decisions(
        fold=bare,
        cuts={handle: each for handle, each in decisions.cuts.items() if handle in left},
        notes=notes,
        unsigned=decisions.unsigned & left,
    )


def fold_before(view: View, wanted: int, room: int, *, recall: bool, user_turns_too: bool) -> View:
    """Cuts at `wanted` or the next place that allows it. Results not yet seen stay, even before the cut."""
    steps = view.log.steps
    cut = next((number for number in range(wanted, len(steps)) if steps[number].opens), view.settled)
    unseen = [number for number in range(view.settled, cut) if steps[number].head.kind != "user"]
    return fold(
        view, cut, room, recall=recall, keep=unseen, dropped=min(wanted, cut) if user_turns_too else 0
    )


def is_pinned(view: View, step: Step) -> bool:
    return any(entry.tags and view.log.is_pinned(entry) for entry in step.entries)


def first_and_newest_turns(view: View) -> list[int]:
    turns = [number for number, step in view.steps if step.head.kind == "user"]
    return turns[:1] + turns[1:][-1:]


def safe_cut(view: View, wanted: int) -> int:
    """The first step from `wanted` on before which a cut may fall, short of those not yet seen."""
    steps = view.log.steps
    return next((number for number in range(wanted, view.settled) if steps[number].opens), view.settled)


def is_foldable(view: View, step: Step) -> bool:
    return step.head.kind not in ("user", "system") and not is_pinned(view, step)


def step_tokens(view: View, step: Step) -> int:
    return sum([entry.tokens for entry in view.shown(step)])


def lasting_tokens(view: View) -> int:
    """What only the last resorts can shrink: system messages, user turns, pins and the newest results."""
    pinned = (s for n, s in view.steps if n < view.settled and s.head.kind not in ("user", "system"))
    return (
        view.tokens_by_kind["system"]
        + view.tokens_by_kind["user"]
        + sum(entry.tokens for entry in view.unseen if entry.kind not in ("user", "system"))
        + sum(step_tokens(view, step) for step in pinned if is_pinned(view, step))
    )
