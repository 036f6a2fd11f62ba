"""A conversation's requests. Each is kept as its change from the one before, to take linear space."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from langchain_core.messages import BaseMessage

from ..history.entry import Entry, read_entry
from ..history.reader import read_log
from ..messages.content import role_of
from ..messages.replies import usage_of
from ..providers.prices import Prices
from ..scanning.events import ContextCheckEvent
from ..tokens.counter import TokenCounter
from ..tokens.tools import read_tools
from .saved.loader import Conversation
from .sending import Sender

KINDS = {
    "tools": "Tool definitions",
    "system": "System prompt",
    "user": "User",
    "record": "Record",
    "assistant": "Assistant",
    "tool": "Tool output",
}
_LEAST_CACHED = 1_024  # tokens. Providers cache no shorter prefix.


@dataclass
class Frame:
    """One request."""

    by_kind: dict[str, int] = field(default_factory=lambda: dict.fromkeys(KINDS, 0))
    length: int = 0
    """How many of the conversation's messages there were by then."""
    kept: int = 0
    """It opens with this many messages of the request before, and goes on with `added`."""
    added: list[Entry] = field(default_factory=list)
    cost: float = 0.0
    """In ordinary input tokens, with a prompt cache."""
    reason: str = ""
    """The engine's, for whatever it hid."""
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
        self.window, self.tools = window, read_tools(tools, counter)
        self.frames: list[Frame] = []
        self._counter = counter
        self._shown: list[Entry] = []
        self._by_kind = {**dict.fromkeys(KINDS, 0), "tools": self.tools.tokens}

    def add(self, messages: Sequence[BaseMessage], compactions: Sequence[ContextCheckEvent] = ()) -> Frame:
        kept = self._shared_start(messages)
        frame = self.change(kept, messages[kept:])
        if compactions:
            before, after = compactions[0].tokens_before, compactions[-1].tokens_after
            frame.compaction = f"compacted from {before:,} to {after:,} tokens"
            frame.reason = compactions[-1].metadata.get("reason", "")
        return frame

    def _shared_start(self, messages: Sequence[BaseMessage]) -> int:
        shown, kept = self._shown, 0
        for entry, message in zip(shown, messages, strict=False):
            same = entry.message is message
            if not same and read_entry(message, self._counter, {entry.key: entry}).key != entry.key:
                break
            kept += 1
        # A sliding window that opens on "Yes." again has a later "Yes." there.
        removed = {entry.key for entry in shown[kept:]}
        while kept and shown[kept - 1].key in removed and shown[kept - 1].message is not messages[kept - 1]:
            kept -= 1
        return kept

    def change(self, kept: int, added: Sequence[BaseMessage]) -> Frame:
        removed = self._shown[kept:]
        known = {entry.key: entry for entry in removed}
        entries = [read_entry(message, self._counter, known) for message in added]
        self._shown[kept:] = entries
        for entry in removed:
            self._by_kind[entry.kind] -= entry.tokens
        cached = sum(self._by_kind.values()) if self.frames else 0
        for entry in entries:
            self._by_kind[entry.kind] += entry.tokens
        frame = Frame(self._by_kind.copy(), kept=kept, added=entries)
        cached, prices = cached if cached >= _LEAST_CACHED else 0, Prices()
        frame.cost = cached * prices.cache_read + (frame.tokens - cached) * prices.cache_write
        if removed:
            frame.cache_break = f"{sum(entry.tokens for entry in removed):,} cached tokens forfeited"
        self.frames.append(frame)
        return frame

    def refuse(self, refusal: str) -> Frame:
        self.frames.append(Frame(kept=len(self._shown), refusal=refusal))
        return self.frames[-1]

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


def with_look_ups(messages: Sequence[BaseMessage], counter: TokenCounter) -> list[BaseMessage]:
    """With the text that `recall_context` gave, where the state holds only a pointer to it."""
    filled = list(messages)
    for entry in read_log(messages, counter, "timeline").entries:
        if messages[entry.index].type == "tool":
            filled[entry.index] = entry.message
    return filled


def as_saved(
    messages: Sequence[BaseMessage], tools: Iterable[Any], window: int, counter: TokenCounter
) -> Timeline:
    """Every request holds the whole history so far."""
    timeline, messages = Timeline(tools, window, counter), with_look_ups(messages, counter)
    for before, length in pairwise([0, *request_lengths(messages)]):
        timeline.change(before, messages[before:length]).length = length
    return timeline


def as_sent(messages: Sequence[BaseMessage], sender: Sender, window: int, counter: TokenCounter) -> Timeline:
    """As the engine would send them."""
    timeline, lengths = Timeline(sender.tools, window, counter), request_lengths(messages)
    for length, sent in zip(lengths, sender.each_request(lengths), strict=True):
        frame = (
            timeline.refuse(sent.refusal) if sent.refusal else timeline.add(sent.messages, sent.compactions)
        )
        frame.length = length
    return timeline


def as_recorded(conversation: Conversation, window: int, counter: TokenCounter) -> Timeline:
    timeline = Timeline(conversation.tools, window, counter)
    for request in conversation.requests:
        before = timeline.frames[-1].tokens if timeline.frames else 0
        frame = timeline.add(request.messages)
        frame.length, frame.reason = request.length, request.reason
        if frame.tokens < before:
            frame.compaction = f"down from {before:,} tokens in the request before"
    return timeline


def add_usage(timeline: Timeline, messages: Sequence[BaseMessage]) -> None:
    """For the timeline whose requests the saved replies answered."""
    cached = 0
    for frame in timeline.frames:
        usage = usage_of(messages[frame.length]) if frame.length < len(messages) else {}
        if not usage.get("input_tokens"):
            continue
        frame.reported = usage["input_tokens"]
        # A log only grows, so an expired or rewritten prefix shows in nothing but the provider's figures.
        read = (usage.get("input_token_details") or {}).get("cache_read") or 0
        if read < cached / 2:
            frame.cache_break = f"the provider's cache reads fell from {cached:,} to {read:,} tokens"
        cached = read
