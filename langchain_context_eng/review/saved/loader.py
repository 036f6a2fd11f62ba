"""The two public loaders."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import BaseMessage

from ...messages.calls import calls_of
from ...messages.content import text_of
from .errors import LoadError, located
from .layouts import Layout, find_conversations
from .source import Source, name_of, read_entries
from .tools import find_tools, read_tools
from .turns import read_turn


@dataclass(frozen=True)
class Conversation:
    """A saved conversation, with any faults that it was saved with."""

    messages: list[BaseMessage]
    tools: list[dict[str, Any]] = field(default_factory=list)
    """OpenAI function schemas; empty if the file holds none."""
    name: str = "conversation"
    """The path as it was given, or the stream's name."""
    times: list[float | None] = field(default_factory=list)
    """When each message came, in seconds on the file's own clock, or None. Empty if the file has no times."""


def load_conversation(source: Source) -> Conversation:
    """Loads a conversation from a path or a binary file object, telling the format from the content.

    Raises:
        LoadError: The file is unreadable, broken, over a limit or in an unknown format.
    """
    name = name_of(source)
    with located(name):
        layouts = find_conversations(read_entries(source))
        # A request log or a state history holds the same conversation at several lengths.
        fullest = max(layouts, key=lambda layout: len(layout.messages))
        messages = _read_messages(fullest)
        if not messages:
            raise LoadError("the file holds no messages")
        for layout in layouts:
            if layout is not fullest and not _starts_with(messages, _read_messages(layout)):
                raise LoadError(
                    f"{layout.place}: a different conversation from the one at {fullest.place}; "
                    "save each in a file of its own"
                )
        tools = read_tools(fullest.tools) if fullest.tools else []
        times = fullest.seconds if fullest.seconds and len(fullest.seconds) == len(messages) else []
        return Conversation(messages, tools, name, times)


def load_tools(source: Source) -> list[dict[str, Any]]:
    """Loads OpenAI, Anthropic or MCP tool definitions, as OpenAI function schemas.

    Raises:
        LoadError: The file is unreadable, broken, over a limit or holds something else.
    """
    with located(name_of(source)):
        return find_tools(read_entries(source))


def _read_messages(layout: Layout) -> list[BaseMessage]:
    messages = []
    for place, value in layout.messages:
        with located(place):
            messages += read_turn(value)
    return messages


def _starts_with(messages: list[BaseMessage], start: list[BaseMessage]) -> bool:
    # Compared by what they say, since cache marks move from one request to the next.
    return len(start) <= len(messages) and all(
        (a.type, text_of(a), calls_of(a)) == (b.type, text_of(b), calls_of(b))
        for a, b in zip(messages, start, strict=False)
    )
