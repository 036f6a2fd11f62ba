"""The ledger: the part of a record that is computed from the log, and so cannot be invented."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple

from ..history.entry import Entry
from ..history.markers import source_of
from ..history.outcomes import actions_in, outcome_of
from ..history.pages import RECALL_TOOL
from ..history.quoting import brief
from ..history.steps import Step
from ..history.view import View
from ..messages.actions import action_of, command_of
from ..messages.files import main_argument, paths_of
from ..printing import printable
from . import tuning
from .deeds import Deed, deeds_before, deeds_in
from .names import claim_of, is_telling, name_uses, shown_names, within
from .sections import ESTIMATE_SLACK, section
from .side_effects import list_side_effects
from .task_list import list_tasks

_HOW_TO_RECALL = f"{RECALL_TOOL} reads any handle back, and finds text by query."
_REASONS = ("description=", "explanation=")  # why the model looked, which some tools ask it to say
_SHORT_ARGUMENT = 24  # characters
_CHARACTERS_PER_NAME_TOKEN = 3.2  # less what the labels take


class _Name(NamedTuple):
    claim: float
    text: str
    source: Entry


def write_ledger(view: View, room: int, deeds_room: int, *, recall: bool) -> str:
    """For a folded view with no record yet. What was done may run over `room`, up to `deeds_room`."""
    log, counter = view.log, view.log.counter
    in_view = {step.number for step in view.steps}
    first = max(0, view.folded - tuning.STEPS_WEIGHED)
    steps = [step for step in log.steps[first : view.folded] if step.number not in in_view]
    deeds = deeds_before(log, view.folded)
    deeds_room = max(deeds_room, room)
    tasks, effects = list_tasks(deeds.effects, deeds_room // 2, counter)
    effects = [deed for deed in effects if not (deed.result and deed.result.step in in_view)]
    read = {path: result for path, result in deeds.read.items() if result.step not in in_view}
    parts: list[str] = []

    def add(text: str) -> int:
        parts.extend(filter(None, [text]))
        return counter.text(text) + bool(text)

    used = add(tasks)
    for_files = (deeds_room - used) // (2 if effects else 1)
    used += add(section("Files changed:", _files(deeds.changed), for_files, counter))
    used += add(list_side_effects(effects, deeds_room - used, counter))
    room = max(room - used, room // 2)
    room -= add(section("Files read:", _files(read), int(room * tuning.READ_SHARE), counter))
    checks = (_brief_line(deed) for deed in reversed(deeds.checks.values()))
    room -= add(section("Checks run:", checks, int(room * tuning.CHECKS_SHARE), counter))
    looks = int(room * tuning.LOOKS_SHARE)
    room -= add(section("Looked up:", _looks(steps, looks), looks, counter))
    names = _names(steps, room, shown_names(view.entries), name_uses(log), "\n".join(parts))
    add(section("Names that came up, by source:", names, room, counter))
    return "\n\n".join([*parts, *[_HOW_TO_RECALL] * (recall and bool(parts))])


def _files(files: dict[str, Entry]) -> Iterator[str]:
    """The handle leads to the text written, which is in the call, or to the text read."""
    return (f"- {printable(path)} ({source.handle})" for path, source in reversed(files.items()))


def _looks(steps: Sequence[Step], room: int) -> list[str]:
    """Newest first, of those that are short, recent or repeated. A file that failed to open is among them."""
    latest: dict[str, Deed] = {}
    scores: dict[str, float] = {}
    for age, step in enumerate(reversed(steps)):
        for deed in deeds_in(step):
            action = actions_in(step.head)[deed.call.id]
            if not deed.result or action in ("effect", "thought", "check"):
                continue
            if action == "look" or outcome_of(deed.result).kind == "failed":
                call = _brief_call(deed)
                latest.setdefault(call, deed)
                claim = (age + tuning.CALL_GRACE) * (len(call) + tuning.CALL_FRAME)
                scores[call] = scores.get(call, 0) + claim**-tuning.CALL_DECAY
    best = map(latest.__getitem__, sorted(scores, key=scores.__getitem__, reverse=True))
    places = {_brief_line(deed): deed.result.index for deed in best if deed.result}
    return sorted(within(places, room / ESTIMATE_SLACK), key=places.__getitem__, reverse=True)


def _brief_line(deed: Deed) -> str:
    """Of its result, only whether it failed."""
    result = deed.result
    ending = f"{' -> FAILED' * (outcome_of(result).kind == 'failed')} ({result.handle})" if result else ""
    return f"- {_brief_call(deed)}{ending}"


def _brief_call(deed: Deed) -> str:
    arguments = (argument for argument in deed.arguments if not argument.startswith(_REASONS))
    return " ".join((brief(deed.call.name, 64), *arguments))


def _names(steps: Sequence[Step], room: int, shown: set[str], uses: Counter[str], listed: str) -> list[str]:
    """Those used most and most lately, grouped under the last source to hold them. The newest comes first."""
    found: list[_Name] = []
    for age, step in enumerate(reversed(steps)):
        weight = (age + tuning.NAME_GRACE) ** -tuning.NAME_DECAY
        for entry in reversed(step.entries) if step.head.calls else ():
            new = [name for name in entry.names if name not in shown]
            shown.update(new)
            found += [_Name(claim_of(name, uses) * weight, name, entry) for name in new]
    found.sort(key=attrgetter("claim"), reverse=True)
    by_source: dict[Entry, list[str]] = {}
    left = room * _CHARACTERS_PER_NAME_TOKEN
    for each in found:
        if each.text not in listed and is_telling(each.text):
            if (left := left - len(each.text) - 1) < 0:
                break
            by_source.setdefault(each.source, []).append(each.text)
    by_label: dict[str, list[str]] = {}
    for source in sorted(by_source, key=lambda entry: -entry.index):
        by_label.setdefault(_label(source), []).extend(by_source[source])
    return [f"- {label}: {' '.join(names)}" for label, names in by_label.items()]


def _label(source: Entry) -> str:
    """A file by its name, and a look-up by its short argument. Other calls go together, by tool."""
    call = source.call or source.calls[0]
    if (paths := paths_of(call)) and action_of(call) in ("read", "change"):
        return printable(paths[0].rpartition("/")[2])
    if source.call and len(main_argument(call)) <= _SHORT_ARGUMENT and not paths and command_of(call) is None:
        return f"{source_of(source)} ({source.handle})"
    return brief(call.name, 64)
