"""The forms in which Python code can hand over a conversation."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from langgraph.types import StateSnapshot
from pydantic import BaseModel

from ..messages.inputs import as_messages
from ..tokens.counter import TokenCounter
from .saved.checkpoints import read_threads
from .saved.loader import Conversation
from .saved.source import Item


def as_conversation(source: Any, counter: TokenCounter) -> Conversation:
    if isinstance(source, Conversation):
        return source
    if isinstance(source, StateSnapshot):
        source = [source]
    if isinstance(source, Iterable) and not isinstance(source, Mapping | str | BaseModel):
        source = list(source)
        if source and all(isinstance(each, StateSnapshot) for each in source):
            states = [Item(f"states[{index}]", each._asdict()) for index, each in enumerate(source)]
            thread, *others = read_threads(states, counter)
            if others:
                raise ValueError("source holds the states of several threads; give one thread's")
            return thread
    return Conversation(as_messages(source))
