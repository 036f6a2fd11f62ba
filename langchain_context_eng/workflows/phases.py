"""How far the work on the user's latest turn has come, read from the log."""

from __future__ import annotations

from collections import Counter
from itertools import takewhile
from typing import Literal, NamedTuple

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from ..history.log import Log
from ..messages.metadata import tagged

Phase = Literal["research", "revision", "synthesis", "done"]


class Work(NamedTuple):
    phase: Phase
    model_calls: dict[str, int]
    """By phase."""
    tool_rounds: int
    send_backs: int


def opening(phase: Phase, text: str, after: BaseMessage) -> list[BaseMessage]:
    """The messages of ours that begin a phase. The engine takes them for records, not for a user turn."""
    note = tagged(HumanMessage(f"[This is not the user speaking. {text}]"), kind="record", phase=phase)
    # A structured answer ends with a result, and strict providers take no user turn after one.
    bridge = [tagged(AIMessage("That is my answer."), kind="record")] * (after.type != "ai")
    return [*bridge, note]


def work_in(log: Log) -> Work:
    entries = list(takewhile(lambda entry: entry.kind != "user", reversed(log.entries)))[::-1]
    phase: Phase = "research"
    calls: Counter[str] = Counter()
    for entry in entries:
        phase = entry.tags.get("phase", phase)
        if entry.kind == "assistant":
            calls[phase] += 1
    if entries and entries[-1].role == "assistant" and not entries[-1].calls:
        phase = "done"
    send_backs = sum(entry.tags.get("phase") == "revision" for entry in entries)
    return Work(phase, dict(calls), sum(bool(entry.calls) for entry in entries), send_backs)
