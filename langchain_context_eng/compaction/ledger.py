"""The part of a digest that is computed from the log, and so cannot be invented."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter

from ..history.entry import Entry
from ..history.log import Log
from ..history.markers import source_of
from ..history.pages import INDEX_HANDLE, RECALL_TOOL
from ..history.quoting import brief
from ..history.steps import Step
from ..messages.files import main_argument
from ..printing import printable
from ..tokens.counter import TokenCounter
from .names import STEPS_WEIGHED, name_uses, shown_names, within
from .worth import paths_in

READ_SHARE = 0.12
CALLS_SHARE = 0.15
"""Each of the room that the sections before it have left."""
NAME_DECAY = 0.7
CALL_DECAY = 0.55
"""How fast a name or a call loses its claim to room as it ages."""
_CALL_LINE, _SHORT_ARGUMENT = 200, 24
_HOW_TO_RECALL = f'{RECALL_TOOL} reads any handle back; "{INDEX_HANDLE}" lists them.'


def write_ledger(log: Log, cut: int, room: int, whole: int, shown: Iterable[Entry], *, recall: bool) -> str:
    """For the steps before `cut`, in `room` of the `whole` digest's tokens. `shown` is what stays in view."""
    steps, counter = log.steps[max(0, cut - 2 * STEPS_WEIGHED) : cut], log.counter
    changed, read = _files(log, cut)
    parts = []

    def add(text: str) -> None:
        nonlocal room
        if text:
            parts.append(text)
            room -= counter.text(text) + 1

    add(_HOW_TO_RECALL if recall and room > 40 else "")
    # The one list that must be whole, so it may run over.
    add(section("Files changed:", _file_lines(changed), 2 * whole, counter))
    add(section("Files read:", _file_lines(read), int(room * READ_SHARE), counter))
    add(section("Calls made:", _calls(steps, room * CALLS_SHARE), int(room * CALLS_SHARE), counter))
    names = _names(steps[-STEPS_WEIGHED:], room, shown_names(shown), name_uses(log), "\n".join(parts))
    parts.append(section("Names in use, by source:", names, room, counter))
    return "\n\n".join(filter(None, parts))


def section(heading: str, newest_first: Iterable[str], room: int, counter: TokenCounter) -> str:
    """The newest lines that fit, oldest first."""
    lines = within(newest_first, room * 1.25)
    while lines:
        text = "\n".join((heading, *reversed(lines)))
        if (tokens := counter.text(text)) <= room:
            return text
        lines = lines[: min(len(lines) - 1, len(lines) * room // tokens)]
    return ""


def _files(log: Log, cut: int) -> tuple[dict[str, Step], dict[str, Step]]:
    """Those changed and those only read, oldest first, each with the last step to do so."""
    done, changed, read = log.shelf.get("files", (0, {}, {}))
    done, changed, read = (done, dict(changed), dict(read)) if done <= cut else (0, {}, {})
    for step in log.steps[done:cut]:
        if paths_in(step) and not all(result.failed for result in step.entries[1:]):
            for path, changes in paths_in(step).items():
                read.pop(path, None)
                if changes:
                    changed.pop(path, None)
                    changed[path] = step
                elif path not in changed:
                    read[path] = step
    log.shelf["files"] = cut, changed, read
    return changed, read


def _file_lines(files: dict[str, Step]) -> Iterator[str]:
    """The handle leads to the text written, which is in the call, or to the text read."""
    for path, step in reversed(files.items()):
        results = (entry for entry in step.entries if entry.call and main_argument(entry.call) == path)
        source = step.head if paths_in(step)[path] else next(results, step.head)
        yield f"- {printable(path)} ({source.handle})"


def _calls(steps: Sequence[Step], room: float) -> list[str]:
    """Short, recent and repeated calls first. Those on files are left to their lists, unless they failed."""
    latest: dict[str, Entry] = {}
    scores: dict[str, float] = {}
    for age, step in enumerate(reversed(steps)):
        for result in step.entries[:0:-1]:
            if result.call and (not paths_in(step) or result.failed):
                if (call := step.head.shelf.get(("line", result.call.id))) is None:
                    call = f"{brief(result.call.name, 64)} {brief(main_argument(result.call), _CALL_LINE)}"
                    step.head.shelf["line", result.call.id] = call
                latest.setdefault(call, result)
                scores[call] = scores.get(call, 0) + ((age + 3) * (len(call) + 30)) ** -CALL_DECAY
    results = {}
    for call in sorted(scores, key=scores.__getitem__, reverse=True):
        result = latest[call]
        results[f"- {call} -> {'failed' if result.failed else 'returned'} ({result.handle})"] = result
    return sorted(within(results, room * 0.85), key=lambda line: -results[line].index)


def _names(
    steps: Sequence[Step], room: int, shown: set[str], uses: Counter[str], listed: str
) -> Iterator[str]:
    """Those used most and most lately, grouped under the last message to hold them."""
    scored: list[tuple[float, str, Entry]] = []
    for age, step in enumerate(reversed(steps)):
        weight = (age + 6) ** -NAME_DECAY
        for entry in reversed(step.entries):
            scored += [((uses.get(n, 0) + 0.5) * weight, n, entry) for n in entry.names if n not in shown]
            shown.update(entry.names)
    scored.sort(key=itemgetter(0), reverse=True)
    by_source: dict[Entry, list[str]] = {}
    left = room * 2.5  # characters, less what the labels will take
    for _, name, entry in scored:
        if name not in listed:
            if (left := left - len(name) - 1) < 0:
                break
            by_source.setdefault(entry, []).append(name)
    for entry in sorted(by_source, key=lambda entry: -entry.index):
        yield f"- {_label(entry)}: {' '.join(by_source[entry])}"


def _label(source: Entry) -> str:
    """A short argument tells one look-up from another. Long ones are already in the lists above."""
    if source.kind == "record":
        return source.kind  # it reached the log through a rewrite, so recall would not find it
    if not (call := source.call):
        return f"{source.kind} ({source.handle})"
    what = source_of(source) if len(main_argument(call)) <= _SHORT_ARGUMENT else brief(call.name, 64)
    return f"{what} ({source.handle})"
