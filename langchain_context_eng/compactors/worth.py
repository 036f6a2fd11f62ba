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

# The chance that a step needs a message falls with the turns since it, or its file, was last touched.
# It hardly depends on the message's size.
CHANCE_FILE = 0.5
CHANCE_OTHER = 0.25
DECAY = 1.2
SIZE_POWER = 0.0
BEHIND = 0.15
# A look-up is a round trip that also interrupts the work, so it is priced above its tokens.
ROUND_TRIP = 4_000
MARKER_TOKENS = 70
RECENT = 2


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
    touched: dict[str, int] = {}
    later: dict[object, str] = {}
    for number, step in reversed(view.steps):
        paths = paths_in(step)
        last_touch = max((touched.setdefault(path, step.turn) for path in paths), default=step.turn)
        for entry in reversed(step.entries):
            if entry.tokens < 2 * MARKER_TOKENS or entry.kind in ("user", "system", "record"):
                continue
            cut = cuts.get(entry.address)
            if cut and cut.kind != "clip":
                continue
            successor = "" if cut else _successor(entry, later)
            gain = (view.form(entry).tokens if cut else _bulk(entry)) - MARKER_TOKENS
            if number >= view.settled or gain < MARKER_TOKENS or view.log.is_pinned(entry):
                continue
            age = 1 + now - last_touch + BEHIND * (last_touch - step.turn)
            chance = (CHANCE_FILE if paths else CHANCE_OTHER) / age**DECAY * (gain / 1000) ** SIZE_POWER
            if now - step.turn < RECENT:
                chance = 1
            worth = 0 if successor else chance * (ROUND_TRIP + prices.cache_write * gain) / gain
            found.append(Candidate(worth, number, gain, entry, successor))
    return sorted(found, key=lambda candidate: candidate[:2])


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
