"""A view, told as how it differs from its history. That is small, and changes only with a compaction."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any, TypedDict

from langchain_core.messages import AIMessage, BaseMessage

from ..history.decisions import FORMAT, check_version
from ..messages.content import as_bytes, as_json

_SENT_FIELDS = (
    *("type", "role", "id", "name", "content", "additional_kwargs"),
    *("tool_calls", "invalid_tool_calls", "tool_call_id", "status"),
)
ById = Mapping[str | None, BaseMessage]


class Layout(TypedDict):
    version: int
    head: list[BaseMessage | str]
    """The view's first messages. A string is the id of one that the history holds."""
    after: str | None
    """The rest of the view is the history after the message with this id, or all of it."""
    last_reply: str | None
    """The id of the history's last message, if that is a reply."""


def layout_of(view: Sequence[BaseMessage], history: Sequence[BaseMessage], by_id: ById) -> Layout:
    shared = sum(takewhile(bool, map(_are_alike, reversed(view), reversed(history))))
    head = view[: len(view) - shared]
    return {
        "version": FORMAT,
        "head": [m.id if m.id and m.id in by_id and _are_alike(m, by_id[m.id]) else m for m in head],
        "after": history[-shared - 1].id if shared < len(history) else None,
        "last_reply": _last_reply(history),
    }


def hash_of(layout: Layout) -> str:
    head = [part if isinstance(part, str) else _substance(part) for part in layout["head"]]
    return hashlib.blake2b(as_bytes(as_json({**layout, "head": head})), digest_size=8).hexdigest()


def was_answered(layout: Layout, history: list[BaseMessage]) -> bool:
    check_version(layout)
    return _last_reply(history) not in (None, layout["last_reply"])


def laid_out(layout: Layout, history: list[BaseMessage]) -> list[BaseMessage]:
    """Empty if the history no longer has the message that the layout hangs on."""
    check_version(layout)
    places = {None: -1, **{message.id: place for place, message in enumerate(history)}}
    if layout["after"] not in places:
        return []
    head = [part for part in layout["head"] if not isinstance(part, str) or part in places]
    rest = history[places[layout["after"]] + 1 :]
    return [*(history[places[part]] if isinstance(part, str) else part for part in head), *rest]


def _substance(message: BaseMessage) -> list[Any]:
    return list(map(vars(message).get, _SENT_FIELDS))


def _are_alike(one: BaseMessage, other: BaseMessage) -> bool:
    return one is other or (one.content == other.content and _substance(one) == _substance(other))


def _last_reply(history: Sequence[BaseMessage]) -> str | None:
    return history[-1].id if history and isinstance(history[-1], AIMessage) else None
