"""What it is worth to keep each old message in the view."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from ..derived import derived
from ..history.entry import Entry
from ..history.folded import is_plain_reply
from ..history.markers import BULKY_ARGUMENT
from ..history.outcomes import actions_in
from ..history.steps import Step
from ..history.view import View
from ..messages.content import as_json
from ..messages.files import paths_of
from ..messages.names import names_in
from . import tuning
from .keep import Keep
from .limits import Limits
from .regret import recent_regrets
from .repeats import supersedes

IN_USE = math.inf
"""The worth of what is plainly in use, which is never hidden to save money."""


class Candidate(NamedTuple):
    """A result that could be masked, or a reply with long arguments, which only a fold can hide."""

    worth: float
    """The expected cost of looking it up again, per round and per token saved."""
    step: int
    gain: int
    """About how many tokens hiding it frees."""
    entry: Entry
    superseded_by: str


@dataclass
class _Later:
    """What the steps after a message say of it. They are read newest first."""

    touched: dict[str, int] = field(default_factory=dict)
    """By file, the latest round that named it."""
    changed: dict[str, int] = field(default_factory=dict)
    read: set[str] = field(default_factory=set)
    names: set[str] = field(default_factory=set)
    written: dict[str, int] = field(default_factory=dict)
    """By name, the latest round whose call used it, until its source is found."""
    drawn: dict[str, int] = field(default_factory=dict)
    """The same for the last few rounds, until a result is found that the call could have taken it from."""
    by_text: dict[str, Entry] = field(default_factory=dict)
    by_call: dict[tuple[str, str], Entry] = field(default_factory=dict)


def candidates(view: View, keep: Keep, limits: Limits) -> list[Candidate]:
    """Those that may be hidden and are still whole, least worth first."""
    now, cuts, later, found = view.log.round, view.decisions.cuts, _Later(), []
    regrets = recent_regrets(view, tuning.WANTED_ROUNDS)
    wanted = {regret.handle for regret in regrets}
    weight = tuning.LOOK_UP_WEIGHT * (1 + tuning.CAUTION * len(regrets))
    prices = limits.prices
    round_trip = prices.cache_read * tuning.ROUND_TRIP + prices.output * tuning.LOOK_UP_CALL
    for step in reversed(view.steps):
        if step.head.kind not in ("assistant", "tool") or is_plain_reply(step.head):
            continue
        file_round = _note_files(step, later)
        for entry in reversed(step.entries):
            cut = cuts.get(entry.handle)
            if cut and cut.kind not in ("clip", "forget_reasoning"):
                continue
            own_names = len(entry.names.keys() - later.names)
            later.names.update(entry.names)
            used, is_listed_from = _note_names(entry, step, now, later)
            if (gain := (view.form(entry) if cut else entry).tokens - tuning.MARKER) < tuning.MARKER:
                continue
            successor = "" if cut else _successor(entry, step, later)
            is_being_edited = not successor and _is_being_edited(entry, step, now, later)
            if not keep.may_hide(entry):
                continue
            if successor:
                worth = 0.0
            elif is_listed_from or is_being_edited or entry.handle in wanted:
                worth = IN_USE
            else:
                file_age = None if file_round is None else now - file_round
                chance = _chance(max(1, now - step.round), now - used, own_names, file_age)
                chance *= _kind_factor(entry, step)
                worth = weight * chance * (round_trip + prices.cache_write * gain) / gain
            found.append(Candidate(worth, step.number, gain, entry, successor))
    return sorted(found, key=lambda candidate: (candidate.worth, candidate.step))


def total_gain(hidden: Iterable[Candidate]) -> int:
    return sum([candidate.gain for candidate in hidden])


def maskable(ranked: Iterable[Candidate]) -> list[Candidate]:
    """The model's own calls are shown whole or not at all, since it takes them as patterns for the next."""
    return [candidate for candidate in ranked if candidate.entry.role != "assistant"]


