"""Adding cache marks to a request that may already have some, so that it stays valid."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, takewhile
from typing import Any

from langchain_core.messages import BaseMessage

from ..messages.content import role_of
from .cache_rules import HOUR, CacheRules, seconds_in
from .clients import Client, Dialect
from .mark_formats import CONTROL, is_ours, marked, marks_in, marks_on, unmarked


@dataclass(frozen=True)
class Mark:
    end: int
    """How many messages the cached prefix holds. With none, it is the tools."""
    long: bool = False
    """Whether it asks for the long-lived cache."""


@dataclass(frozen=True)
class Marked:
    messages: list[BaseMessage]
    marks: list[Mark]
    """All that the request now has, whoever placed them."""


def with_marks(
    messages: Sequence[BaseMessage], wanted: Sequence[Mark], rules: CacheRules, others: Sequence[Mark] = ()
) -> Marked:
    """Places as many of `wanted`, best first, as there is room for. Nobody else's marks are changed.

    A mark moves back to the nearest message that can take one. `others` are those outside the messages.
    """
    sent, theirs = list(messages), marks_inside(messages)
    stale = {mark.end for mark in theirs if is_ours(messages[mark.end - 1])}
    for end in stale:
        sent[end - 1] = unmarked(sent[end - 1])
    marks = [*others, *(mark for mark in theirs if mark.end not in stale)]
    for wish in wanted:
        if rules.dialect is None or len(marks) >= rules.most_marks:
            break
        taken = {mark.end for mark in marks}
        for end in range(min(wish.end, len(sent)), 0, -1):
            if end in taken:
                break
            # Long-lived marks must come before short-lived ones.
            must = any(mark.long and mark.end > end for mark in marks)
            may = all(mark.long for mark in marks if mark.end < end)
            ttl = rules.long_life.ttl if rules.long_life and may and (must or wish.long) else None
            if must and not ttl:
                break
            if copy := marked(sent, end - 1, rules.dialect, ttl):
                sent[end - 1] = copy
                marks.append(Mark(end, bool(ttl)))
                break
    return Marked(sent, marks)


def marks_inside(messages: Sequence[BaseMessage]) -> list[Mark]:
    return [
        Mark(end, _is_long(mark))
        for end, message in enumerate(messages, 1)
        if message.additional_kwargs or not isinstance(message.content, str)
        for mark in marks_in(message)
    ]


def marks_outside(
    client: Client, messages: Sequence[BaseMessage], prompt: Sequence[BaseMessage] = ()
) -> list[Mark]:
    """Those on the tools, on a `prompt` that is sent first, and from the client's `cache_control` option."""
    parts = [
        tool if isinstance(tool, dict) else getattr(tool, "extras", None)
        for tool in client.option("tools") or ()
    ]
    if isinstance(system := client.option("system"), list):  # Converse takes one of its own
        parts += system
    found = chain(*map(marks_on, parts), *map(marks_in, prompt))
    marks = [Mark(0, _is_long(mark)) for mark in found]
    if isinstance(option := client.option(CONTROL), Mapping):
        ends = [len(messages)]
        if client.family.dialect is Dialect.CONVERSE:
            ends += (0, system_length(messages))
        marks += [Mark(end, _is_long(option)) for end in ends]
    return marks


def system_length(messages: Sequence[BaseMessage]) -> int:
    """How many system messages open the request."""
    return len(list(takewhile(lambda message: role_of(message) == "system", messages)))


def _is_long(mark: Mapping[str, Any]) -> bool:
    return (seconds_in(mark.get("ttl")) or 0) >= HOUR
