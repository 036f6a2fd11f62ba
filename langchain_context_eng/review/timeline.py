"""Where the tokens go, request by request."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from langchain_core.messages import BaseMessage

from ..errors import ContextDoesNotFit
from ..history.reader import read_log
from ..history.view import View
from ..messages.content import role_of
from ..messages.replies import usage_of
from ..providers.description import Provider
from ..providers.prices import Prices
from ..scanning.events import ContextCheckEvent
from ..scanning.request import Request
from ..tokens.counter import TokenCounter
from ..tokens.tools import read_tools
from ..validators.static.differences import first_difference
from .replay.billing import Part
from .replay.prompt_cache import PromptCache
from .sending import Sender

KINDS = {
    "tools": "Tool definitions",
    "system": "System prompt",
    "user": "User",
    "record": "Digest",
    "assistant": "Assistant",
    "tool": "Tool output",
}


@dataclass
class Frame:
    """One request."""

    by_kind: dict[str, int] = field(default_factory=lambda: dict.fromkeys(KINDS, 0))
    cost: float = 0.0
    """In ordinary input tokens, with a prompt cache."""
    compaction: str = ""
    cache_break: str = ""
    refusal: str = ""
    """Each of these three says what happened, if it did."""
    reported: int | None = None
    """The provider's own count."""

    @property
    def tokens(self) -> int:
        return sum(self.by_kind.values())


class Timeline:
    def __init__(self, tools: Iterable[Any], window: int, counter: TokenCounter) -> None:
        self.window = window
        self.frames: list[Frame] = []
        self.last: Request | None = None
        self._counter, self._tools = counter, read_tools(tools, counter)
        self._cache = PromptCache(Provider(prices=Prices()))
        self._owner = object()

    def add(self, messages: Sequence[BaseMessage], compactions: Sequence[ContextCheckEvent] = ()) -> Frame:
        earlier, tools = self.last, self._tools
        view = View(read_log(messages, self._counter, self._owner), earlier=earlier.view if earlier else None)
        self.last = Request(view, tools)
        parts = [Part("tools", tools.key, tools.tokens), *(Part("", e.key, e.tokens) for e in view.entries)]
        frame = Frame({"tools": tools.tokens, **view.tokens_by_kind}, self._cache.charge(parts).price)
        if compactions:
            before, after = compactions[0].tokens_before, compactions[-1].tokens_after
            frame.compaction = f"compacted from {before:,} to {after:,} tokens"
        if earlier and (difference := first_difference(earlier, self.last)):
            frame.cache_break = f"{difference.forfeited:,} cached tokens forfeited"
        self.frames.append(frame)
        return frame

    @property
    def peak(self) -> int:
        return max(frame.tokens for frame in self.frames)

    def figures(self) -> dict[str, int]:
        frames = self.frames
        return {
            "Largest request": self.peak,
            "Requests over the window": sum(f.tokens > self.window or bool(f.refusal) for f in frames),
            "Tokens sent": sum(frame.tokens for frame in frames),
            "Input cost with a prompt cache": round(sum(frame.cost for frame in frames)),
        }


def request_lengths(messages: Sequence[BaseMessage]) -> list[int]:
    """How many of the messages each request held. One that is still unanswered counts too."""
    replies = [role_of(message) == "assistant" for message in messages]
    pairs = enumerate(pairwise([*replies, True]), 1)
    return [length for length, (last, following) in pairs if following and not last] or [len(messages)]


def as_saved(
    messages: Sequence[BaseMessage], tools: Iterable[Any], window: int, counter: TokenCounter
) -> Timeline:
    """Every request holds the whole history so far."""
    timeline = Timeline(tools, window, counter)
    cached = 0
    for length in request_lengths(messages):
        frame = timeline.add(messages[:length])
        usage = usage_of(messages[length]) if length < len(messages) else {}
        if not usage.get("input_tokens"):
            continue
        frame.reported = usage["input_tokens"]
        # A log only grows, so an expired or rewritten prefix shows in nothing but the provider's figures.
        read = (usage.get("input_token_details") or {}).get("cache_read") or 0
        if read < cached / 2:
            frame.cache_break = f"the provider's cache reads fell from {cached:,} to {read:,} tokens"
        cached = read
    return timeline


def as_sent(messages: Sequence[BaseMessage], sender: Sender, window: int, counter: TokenCounter) -> Timeline:
    timeline = Timeline(sender.tools, window, counter)
    for length in request_lengths(messages):
        try:
            timeline.add(*sender.request(length))
        except ContextDoesNotFit as error:
            timeline.frames.append(Frame(refusal=str(error)))
    return timeline
