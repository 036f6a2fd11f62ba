"""Getting one action from the model. It may read the history back, and no other tool is run."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from langchain_core.messages import BaseMessage, ToolMessage
from langchain_core.tools import ToolException
from langsmith import tracing_context

from ...errors import ContextDoesNotFit
from ...history.answers import PAGE_TOKENS
from ...history.entry import read_entry
from ...history.pages import RECALL_TOOL
from ...memory.recall import recall, recall_context
from ...messages.calls import Call, calls_of
from ...messages.content import as_bytes, as_json
from ...providers.clients import client_of
from ...tokens.too_long import is_overflow
from ...tokens.tools import read_tools
from .actions import Action, action_in
from .journal import Journal
from .sampling import Step
from .spending import Spend, one_call, spent_on
from .subject import Settings

Arm = Literal["whole", "again", "view"]
"""The whole history, the same once more, and the view."""
ARMS: tuple[Arm, ...] = ("whole", "again", "view")

MOST_LOOK_UPS = 4
"""Rounds of `recall_context` calls before one action."""
_PAGES_IN_A_WINDOW = 8  # about what an agent's engine allows
_REJECTED = (400, 413, 422)  # the fault lies with this request, so others may still be answered


@dataclass(frozen=True)
class Attempt:
    action: Action
    look_ups: int
    spend: Spend


class Unasked(Exception):
    """The journal lacks a reply, and nothing may be spent yet."""

    def __init__(self, estimate: Spend) -> None:
        self.estimate = estimate
        """Of the call, uncached, with a reply as long as the recorded one."""


class Asker:
    def __init__(self, settings: Settings, journal: Journal, identity: Any) -> None:
        """`identity` is whatever, beside the request, decides the model's replies."""
        self._settings, self._journal = settings, journal
        self._client = client_of(settings.model)
        self._identity = as_json([identity, self._client.url])

    def attempt(self, step: Step, arm: Arm, *, spend: bool = True) -> Attempt:
        sender = step.subject.view if arm == "view" else step.subject.whole
        reading: list[BaseMessage] = []
        spent, look_ups = Spend(), 0
        for _ in range(MOST_LOOK_UPS + 1):
            try:
                messages = sender.request(step.position, reading).messages
                reply = self._reply(step, arm, messages, sender.tools, spend)
            except Exception as error:
                if not _is_rejection(error):
                    raise
                return Attempt(Action(failure=f"the request was rejected: {error}"), look_ups, spent)
            spent += spent_on(reply, self._client)
            calls = calls_of(reply)
            if not calls or any(call.name != RECALL_TOOL for call in calls):
                return Attempt(action_in(reply, RECALL_TOOL), look_ups, spent)
            look_ups += len(calls)
            history = [*step.subject.messages[: step.position], *reading, reply]
            reading += [reply, *(self._served(call, history) for call in calls)]
        return Attempt(Action(failure="it was still looking things up"), look_ups, spent)

    def _reply(
        self, step: Step, arm: Arm, messages: list[BaseMessage], tools: Sequence[Any], spend: bool
    ) -> BaseMessage:
        model, counter = self._settings.model, self._settings.counter
        entries, toolset = [read_entry(each, counter) for each in messages], read_tools(tools, counter)
        request = as_json([self._identity, arm, toolset.key, [entry.key for entry in entries]])
        name = hashlib.sha256(as_bytes(request)).hexdigest()
        if reply := self._journal.get(name):
            return reply
        if not spend:
            sent = toolset.tokens + sum(entry.tokens for entry in entries)
            raise Unasked(one_call(self._client, sent, counter.message(step.subject.messages[step.position])))
        with tracing_context(enabled=False):  # only the model was agreed to see these conversations
            reply = (model.bind_tools(tools) if tools else model).invoke(messages)
        self._journal.put(name, reply)
        return reply

    def _served(self, call: Call, history: list[BaseMessage]) -> ToolMessage:
        page_tokens = min(PAGE_TOKENS, self._settings.model_limit // _PAGES_IN_A_WINDOW)
        schema: Any = recall_context.tool_call_schema
        try:
            arguments = schema.model_validate(call.args).model_dump(exclude_unset=True)
            page: Any = recall(history, **arguments, page_tokens=page_tokens)
        except (ToolException, ValueError) as error:
            return ToolMessage(str(error), tool_call_id=call.id, name=RECALL_TOOL, status="error")
        return ToolMessage(page, tool_call_id=call.id, name=RECALL_TOOL)


def _is_rejection(error: Exception) -> bool:
    status = getattr(error, "status_code", None)
    return isinstance(error, ContextDoesNotFit) or is_overflow(error) or status in _REJECTED
