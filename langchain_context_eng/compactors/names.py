"""Which identifiers to keep in sight when the text that held them goes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from itertools import chain

from ..history.entry import Entry
from ..history.view import View

STEPS_WEIGHED = 80
CHARACTERS_PER_TOKEN = 3.5


def shown_names(entries: Iterable[Entry]) -> set[str]:
    return set(chain.from_iterable(entry.names for entry in entries))


def name_uses(view: View) -> Counter[str]:
    """In how many recent messages each name occurs. One that the model itself wrote counts for more."""
    entries = [entry for step in view.log.steps[-STEPS_WEIGHED:] for entry in step.entries]
    written = [entry for entry in entries if entry.role == "assistant"]
    return Counter(chain.from_iterable(entry.names for entry in entries + 2 * written))


def within(names: Iterable[str], tokens: float) -> list[str]:
    """As many of the first names as about that many tokens hold."""
    taken, room = [], tokens * CHARACTERS_PER_TOKEN
    for name in names:
        if (room := room - len(name) - 1) < 0:
            break
        taken.append(name)
    return taken