@derived
def files_in(reply: Entry) -> dict[str, bool]:
    """The files that its calls read or change, and whether they change them."""
    actions, files = actions_in(reply), dict[str, bool]()
    for call in reply.calls:
        for path in paths_of(call) if actions[call.id] in ("read", "change") else ():
            files[path] = files.get(path, False) or actions[call.id] == "change"
    return files


def _note_files(step: Step, later: _Later) -> int | None:
    """Returns the latest round that named any of the step's files."""
    files = files_in(step.head)
    for path, changes in files.items():
        if changes:
            later.changed.setdefault(path, step.round)
    return max([later.touched.setdefault(path, step.round) for path in files], default=None)


def _note_names(entry: Entry, step: Step, now: int, later: _Later) -> tuple[int, bool]:
    """Returns when a call last drew on the entry, and whether the agent is working down a list in it."""
    names = entry.names.keys()
    used = max([step.round, *map(later.written.pop, names & later.written.keys())])
    if entry.calls:
        written = dict.fromkeys(names, step.round)
        later.written.update(written)
        for name in names & later.drawn.keys():
            del later.drawn[name]  # the agent knew it already
        if now - step.round < tuning.LIST_ROUNDS:
            later.drawn.update(dict.fromkeys(_short_arguments(entry), step.round))
        return used, False
    rounds = {when for value, when in later.drawn.items() if value in entry.names}
    return used, len(rounds) >= tuning.LIST_DRAWS


@derived
def _short_arguments(reply: Entry) -> list[str]:
    """The names that its calls act on, as opposed to those within the text that they write."""
    values = (v for call in reply.calls if not isinstance(call.args, str) for v in call.args.values())
    return [name for v in values if len(text := str(v)) <= BULKY_ARGUMENT for name in names_in(text)]


def _is_being_edited(entry: Entry, step: Step, now: int, later: _Later) -> bool:
    """Whether this is the latest reading of a file that has just been changed."""
    if not entry.call or actions_in(step.head).get(entry.call.id) != "read":
        return False
    paths = set(paths_of(entry.call)) - later.read
    later.read |= paths
    return any(later.changed.get(path, 0) > max(step.round, now - tuning.EDITING_ROUNDS) for path in paths)


def _chance(age: int, unused: int, own_names: int, file_age: int | None) -> float:
    """That one of the next calls needs a message. `own_names` are those that no later message holds."""
    chance = tuning.CHANCE * (1 + own_names) ** tuning.NAMES_POWER
    chance /= (1 + age) ** tuning.AGE_DECAY * (1 + unused) ** tuning.USE_DECAY
    if file_age is not None:
        chance *= tuning.FILE_FACTOR / (1 + file_age) ** tuning.FILE_DECAY
    return float(chance + tuning.FRESH_CHANCE / age**tuning.FRESH_DECAY)


def _kind_factor(entry: Entry, step: Step) -> float:
    """The model goes back to what it wrote itself more than to what it read, and to test output least."""
    actions = actions_in(step.head)
    action = actions.get(entry.call.id) if entry.call else "change" if "change" in actions.values() else None
    return tuning.CHANGE_FACTOR if action == "change" else tuning.CHECK_FACTOR if action == "check" else 1


def _successor(entry: Entry, step: Step, later: _Later) -> str:
    """The handle of a later result that repeats this one, or reads the same file in the same way."""
    if entry.call is None or not entry.text:
        return ""
    if (
        isinstance(entry.message.content, str)
        and (twin := later.by_text.setdefault(entry.text, entry)) is not entry
    ):
        return twin.handle
    if actions_in(step.head).get(entry.call.id) != "read" or entry.failed:
        return ""
    call = entry.call.name, as_json(entry.call.args)
    if (again := later.by_call.get(call)) and supersedes(again, entry):
        return again.handle
    later.by_call[call] = entry
    return ""
