"""The record's list of calls with side effects. An agent may make again any call that it leaves out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from ..history.pages import INDEX_HANDLE
from ..history.quoting import brief
from ..tokens.counter import TokenCounter
from .deeds import Deed
from .sections import section

_HEADING = "Calls already made, oldest first. Those that worked need no repeating:"
_TOOL_NAME = 64  # characters
_TOOLS_COUNTED = 8
_LASTING = ("running", "refused", "answered")
"""Work still running, and what a person said, outlast the rest."""


def list_side_effects(deeds: Sequence[Deed], room: int, counter: TokenCounter) -> str:
    """In full if they fit, then by what tells one from another, and only then without the oldest."""
    if not deeds:
        return ""
    forms: tuple[Callable[[Sequence[Deed]], list[str]], ...] = (_in_full, _without_what_is_shared, _by_tool)
    for form in forms:
        text = "\n".join((_HEADING, *form(deeds)))
        if counter.text(text) <= room:
            return text
    counts = Counter(deed.call.name for deed in deeds).most_common(_TOOLS_COUNTED)
    tools = ", ".join(f"{brief(name, _TOOL_NAME)} ×{count}" for name, count in counts)
    heading = f'{_HEADING}\n(In all: {tools}. The handle "{INDEX_HANDLE}" lists any that are missing here.)'
    lasting = [deed.line() for deed in deeds if deed.ending in _LASTING]
    telling = _telling_arguments(deeds)
    others = [
        f"- {_in_short(deed, telling)}{'' if deed.ending == 'returned' else f' -> {deed.ending}'}"
        for deed in deeds
        if deed.ending not in _LASTING
    ]
    lines = reversed(_counted([*others, *lasting]))
    return section(heading, lines, room, counter) or heading * (counter.text(heading) <= room)


def _in_full(deeds: Sequence[Deed]) -> list[str]:
    return _counted([deed.line() for deed in deeds])


def _without_what_is_shared(deeds: Sequence[Deed]) -> list[str]:
    """The first call to each tool still shows it."""
    shared, first = _shared_arguments(deeds), {deed.call.name: deed for deed in reversed(deeds)}
    return _counted([d.line(frozenset() if d is first[d.call.name] else shared[d.call.name]) for d in deeds])


def _by_tool(deeds: Sequence[Deed]) -> list[str]:
    """One line for all of a tool's calls that worked, where the last of them stood."""
    telling, worked = _telling_arguments(deeds), _by_name([d for d in deeds if d.ending == "returned"])

    def lines() -> Iterator[str]:
        for deed in deeds:
            if deed.ending != "returned":
                yield deed.line()
            elif deed is (calls := worked[deed.call.name])[-1]:
                each = "; ".join(_counted([_told(call, telling) for call in calls]))
                yield f"- {brief(deed.call.name, _TOOL_NAME)} ×{len(calls)}: {each}"

    return _counted(list(lines()))


def _in_short(deed: Deed, telling: dict[str, frozenset[str]]) -> str:
    return f"{brief(deed.call.name, _TOOL_NAME)} {_told(deed, telling)}"


def _told(deed: Deed, telling: dict[str, frozenset[str]]) -> str:
    arguments = [argument for argument in deed.arguments if argument in telling[deed.call.name]]
    return " ".join(arguments or deed.arguments[:1])


def _telling_arguments(deeds: Sequence[Deed]) -> dict[str, frozenset[str]]:
    """By tool: the addresses, ids and amounts that vary, and prose only where nothing else does."""
    shared, telling = _shared_arguments(deeds), {}
    for name, calls in _by_name(deeds).items():
        varying = frozenset(argument for deed in calls for argument in deed.arguments) - shared[name]
        # A value of a few words may be somebody's name.
        short = frozenset(
            argument for argument in varying if argument.count(" ") <= 2 and "…" not in argument
        )
        told_apart = {short.intersection(deed.arguments) for deed in calls}
        telling[name] = short if len(told_apart) == len({deed.arguments for deed in calls}) else varying
    return telling


def _shared_arguments(deeds: Sequence[Deed]) -> dict[str, frozenset[str]]:
    shared = {}
    for name, calls in _by_name(deeds).items():
        kinds = {frozenset(deed.arguments) for deed in calls}
        shared[name] = frozenset.intersection(*kinds) if len(kinds) > 1 else frozenset()
    return shared


def _by_name(deeds: Sequence[Deed]) -> dict[str, list[Deed]]:
    by_name: dict[str, list[Deed]] = {}
    for deed in deeds:
        by_name.setdefault(deed.call.name, []).append(deed)
    return by_name


def _counted(lines: Sequence[str]) -> list[str]:
    """Equal lines once, where the last of them stood."""
    counts = Counter(reversed(lines))
    return [line if count == 1 else f"{line} (×{count})" for line, count in reversed(counts.items())]
