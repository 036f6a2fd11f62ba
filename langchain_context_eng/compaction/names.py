"""Which identifiers to keep in sight when the text that held them goes."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

from ..derived import Slot
from ..history.entry import Entry
from ..history.log import Log
from . import tuning

_CHARACTERS_PER_TOKEN = 3.5
_LONGEST_SUFFIX = 5
_UNTELLING = re.compile(r"[\d.]+(?:m?s|[KMG]i?B)|\d{1,4}-\d{1,4}|100(?:644|755)|\w+\.\.\w+|[ab]/.*")


class _Uses(NamedTuple):
    chain: str
    counts: Counter[str]


_USES: Slot[_Uses] = Slot()


def shown_names(entries: Iterable[Entry]) -> set[str]:
    return set().union(*[entry.names for entry in entries])


def name_uses(log: Log) -> Counter[str]:
    """In how many recent messages each name occurs. One that the model itself wrote counts for more."""
    uses = _USES.get(log)
    if uses is None or uses.chain != log.chain:
        entries = [entry for step in log.steps[-tuning.STEPS_WEIGHED :] for entry in step.entries]
        written = [entry for entry in entries if entry.role == "assistant"]
        names = [entry.names for entry in entries + (tuning.WRITTEN_WEIGHT - 1) * written]
        uses = _USES.put(log, _Uses(log.chain, Counter(chain.from_iterable(names))))
    return uses.counts


def is_telling(name: str) -> bool:
    """Not a duration, a range of lines, a file's mode or a side of a diff, which look like names."""
    return not _UNTELLING.fullmatch(name)


def claim_of(name: str, uses: Counter[str]) -> float:
    """A file's path is the name that a model can least do without."""
    return uses[name] + tuning.PATH_CLAIM * ("/" in name and "." in name[-_LONGEST_SUFFIX:])


def within(texts: Iterable[str], tokens: float) -> list[str]:
    """As many of the first texts as about that many tokens hold."""
    taken, room = [], tokens * _CHARACTERS_PER_TOKEN
    for text in texts:
        if (room := room - len(text) - 1) < 0:
            break
        taken.append(text)
    return taken
