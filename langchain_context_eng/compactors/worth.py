"""What it is worth to keep each old message in the view."""

from __future__ import annotations

from typing import NamedTuple

from ..history.entry import Entry
from ..history.markers import BULKY_ARGUMENT
from ..history.steps import Step
from ..history.view import View
from ..messages.content import as_json
from ..messages.files import changes_files, paths_of
from ..tokens.prices import Prices

CHANCE = 0.36
FILE_CHANCE = 0.05
BEHIND = 0.07
FILE_DECAY = 1.2
AGE_DECAY = 0.55
USE_DECAY = 0.65
SIZE_POWER = 0.35
OWN_WORDS = 0.4
ROUND_TRIP = 1_500
MARKER_TOKENS = 70
RECENT = 1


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
    now, cuts = view.log.turn, view.decisions.cuts
    touched: dict[str, int] = {}  # by file: the latest turn that named it
    wanted: dict[str, int] = {}  # by name: the latest turn whose call used it, until its source is found
    later: dict[object, str] = {}
    for number, step in reversed(view.steps):
        used = max([step.turn, *(touched.setdefault(path, step.turn) for path in paths_in(step))])
        for entry in reversed(step.entries):
            cut = cuts.get(entry.address)
            if cut and cut.kind not in ("clip", "forget_reasoning"):
                continue
            copied = [wanted.pop(name) for name in wanted.keys() & entry.names]
            if entry.calls:
                wanted.update(dict.fromkeys(entry.names, step.turn))
            if entry.tokens < 2 * MARKER_TOKENS or entry.kind in ("user", "system", "record"):
                continue
            successor = "" if cut else _successor(entry, later)
            gain = (view.form(entry).tokens if cut and cut.kind == "clip" else _bulk(entry)) - MARKER_TOKENS
            if number >= view.settled or gain < MARKER_TOKENS or view.log.is_pinned(entry):
                continue
            chance = _chance(entry, gain, now - step.turn, now - max([used, *copied]))
            if paths_in(step):
                chance += FILE_CHANCE * (gain / 500) ** SIZE_POWER / (1 + now - used + BEHIND * (used - step.turn)) ** FILE_DECAY
            worth = 0 if successor else chance * (ROUND_TRIP + prices.cache_write * gain) / gain
            found.append(Candidate(worth, number, gain, entry, successor))
    return sorted(found, key=lambda candidate: candidate[:2])


def _chance(entry: Entry, tokens: int, age: int, unused: int) -> float:
    """That the next step needs this message, which is `age` turns old and was last drawn on `unused` ago."""
    chance: float = CHANCE * (tokens / 500) ** SIZE_POWER / (1 + age) ** AGE_DECAY / (1 + unused) ** USE_DECAY
    return 1 if age <= RECENT else chance * OWN_WORDS if entry.role == "assistant" else chance


def paths_in(step: Step) -> dict[str, bool]:
    """The files that the step's calls name, and whether they change them."""
    facts = step.head.facts
    if "paths" not in facts:
        named = [(changes_files(call), path) for call in step.head.calls for path in paths_of(call)]
        facts["paths"] = {path: changed for changed, path in sorted(named, key=lambda pair: pair[0])}
    paths: dict[str, bool] = facts["paths"]
    return paths


def _successor(entry: Entry, later: dict[object, str]) -> str:
    """The handle of a later result that repeats this one, or reads the same file in the same way."""
    if entry.call is None or not entry.text:
        return ""
    signs: list[object] = [entry.text] if isinstance(entry.message.content, str) else []
    if (
        paths_of(entry.call)
        and not changes_files(entry.call)
        and vars(entry.message).get("status") != "error"
    ):
        signs.append((entry.call.name, as_json(entry.call.args)))
    successor = next((later[sign] for sign in signs if sign in later), "")
    for sign in signs:
        later.setdefault(sign, entry.handle)
    return successor


def _bulk(entry: Entry) -> int:
    """The tokens that a mask would replace."""
    if entry.role != "assistant":
        return entry.tokens
    if "bulk" not in entry.facts:
        values = [v for c in entry.calls for v in ([c.args] if isinstance(c.args, str) else c.args.values())]
        sizes = [len(value if isinstance(value, str) else as_json(value)) for value in values]
        bulky = sum(size for size in sizes if size > BULKY_ARGUMENT)
        entry.facts["bulk"] = entry.tokens * bulky // (sum(sizes) + len(entry.text) + 1)
    bulk: int = entry.facts["bulk"]
    return bulk
