"""Replacing results and bulky arguments with markers."""

from __future__ import annotations

from collections.abc import Sequence

from ..history.cuts import Cut
from ..history.view import View
from .names import name_uses, shown_names, within
from .worth import Candidate

# A marker's list of names grows with what it replaces.
MENTION_BASE = 15
MENTION_SHARE = 0.1
MOST_MENTIONED = 300


def mask(view: View, chosen: Sequence[Candidate], room: float) -> View:
    """Each marker lists names that would otherwise vanish, with `room` tokens for all the lists."""
    if not chosen:
        return view
    going = {candidate.entry.handle for candidate in chosen}
    shown = shown_names(entry for entry in view.entries if entry.handle not in going)
    uses = name_uses(view.log)
    wanted = [min(MOST_MENTIONED, MENTION_BASE + MENTION_SHARE * candidate.gain) for candidate in chosen]
    share = min(1, room / sum(wanted))
    cuts = {}
    for candidate, tokens in sorted(zip(chosen, wanted, strict=True), key=lambda pair: -pair[0].step):
        entry = candidate.entry
        if candidate.superseded_by:
            cuts[entry.handle] = Cut("repeat", detail=candidate.superseded_by)
            continue
        vanishing = [name for name in entry.names if name not in shown]
        mentioned = within(sorted(vanishing, key=uses.__getitem__, reverse=True), tokens * share)
        shown.update(mentioned)
        cuts[entry.handle] = Cut("mask", detail=" ".join(mentioned))
    return view.with_cuts(smaller_only(view, cuts))


def smaller_only(view: View, cuts: dict[str, Cut]) -> dict[str, Cut]:
    """The cuts whose stand-ins are smaller than what the view shows now."""
    entries = {entry.handle: entry for _, step in view.steps for entry in step.entries}
    return {
        handle: cut
        for handle, cut in cuts.items()
        if view.form(entries[handle]).tokens > view.form(entries[handle], cut).tokens
    }
