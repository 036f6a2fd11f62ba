"""The part of a digest that is computed from the log, and so cannot be invented."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from ..history.entry import Entry
from ..history.markers import source_of
from ..history.pages import INDEX_HANDLE, RECALL_TOOL
from ..history.quoting import brief
from ..history.steps import Step
from ..messages.files import main_argument
from ..tokens.counter import TokenCounter
from .names import STEPS_WEIGHED, within
from .worth import paths_in

CALLS_SHARE = 0.3
READ_SHARE = 0.15
CALLS_WEIGHED = 200
CALL_DECAY = 0.7
CALL_SIZE = 0.7
NAME_BASE = 0.5
NAME_DECAY = 0.5
_CALL_LINE = 200


def write_ledger(
    steps: Sequence[Step],
    room: int,
    counter: TokenCounter,
    *,
    shown: set[str],
    uses: Counter[str],
    recall: bool,
) -> str:
    """Sections get their room in order of importance. `shown` holds the names that the view still has."""
    changed, read = _files(steps)
    parts = []

    def add(heading: str, lines: Iterable[str], share: float) -> None:
        nonlocal room
        if text := section(heading, lines, int(room * share), counter):
            parts.append(text)
            room -= counter.text(text) + 1

    if recall and room > 40:
        parts.append(f'{RECALL_TOOL} reads any handle back. The handle "{INDEX_HANDLE}" lists all of them.')
        room -= counter.text(parts[0])
    add("Files changed:", changed, 1)
    add("Files read:", read, READ_SHARE)
    calls = list(_calls(steps))
    calls = calls[: len(within((line for _, line in calls), room * CALLS_SHARE * 0.85))]
    add("Calls made:", (line for _, line in sorted(calls, reverse=True)), CALLS_SHARE)
    listed = "\n".join(parts)
    add("Names in use, by where they last occurred:", _names(steps, room, shown, uses, listed), 1)
    return "\n\n".join(parts)


def section(heading: str, newest_first: Iterable[str], room: int, counter: TokenCounter) -> str:
    """The newest lines that fit, oldest first."""
    lines = within(newest_first, room * 1.25)
    while lines:
        text = "\n".join((heading, *reversed(lines)))
        if (tokens := counter.text(text)) <= room:
            return text
        lines = lines[: min(len(lines) - 1, len(lines) * room // tokens)]
    return ""


def _failed(result: Entry) -> bool:
    return vars(result.message).get("status") == "error"


def _files(steps: Sequence[Step]) -> tuple[list[str], list[str]]:
    changed: dict[str, str] = {}
    read: dict[str, str] = {}
    for step in reversed(steps):
        if step.head.calls and (paths := paths_in(step)) and not all(map(_failed, step.entries[1:])):
            for path, changes in paths.items():
                if changes:
                    changed.setdefault(path, step.head.handle)
                elif path not in read:
                    results = (
                        entry for entry in step.entries if entry.call and main_argument(entry.call) == path
                    )
                    read[path] = next(results, step.head).handle
    return _file_lines(changed.items()), _file_lines(item for item in read.items() if item[0] not in changed)


def _file_lines(files: Iterable[tuple[str, str]]) -> list[str]:
    return [f"- {path if path.isprintable() else repr(path)} ({handle})" for path, handle in files]


def _calls(steps: Sequence[Step]) -> Iterator[tuple[int, str]]:
    """Calls on files are left to the lists of files, unless they failed."""
    latest: dict[str, Entry] = {}
    scores: Counter[str] = Counter()
    for age, step in enumerate(reversed(steps[-CALLS_WEIGHED:])):
        for result in reversed(step.entries[1:]):
            if result.call and (_failed(result) or not paths_in(step)):
                if (call := result.facts.get(("call", step.head.key))) is None:
                    call = f"{brief(result.call.name, 60)} {brief(main_argument(result.call), _CALL_LINE)}"
                    result.facts["call", step.head.key] = call
                latest.setdefault(call, result)
                scores[call] += 1 / (age + 3) ** CALL_DECAY / (len(call) + 30) ** CALL_SIZE
    for call, _ in scores.most_common():
        result = latest[call]
        yield result.index, f"- {call} -> {'failed' if _failed(result) else 'ok'} ({result.handle})"


def _names(
    steps: Sequence[Step], room: int, shown: set[str], uses: Counter[str], listed: str
) -> Iterator[str]:
    latest: dict[str, tuple[int, Entry]] = {}
    recent = steps[-STEPS_WEIGHED:]
    for age, step in zip(range(len(recent), 0, -1), recent, strict=True):
        for entry in step.entries:
            latest.update(dict.fromkeys(entry.names, (age, entry)))
    scores = {
        name: (uses[name] + NAME_BASE) / (age + 5) ** NAME_DECAY
        for name, (age, _) in latest.items()
        if name not in shown
    }
    ranked = (name for name in sorted(scores, key=scores.__getitem__, reverse=True) if name not in listed)
    by_source: dict[tuple[int, Entry], list[str]] = {}
    for name in within(ranked, room * 0.7):
        by_source.setdefault(latest[name], []).append(name)
    for (_, entry), names in sorted(by_source.items(), key=lambda item: -item[0][1].index):
        source = source_of(entry).partition(" ")[0] or entry.kind
        yield f"- {source} ({entry.handle}): {' '.join(names)}"
