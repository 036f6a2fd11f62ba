"""A conversation, and making one from saved turns."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, NamedTuple

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from ...messages.calls import calls_of
from ...messages.content import as_json, attachments_of, text_of
from .dialects import UNNAMED
from .errors import located
from .response_items import join_response_items
from .source import Item
from .times import time_of
from .turns import read_turn


class RecordedRequest(NamedTuple):
    """What a model was really sent, where a trace or a thread's states say."""

    length: int
    """How many of the conversation's messages there were by then."""
    messages: list[BaseMessage]
    reason: str = ""
    """Why the engine compacted for this request, if it did and the file says."""


@dataclass(frozen=True)
class Conversation:
    """A saved conversation, with any faults that it was saved with."""

    messages: list[BaseMessage]
    tools: list[dict[str, Any]] = field(default_factory=list)
    """OpenAI function schemas; empty if the file holds none."""
    name: str = "conversation"
    """The path as it was given, or the stream's name. In a file of several, the place follows."""
    times: list[float | None] = field(default_factory=list)
    """When each message came, in seconds on the file's own clock, or None. Empty if the file has no times."""
    format: str = "messages"
    """What the file was read as, such as "LangSmith runs"."""
    notes: list[str] = field(default_factory=list)
    """What the file holds that was left out, and what had to be assumed."""
    requests: list[RecordedRequest] = field(default_factory=list, repr=False)
    """Those that the file records. They differ from `messages` where the agent trimmed or compacted."""


def read_turns(turns: Iterable[Item], **fields: Any) -> Conversation:
    messages: list[BaseMessage] = []
    times: list[float | None] = []
    for turn in join_response_items(turns):
        with located(turn.place):
            read = read_turn(turn.value)
        messages += read
        times += [time_of(turn)] * len(read)
    return Conversation(messages, times=times, **fields)


def system_length(messages: Sequence[BaseMessage]) -> int:
    return next((index for index, message in enumerate(messages) if message.type != "system"), len(messages))


def wording_of(message: BaseMessage) -> int:
    """A hash of what a message says. Ids and cache marks are left out, as they change between copies."""
    calls = [(call.name, call.args) for call in calls_of(message)]
    media = [{**block, "cache_control": None} for block in attachments_of(message) if message.type == "human"]
    return hash((message.type, text_of(message), as_json([calls, media]) if calls or media else ""))


def prefixes_of(messages: Iterable[BaseMessage]) -> list[int]:
    """A hash of each start of the conversation, from the empty one on."""
    return list(accumulate(map(wording_of, messages), lambda so_far, more: hash((so_far, more)), initial=0))


def name_calls(messages: Sequence[BaseMessage]) -> None:
    """Gives ids where a format has none. A result answers the first open call to its tool."""
    waiting: dict[str, str] = {}
    for index, message in enumerate(messages):
        if isinstance(message, AIMessage):
            waiting = {}
            calls: list[Any] = [*message.tool_calls, *message.invalid_tool_calls]
            for number, call in enumerate(calls):
                call["id"] = f"call_{index}_{number}" if call["id"] == UNNAMED else call["id"]
                waiting[call["id"]] = call["name"]
        elif isinstance(message, ToolMessage):
            if message.tool_call_id == UNNAMED:
                matches = (call_id for call_id, name in waiting.items() if message.name in (None, name))
                message.tool_call_id = next(matches, "")
            waiting.pop(message.tool_call_id, None)
