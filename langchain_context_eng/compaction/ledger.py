"""The ledger: the part of a record that is computed from the log, and so cannot be invented."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter

from ..history.entry import Entry
from ..history.markers import source_of
from ..history.outcomes import actions_in, outcome_of
from ..history.pages import INDEX_HANDLE, RECALL_TOOL
from ..history.quoting import brief
from ..history.steps import Step
from ..history.view import View
from ..messages.files import main_argument
from ..printing import printable
from ..tokens.counter import TokenCounter
from . import tuning
from .deeds import Deed, deeds_before, deeds_in
from .names import claim_of, name_uses, shown_names, within

_HOW_TO_RECALL = f"{RECALL_TOOL} reads any handle back, and finds text by query."
_DONE = "Calls already made, oldest first. They need no repeating:"
_SHORT_ARGUMENT = 24  # characters
_CHARACTERS_PER_NAME_TOKEN = 2.5  # less what the labels take
_ESTIMATE_SLACK = 1.25


def write_ledger(view: View, room: int, deeds_room: int, *, recall: bool) -> str:
    """For a folded view with no record yet. What was done may run over `room`, up to `deeds_room`."""
    log, counter = view.log, view.log.counter
    in_view = {step.number for step in view.steps}
    first = max(0, view.folded - tuning.STEPS_WEIGHED)
    steps = [step for step in log.steps[first : view.folded] if step.number not in in_view]
    deeds = deeds_before(log, view.folded)
    effects = [deed for deed in deeds.effects if not (deed.result and deed.result.step in in_view)]
    parts: list[str] = []

    def add(text: str) -> int:
        parts.extend(filter(None, [text]))
        return counter.text(text) + bool(text)

    deeds_room = max(deeds_room, room)
    used = add(section("Files changed:", _files(deeds.changed), deeds_room // (2 if effects else 1), counter))
    used += add(_effects(effects, deeds_room - used, counter))
    room = max(room - used, room // 2)
    room -= add(section("Files read:", _files(deeds.read), int(room * tuning.READ_SHARE), counter))
    checks = (_brief_line(deed) for deed in reversed(deeds.checks.values()))
    room -= add(section("Checks run:", checks, int(room * tuning.CHECKS_SHARE), counter))
    looks = int(room * tuning.LOOKS_SHARE)
    room -= add(section("Looked up:", _looks(steps, looks), looks, counter))
    names = _names(steps, room, shown_names(view.entries), name_uses(log), "\n".join(parts))
    add(section("Names in use, by source:", names, room, counter))
    return "\n\n".join([*parts, *[_HOW_TO_RECALL] * (recall and bool(parts))])


def section(heading: str, newest_first: Iterable[str], room: int, counter: TokenCounter) -> str:
    """The newest lines that fit, oldest first."""
    lines = within(newest_first, room * _ESTIMATE_SLACK)
    while lines:
        text = "\n".join((heading, *reversed(lines)))
        if (tokens := counter.text(text)) <= room:
            return text
        lines = lines[: min(len(lines) - 1, len(lines) * room // tokens)]
    return ""


def _files(files: dict[str, Entry]) -> Iterator[str]:
    """The handle leads to the text written, which is in the call, or to the text read."""
    return (f"- {printable(path)} ({source.handle})" for path, source in reversed(files.items()))


def _effects(deeds: Sequence[Deed], room: int, counter: TokenCounter) -> str:
    """Each call, if need be without the arguments that its like all share, and then without the oldest."""
    if not deeds:
        return ""
    text = "\n".join((_DONE, *_counted([deed.line() for deed in deeds])))
    if counter.text(text) <= room:
        return text
    shared = _shared_arguments(deeds)
    lines = [deed.line(shared[deed.call.name]) for deed in deeds]
    tools = ", ".join(
        f"{brief(name, 64)} ×{n}" for name, n in Counter(d.call.name for d in deeds).most_common(8)
    )
    heading = f'{_DONE}\n(In all: {tools}. The handle "{INDEX_HANDLE}" lists any that are missing here.)'
    # Work still running, and what a person said, outlast the rest.
    lasting = {line for line, deed in zip(lines, deeds, strict=True) if _outlasts(deed)}
    ordered = sorted(_counted(lines), key=lasting.__contains__)
    return section(heading, reversed(ordered), room, counter) or heading * (counter.text(heading) <= room)


def _outlasts(deed: Deed) -> bool:
    return deed.result is not None and outcome_of(deed.result).kind in ("running", "refused", "answered")


def _shared_arguments(deeds: Sequence[Deed]) -> dict[str, frozenset[str]]:
    by_tool: dict[str, list[frozenset[str]]] = {}
    for deed in deeds:
        by_tool.setdefault(deed.call.name, []).append(frozenset(deed.arguments))
    return {
        name: frozenset.intersection(*calls) if len(set(calls)) > 1 else frozenset()
        for name, calls in by_tool.items()
    }


def _counted(lines: Sequence[str]) -> list[str]:
    """Equal lines once, where the last of them stood."""
    counts = Counter(reversed(lines))
    return [line if count == 1 else f"{line} (×{count})" for line, count in reversed(counts.items())]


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
                call = " ".join((brief(deed.call.name, 64), *deed.arguments))
                latest.setdefault(call, deed)
                claim = (age + tuning.CALL_GRACE) * (len(call) + tuning.CALL_FRAME)
                scores[call] = scores.get(call, 0) + claim**-tuning.CALL_DECAY
    best = map(latest.__getitem__, sorted(scores, key=scores.__getitem__, reverse=True))
    places = {_brief_line(deed): deed.result.index for deed in best if deed.result}
    return sorted(within(places, room / _ESTIMATE_SLACK), key=places.__getitem__, reverse=True)


def _brief_line(deed: Deed) -> str:
    """Of its result, only whether it failed."""
    result = deed.result
    ending = f"{' -> FAILED' * (outcome_of(result).kind == 'failed')} ({result.handle})" if result else ""
    return f"- {brief(deed.call.name, 64)} {' '.join(deed.arguments)}{ending}"


def _names(
    steps: Sequence[Step], room: int, shown: set[str], uses: Counter[str], listed: str
) -> Iterator[str]:
    """Those used most and most lately, grouped under the last call or result to hold them."""
    scored: list[tuple[float, str, Entry]] = []
    for age, step in enumerate(reversed(steps)):
        weight = (age + tuning.NAME_GRACE) ** -tuning.NAME_DECAY
        for entry in reversed(step.entries) if step.head.calls else ():
            scored += [(claim_of(name, uses) * weight, name, entry) for name in entry.names if name not in shown]
            shown.update(entry.names)
    scored.sort(key=itemgetter(0), reverse=True)
    by_source: dict[Entry, list[str]] = {}
    left = room * _CHARACTERS_PER_NAME_TOKEN
    for _, name, entry in scored:
        if name not in listed:
            if (left := left - len(name) - 1) < 0:
                break
            by_source.setdefault(entry, []).append(name)
    for entry in sorted(by_source, key=lambda entry: -entry.index):
        yield f"- {_label(entry)} ({entry.handle}): {' '.join(by_source[entry])}"


def _label(source: Entry) -> str:
    """A short argument tells one look-up from another. Long ones are already in the lists above."""
    if source.call is None:
        return f"your call to {brief(source.calls[0].name, 64)}"
    is_short = len(main_argument(source.call)) <= _SHORT_ARGUMENT
    return source_of(source) if is_short else brief(source.call.name, 64)
