"""What the model can read without a look-up."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import compress
from typing import Any

from ..history.corpus import Corpus
from ..history.decisions import Decisions
from ..history.entry import Entry
from ..history.migration import stored_decisions
from ..history.view import View
from ..scanning.state import DECISIONS

_MATCHES_CHECKED = 20


def shown_forms(view: View) -> dict[str, Entry]:
    """By handle, each message in the view, whole or cut down."""
    return {entry.handle: entry for entry in reversed(view.entries)}


def matches_in_view(corpus: Corpus, query: str, state: Any) -> tuple[str, ...]:
    """The handles of the best matches that are shown whole. Without stored decisions, that is not known."""
    log = corpus.log
    matches = [log.entries[hit.passage.source] for hit in corpus.search(query)[:_MATCHES_CHECKED]]
    engines = state.get(DECISIONS) if isinstance(state, Mapping) else None
    for data in (engines or {}).values():
        decisions = stored_decisions(data, log).valid_for(log)
        # Without the cuts, whose markers would have to be rendered.
        shown = shown_forms(View(log, Decisions(fold=decisions.fold)))
        whole = (
            shown[entry.handle].text == entry.text if entry.handle in shown else False for entry in matches
        )
        matches = [entry for entry in compress(matches, whole) if entry.handle not in decisions.cuts]
    return tuple(dict.fromkeys(entry.handle for entry in matches)) if engines else ()
