"""Foreseeing where the next compaction will leave the prefix alone, so that cache marks can go there."""

from __future__ import annotations

from ..history.entry import Entry
from ..history.view import View
from . import tuning
from .keep import Keep
from .limits import Limits


def lasting_prefixes(view: View, limits: Limits) -> tuple[int, ...]:
    """For a view that has just been compacted: counts of its leading entries, most lasting first."""
    if limits.hits_anywhere:
        return ()
    keep, recent = Keep(view, limits), view.log.round - tuning.MASKED_NEXT

    def next_fold_changes(entry: Entry) -> bool:
        is_record = entry.kind == "record" or entry.noted > 0
        return is_record or entry.step >= view.folded or bool(entry.calls and entry.step not in keep.steps)

    def next_masking_changes(entry: Entry) -> bool:
        is_whole = entry.handle not in view.decisions.cuts and entry.tokens >= 2 * tuning.MARKER
        is_loose = entry.kind == "tool" and entry.handle not in keep.handles
        return is_whole and is_loose and view.log.steps[entry.step].round > recent

    turns = list(enumerate(view.entries))[len(view.log.system) + 1 :]
    return tuple(
        next((place for place, entry in turns if changes(entry)), len(view.entries))
        for changes in (next_fold_changes, next_masking_changes)
    )
