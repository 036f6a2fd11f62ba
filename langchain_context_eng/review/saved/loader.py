"""The public loaders."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from .conversation import Conversation, name_calls, prefixes_of
from .errors import LoadError, error_at, located
from .formats import read_conversations
from .plain_text import read_prompt
from .source import Source, name_of, read_items, read_text
from .tools import find_tools

__all__ = ["Conversation", "load_conversation", "load_conversations", "load_tools"]


def load_conversations(source: Source) -> list[Conversation]:
    """Loads each conversation in a path or a binary file object, telling the format from the content.

    A data set, or a project's traces, gives many. Requests or states that continue one another give one.

    Raises:
        LoadError: The file is unreadable, broken, over a limit or in an unknown format.
    """
    name = name_of(source)
    with located(name):
        text = read_text(source)
        prompt = read_prompt(text, name)
        found = [prompt] if prompt else read_conversations(read_items(text))
        conversations = _without_repeats([each for each in found if each.messages])
        if not conversations:
            raise LoadError("the file holds no messages")
    several = len(conversations) > 1
    return [_finished(each, f"{name} ({each.name})" if several else name) for each in conversations]


def load_conversation(source: Source) -> Conversation:
    """Loads a file that holds one conversation. See `load_conversations`.

    Raises:
        LoadError: As `load_conversations` does, and if the file holds several.
    """
    first, *others = load_conversations(source)
    if others:
        raise error_at(
            name_of(source),
            f"the file holds {len(others) + 1:,} different conversations; "
            "save each in a file of its own, or call load_conversations",
        )
    return first


def load_tools(source: Source) -> list[dict[str, Any]]:
    """Loads OpenAI, Anthropic, Gemini, Bedrock or MCP tool definitions, as OpenAI function schemas.

    Raises:
        LoadError: The file is unreadable, broken, over a limit or holds something else.
    """
    with located(name_of(source)):
        return find_tools(read_items(read_text(source)))


def _without_repeats(conversations: list[Conversation]) -> list[Conversation]:
    """A request log or a state history holds a conversation at several lengths. The shorter give times."""
    if len(conversations) < 2:
        return conversations
    holders: dict[int, Conversation] = {}
    kept = set()
    for conversation in sorted(conversations, key=lambda each: -len(each.messages)):
        prefixes = prefixes_of(conversation.messages)
        if fuller := holders.get(prefixes[-1]):
            for index, time in enumerate(conversation.times):
                known = fuller.times[index]
                if time is not None and (known is None or time < known):
                    fuller.times[index] = time
        else:
            kept.add(id(conversation))
            holders.update(dict.fromkeys(prefixes, conversation))
    return [each for each in conversations if id(each) in kept]


def _finished(conversation: Conversation, name: str) -> Conversation:
    for messages in (conversation.messages, *(request.messages for request in conversation.requests)):
        name_calls(messages)
    timed = any(time is not None for time in conversation.times)
    return replace(conversation, name=name, times=conversation.times if timed else [])
