"""What the folded steps did: the files that they changed and read, and their other calls."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import Literal, NamedTuple

from ..derived import Slot, derived
from ..history.entry import Entry
from ..history.log import Log
from ..history.outcomes import NO_RESULT, Ending, actions_in, outcome_of
from ..history.quoting import brief, safe_cut
from ..history.steps import Step
from ..messages.actions import command_of
from ..messages.calls import Call
from ..messages.content import as_json
from ..messages.files import paths_of

# In characters.
_COMMAND, _LINE, _VALUE, _PROSE, _SHORT_RESULT = 200, 320, 120, 48, 80
_MOST_FIELDS = 100
_VERDICTS = {
    "failed": "FAILED: ",
    "running": "still running then: ",
    "refused": "not run, because the user refused it. Do not try it again unasked: ",
    "answered": "the user answered: ",
}


class Deed(NamedTuple):
    call: Call
    reply: Entry
    result: Entry | None

    @property
    def arguments(self) -> tuple[str, ...]:
        """Each in brief."""
        return _arguments_in(self.reply)[self.call.id]

    @property
    def ending(self) -> Ending | Literal["unknown"]:
        """A call with no result may have run all the same."""
        return "unknown" if not self.result or self.result.text == NO_RESULT else outcome_of(self.result).kind

    def line(self, without: frozenset[str] = frozenset()) -> str:
        arguments = " ".join(argument for argument in self.arguments if argument not in without)
        return f"- {brief(self.call.name, _VALUE)} {arguments} -> {_ending(self)}"


@dataclass
class Deeds:
    """Of a log's first steps, oldest first."""

    steps: int = 0
    changed: dict[str, Entry] = field(default_factory=dict)
    """By file, the reply that last changed it."""
    read: dict[str, Entry] = field(default_factory=dict)
    """By file that was only read, the latest result."""
    checks: dict[tuple[str, ...], Deed] = field(default_factory=dict)
    """By command, the latest run of each test, build or linter."""
    effects: list[Deed] = field(default_factory=list)
    """The calls that may have had a side effect, and those that went wrong in a way that matters."""


_DEEDS: Slot[Deeds] = Slot()


def deeds_before(log: Log, cut: int) -> Deeds:
    known = _DEEDS.get(log)
    if known is None or known.steps > cut:
        known = Deeds()
    deeds = Deeds(cut, dict(known.changed), dict(known.read), dict(known.checks), list(known.effects))
    for step in log.steps[known.steps : cut]:
        for deed in deeds_in(step):
            _add(deeds, deed)
    # The latest step may yet get a result.
    return _DEEDS.put(log, deeds) if cut <= log.newest else deeds


def deeds_in(step: Step) -> list[Deed]:
    results = {result.call.id: result for result in step.entries[1:] if result.call}
    return [Deed(call, step.head, results.get(call.id)) for call in step.head.calls]


def _add(deeds: Deeds, deed: Deed) -> None:
    action = actions_in(deed.reply)[deed.call.id]
    ending, paths = deed.ending, paths_of(deed.call)
    if action == "effect" or ending in ("refused", "answered") or (ending == "running" and action == "check"):
        deeds.effects.append(deed)
    elif action == "check":
        deeds.checks.pop(deed.arguments, None)
        deeds.checks[deed.arguments] = deed
    elif action == "change" and ending not in ("failed", "unknown"):
        for path in paths:
            deeds.read.pop(path, None)
            deeds.changed.pop(path, None)
            deeds.changed[path] = deed.reply
    elif action == "read" and deed.result and ending == "returned":
        for path in (path for path in paths if path not in deeds.changed):
            deeds.read.pop(path, None)
            deeds.read[path] = deed.result


@derived
def _arguments_in(reply: Entry) -> dict[str, tuple[str, ...]]:
    return {call.id: _arguments(call) for call in reply.calls}


def _arguments(call: Call) -> tuple[str, ...]:
    if isinstance(call.args, str):
        return (brief(call.args, _COMMAND),)
    if (command := command_of(call)) is not None:
        return (_both_ends(command),)
    described = [
        f"{brief(key, _PROSE)}={_value(value)}" for key, value in islice(_fields(call.args), _MOST_FIELDS)
    ]
    # Short arguments are what tells one call from another, so long ones give way first.
    room, fitting = _LINE, set()
    for argument in sorted(described, key=len):
        if (room := room - len(argument)) >= 0:
            fitting.add(argument)
    return tuple(argument for argument in described if argument in fitting)


def _both_ends(command: str) -> str:
    """What follows a long commit message or payload, such as a push or an address, counts too."""
    if len(command) <= _COMMAND:
        return brief(command, _COMMAND)
    end = command[safe_cut(command, len(command) - _COMMAND // 4, forward=True) :]
    return f"{brief(command, _COMMAND * 3 // 4)} {brief(end, _COMMAND)}".rstrip()


def _fields(args: Mapping[str, object]) -> Iterator[tuple[str, object]]:
    """A large payload is taken apart, so that its body does not crowd out its recipient."""
    for key, value in args.items():
        if isinstance(value, dict) and len(as_json(value)) > _VALUE:
            yield from _fields(value)
        else:
            yield str(key), value


def _value(value: object) -> str:
    if not isinstance(value, str):
        return brief(as_json(value), _VALUE)
    shown = brief(value, _VALUE if len(value) <= _VALUE else _PROSE)
    return f'"{shown}"' if " " in shown else shown


def _ending(deed: Deed) -> str:
    if (result := deed.result) is None or deed.ending == "unknown":
        return "no result was recorded"
    kind, line = outcome_of(result)
    said = line or _gist(result)
    is_whole = said == result.text.strip() and isinstance(result.message.content, str)
    return _VERDICTS.get(kind, "") + (said if is_whole else f"{said} ({result.handle})")


@derived
def _gist(result: Entry) -> str:
    # Output that opens with a banner, as a test run's does, gives its verdict at the end.
    has_banner = result.text.lstrip().startswith(("====", "----", "****")) and "\n" in result.text
    gist = result.text.rstrip().rpartition("\n")[2].strip("=-* ") if has_banner else ""
    return brief(gist or result.text, _SHORT_RESULT)
