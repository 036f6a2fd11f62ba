"""A saved conversation, mended into something that an agent loop can act out.

The mending is the same for every policy, so any fault in a request is the policy's own.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, dropwhile
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from ...history.pages import RECALL_TOOL, SEARCH_TOOL
from ...messages.calls import Call, calls_of
from ...messages.content import CALL_BLOCKS, attachments_of, blocks_of, role_of, text_of
from ...printing import printable
from ...tokens.counter import DEFAULT_COUNTER
from ..saved.loader import Conversation
from ..timeline import with_look_ups
from .wording import quotations_in, wording_of

NO_RESULT = "[no result recorded]"


@dataclass
class Step:
    """One recorded model call."""

    said: list[BaseMessage]
    """The user's turns since the reply before."""
    reply: AIMessage
    sent_at: float = 0.0
    """On the recording's clock, which stands still where it has no times."""
    results: dict[str, ToolMessage] = field(default_factory=dict)
    unseen: list[str] = field(default_factory=list)
    """The wording of what the model has yet to be shown."""
    sources: dict[str, list[str]] = field(default_factory=dict)
    """The wording of earlier messages, each with what the reply's calls quote from it."""


class Script:
    def __init__(self, conversation: Conversation) -> None:
        messages = with_look_ups(conversation.messages, DEFAULT_COUNTER)
        self.name = conversation.name
        self.system = "\n".join(text_of(m) for m in messages if role_of(m) == "system")
        self.steps = _steps(messages, conversation.times)
        if not self.steps:
            raise ValueError(f"{self.name}: nothing to replay: no assistant turn follows a user turn")
        _trace_quotations(self.steps)
        self.tools: dict[str, dict[str, Any]] = {
            printable(tool["function"]["name"]): tool["function"] for tool in conversation.tools
        }
        for step in self.steps:
            for call in step.reply.tool_calls:
                self.tools.setdefault(call["name"], {})

    def exchanges(self) -> Iterator[list[Step]]:
        """The steps of each invocation of the agent."""
        exchange: list[Step] = []
        for step in self.steps:
            if exchange and (step.said or not exchange[-1].results):
                yield exchange
                exchange = []
            exchange.append(step)
        yield exchange


def _steps(messages: Sequence[BaseMessage], times: Sequence[float | None]) -> list[Step]:
    steps: list[Step] = []
    said: list[BaseMessage] = []
    unanswered: dict[str, list[tuple[Step, str]]] = {}
    used_ids: set[str] = set()
    timed = zip(messages, _latest_before_each(times, len(messages)), strict=False)
    turns = ((m, at) for m, at in timed if isinstance(m, ToolMessage) or _says_something(m))
    for message, sent_at in dropwhile(lambda turn: role_of(turn[0]) != "user", turns):
        if isinstance(message, ToolMessage):
            if waiting := unanswered.get(message.tool_call_id):
                step, call_id = waiting.pop(0)
                recorded = {"content": message.content, "status": message.status}
                step.results[call_id] = step.results[call_id].model_copy(update=recorded)
        elif role_of(message) == "user":
            said.append(HumanMessage(message.content, response_metadata=message.response_metadata))
        elif role_of(message) == "assistant":
            step = Step(said, _without_calls(message), sent_at)
            steps.append(step)
            said = []
            made: dict[str, list[tuple[Step, str]]] = {}
            for call in calls_of(message):
                made.setdefault(call.id, []).append((step, _add_call(step, call, used_ids)))
            unanswered.update(made)  # a reused id belongs to the nearest call
    return steps


def _latest_before_each(times: Sequence[float | None], count: int) -> Iterator[float]:
    """A request goes when the message before its reply has come. Failing that, the reply's time serves."""
    latest = next((time for time in times if time is not None), 0.0)
    known = [*times, *[None] * (count - len(times))]
    for before, own in zip([None, *known], known, strict=False):
        if (time := own if before is None else before) is not None:
            latest = max(latest, time)
        yield latest


def _says_something(message: BaseMessage) -> bool:
    return bool(text_of(message).strip() or calls_of(message) or attachments_of(message))


def _without_calls(message: BaseMessage) -> AIMessage:
    if isinstance(message.content, str):
        return AIMessage(message.content)
    return AIMessage([block for block in blocks_of(message) if block.get("type") not in CALL_BLOCKS] or "")


def _add_call(step: Step, call: Call, used_ids: set[str]) -> str:
    call_id = call.id
    while not call_id or call_id in used_ids:
        call_id = f"{call_id or 'call'}_{len(used_ids)}"
    used_ids.add(call_id)
    name = printable(call.name) or "unnamed"
    args = call.args if isinstance(call.args, dict) else {"input": call.args}
    step.reply.tool_calls.append({"type": "tool_call", "id": call_id, "name": name, "args": args})
    step.results[call_id] = ToolMessage(NO_RESULT, tool_call_id=call_id, name=name)
    return call_id


def _trace_quotations(steps: Sequence[Step]) -> None:
    """Finds the newest source of each quotation. No policy changes that, so it is done once."""
    texts: list[str] = []
    replies_at = []
    results: list[BaseMessage] = []
    for step in steps:
        # Results that the user interrupted went to the model in a request that the recording lacks.
        # Our look-ups are answered afresh in each request, and need not match the recording.
        fixed = [result for result in results if result.name not in (RECALL_TOOL, SEARCH_TOOL)]
        step.unseen = list(map(wording_of, step.said or fixed))
        texts += map(wording_of, (*results, *step.said, step.reply))
        replies_at.append(len(texts) - 1)
        results = list(step.results.values())
    log = "\n".join(texts)  # no quotation holds a line break
    starts = [0, *accumulate(len(text) + 1 for text in texts)]
    for step, index in zip(steps, replies_at, strict=True):
        for quotation in quotations_in(step.reply):
            if (found := log.rfind(quotation, 0, starts[index])) >= 0:
                step.sources.setdefault(texts[bisect_right(starts, found) - 1], []).append(quotation)
