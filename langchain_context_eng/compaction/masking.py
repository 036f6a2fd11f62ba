"""Replacing results with markers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ..history.cuts import Cut
from ..history.view import View
from . import tuning
from .names import claim_of, is_telling, name_uses, shown_names, within
from .worth import Candidate


def mask(view: View, chosen: Sequence[Candidate], room: float) -> View:
    """Each marker lists names that would otherwise vanish, with `room` tokens for all the lists."""
    if not chosen:
        return view
    going = {candidate.entry.handle for candidate in chosen}
    shown = shown_names(entry for entry in view.entries if entry.handle not in going)
    uses = name_uses(view.log)
    share = min(1, room / sum(map(_mentions_for, chosen)))
    cuts = {}
    for candidate in sorted(chosen, key=lambda candidate: -candidate.step):
        entry = candidate.entry
        if candidate.superseded_by:
            cuts[entry.handle] = Cut("repeat", detail=candidate.superseded_by)
            continue
        vanishing = sorted(
            [name for name in entry.names if name not in shown], key=lambda name: -claim_of(name, uses)
        )
        mentioned = within(filter(is_telling, vanishing), share * _mentions_for(candidate))
        shown.update(mentioned)
        cuts[entry.handle] = Cut("mask", detail=" ".join(mentioned))
    return view.with_cuts(smaller_only(view, cuts))


def smaller_only(view: View, cuts: Mapping[str, Cut]) -> dict[str, Cut]:
    """The cuts whose stand-ins are smaller than what the view shows now."""
    entries = {entry.handle: entry for step in view.steps for entry in step.entries}
    return {
        handle: cut
        for handle, cut in cuts.items()
        if view.form(entries[handle]).tokens > view.form(entries[handle], cut).tokens
    }


def _mentions_for(candidate: Candidate) -> float:
    return min(tuning.MOST_MENTIONED, tuning.MENTION_BASE + tuning.MENTION_SHARE * candidate.gain)
