"""Which identifiers to keep in sight when the text that held them goes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from itertools import chain

from ..history.entry import Entry
from ..history.log import Log

STEPS_WEIGHED = 120
"""How far back names are looked for, which bounds the cost of a compaction."""
_CHARACTERS_PER_TOKEN = 3.5


def shown_names(entries: Iterable[Entry]) -> set[str]:
    return set().union(*[entry.names for entry in entries])


def name_uses(log: Log) -> Counter[str]:
    """In how many recent messages each name occurs. One that the model itself wrote counts threefold."""
    uses: Counter[str]
    made_for, uses = log.shelf.get("name uses", (None, None))
    if made_for != log.chain:
        entries = [entry for step in log.steps[-STEPS_WEIGHED:] for entry in step.entries]
        written = [entry for entry in entries if entry.role == "assistant"]
        uses = Counter(chain.from_iterable([entry.names for entry in entries + 2 * written]))
        log.shelf["name uses"] = log.chain, uses
    return uses


def within(texts: Iterable[str], tokens: float) -> list[str]:
    """As many of the first texts as about that many tokens hold."""
    taken, room = [], tokens * _CHARACTERS_PER_TOKEN
    for text in texts:
        if (room := room - len(text) - 1) < 0:
            break
        taken.append(text)
    return taken
