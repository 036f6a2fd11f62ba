"""Finding the tool results that a compactor may replace."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from ..compaction.keep import Keep
from ..compaction.limits import Limits
from ..compaction.masking import smaller_only
from ..history.cuts import Cut
from ..history.entry import Entry
from ..history.view import View

_LARGEST_MARKER = 200


def results_in(view: View, exempt: Collection[str] = ()) -> list[Entry]:
    """Those of tools that are not exempt, oldest first."""
    entries = (entry for step in view.steps for entry in step.entries)
    return [entry for entry in entries if entry.kind == "tool" and not (exempt and tool_of(entry) in exempt)]


def tool_of(result: Entry) -> str | None:
    return result.call.name if result.call else result.message.name


def is_hidden(view: View, result: Entry) -> bool:
    """Whether a marker stands for it already, be it by this view's decisions or an earlier scanner's."""
    if cut := view.decisions.cuts.get(result.handle):
        return cut.kind != "clip"
    tags = result.tags
    return "offloaded" in tags or ("stands_for" in tags and result.tokens < _LARGEST_MARKER)


def mask_old(
    view: View, limits: Limits, cut: Cut, keep_last_n: int, exempt: Collection[str], at_least: int = 0
) -> View:
    """Masks all but the last results, as far as the keep rule allows."""
    results = results_in(view, exempt)
    old = [entry for entry in results[: max(0, len(results) - keep_last_n)] if not is_hidden(view, entry)]
    old = [entry for entry in old if view.form(entry, cut).tokens < view.form(entry).tokens]
    if old:
        old = list(filter(Keep(view, limits).may_hide, old))
    if at_least:
        old = _whole_batches(view, old, cut, at_least)
    return view.with_cuts(smaller_only(view, {entry.handle: cut for entry in old})) if old else view


def _whole_batches(view: View, results: Iterable[Entry], cut: Cut, tokens: int) -> list[Entry]:
    """Counted from the oldest, so that a batch ends in the same place however long the history grows."""
    taken: list[Entry] = []
    whole = freed = 0
    for entry in results:
        taken.append(entry)
        freed += max(0, view.form(entry).tokens - view.form(entry, cut).tokens)
        if freed >= tokens:
            whole, freed = len(taken), 0
    return taken[:whole]
