"""What it is worth to keep each old message in the view."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..history.entry import Entry
from ..history.markers import BULKY_ARGUMENT
from ..history.steps import Step
from ..history.view import View
from ..messages.content import as_json
from ..messages.files import changes_files, paths_of
from ..providers.prices import Prices

# In recorded runs, the chance that a step needs a message falls about equally with its age and with the time
# since a call last drew on it, and grows only slowly with its size.
CHANCE = 0.42
AGE_DECAY = 0.55
USE_DECAY = 0.65
SIZE_POWER = 0.2
USUAL_SIZE = 500
OWN_WORDS = 1.2
"""The model copies from its own calls a little more than from results."""
FILE_CHANCE = 0.02
"""Added for any text of a file that is still being worked on."""
FILE_DECAY = 1.2
BEHIND = 0.12
"""How much a turn between a text and its file's last use counts towards its age."""
ROUND_TRIP = 900
"""What a look-up costs beside the text read back, in input tokens."""
MARKER_TOKENS = 50
"""About what a mask leaves."""


class Candidate(NamedTuple):
    """A message that could be masked."""

    worth: float
    """The expected cost of looking it up again, per step and per token saved."""
    step: int
    gain: int
    """About how many tokens masking it frees."""
    entry: Entry
    superseded_by: str


def candidates(view: View, prices: Prices) -> list[Candidate]:
    """Those that the model has seen and that are still whole, least worth first."""
    found = []
    now, cuts = view.log.round, view.decisions.cuts
    touched: dict[str, int] = {}  # by file: the latest turn that named it
    wanted: dict[str, int] = {}  # by name: the latest turn whose call used it, until its source is found
    later: dict[object, str] = {}
    for number, step in reversed(view.steps):
        if step.head.kind not in ("assistant", "tool"):
            continue
        file_turn = max([touched.setdefault(path, step.round) for path in paths_in(step)], default=None)
        for entry in reversed(step.entries):
            cut = cuts.get(entry.handle)
            if cut and cut.kind not in ("clip", "forget_reasoning"):
                continue
            used = max([file_turn or step.round, *map(wanted.pop, entry.names.keys() & wanted.keys())])
            if entry.calls:
                wanted.update(dict.fromkeys(entry.names, step.round))
            if entry.tokens < 2 * MARKER_TOKENS:
                continue
            successor = "" if cut else _successor(entry, later)
            gain = (view.form(entry).tokens if cut and cut.kind == "clip" else _bulk(entry)) - MARKER_TOKENS
            if number >= view.settled or gain < MARKER_TOKENS or view.log.is_pinned(entry):
                continue
            chance = 0 if successor else _chance(entry, gain, step.round, used, file_turn, now)
            worth = chance * (ROUND_TRIP + prices.cache_write * gain) / gain
            found.append(Candidate(worth, number, gain, entry, successor))
    return sorted(found, key=lambda candidate: candidate[:2])


def total_gain(masked: Sequence[Candidate]) -> int:
    return sum([candidate.gain for candidate in masked])


def _chance(entry: Entry, tokens: int, turn: int, used: int, file_turn: int | None, now: int) -> float:
    """That the next step needs this message, given its turn and when it and its file were last used."""
    if now - turn <= 1:
        return 1
    chance: float = CHANCE / (1 + now - turn) ** AGE_DECAY / (1 + now - used) ** USE_DECAY
    if entry.role == "assistant":
        chance *= OWN_WORDS
    if file_turn is not None:
        chance += FILE_CHANCE / (1 + now - file_turn + BEHIND * (file_turn - turn)) ** FILE_DECAY
    return float(chance * (tokens / USUAL_SIZE) ** SIZE_POWER)


def paths_in(step: Step) -> dict[str, bool]:
    """The files that the step's calls name, and whether they change them."""
    paths: dict[str, bool] | None = step.head.shelf.get("paths")
    if paths is None:
        named = [(path, changes_files(call)) for call in step.head.calls for path in paths_of(call)]
        paths = step.head.shelf["paths"] = dict(sorted(named, key=lambda pair: pair[1]))
    return paths


def _successor(entry: Entry, later: dict[object, str]) -> str:
    """The handle of a later result that repeats this one, or reads the same file in the same way."""
    if entry.call is None or not entry.text:
        return ""
    if entry.signs is None:
        entry.signs = [entry.text] if isinstance(entry.message.content, str) else []
        if paths_of(entry.call) and not changes_files(entry.call) and not entry.failed:
            entry.signs.append((entry.call.name, as_json(entry.call.args)))
    handles = [later.setdefault(sign, entry.handle) for sign in entry.signs]
    return next((each for each in handles if each != entry.handle), "")


def _bulk(entry: Entry) -> int:
    """The tokens that a mask would replace."""
    if entry.role != "assistant":
        return entry.tokens
    if "bulk" not in entry.shelf:
        values = [v for c in entry.calls for v in ([c.args] if isinstance(c.args, str) else c.args.values())]
        sizes = [len(value if isinstance(value, str) else as_json(value)) for value in values]
        bulky = sum(size for size in sizes if size > BULKY_ARGUMENT)
        entry.shelf["bulk"] = entry.tokens * bulky // (sum(sizes) + len(entry.text) + 1)
    bulk: int = entry.shelf["bulk"]
    return bulk
