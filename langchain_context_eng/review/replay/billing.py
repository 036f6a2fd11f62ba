"""The size of requests."""

from __future__ import annotations

from collections.abc import Sequence
from copy import deepcopy
from functools import cache
from typing import NamedTuple

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from ...messages.calls import calls_of
from ...messages.content import as_json, attachments_of, text_of
from ...tokens.counter import TokenCounter
from .wording import wording_of

_FRAMING_TOKENS = 4


class Part(NamedTuple):
    """A message or the tool list, as far as the cache and the reader can tell it from another."""

    kind: str
    wording: str
    tokens: int
    blocks: int = 1


class Meter:
    """Sizes messages. One is shared by all policies on a conversation, so each text is counted once."""

    def __init__(self, counter: TokenCounter) -> None:
        self._counter = counter
        self.tokens = cache(counter.text)
        self._replies: dict[str | None, tuple[object, Part]] = {}

    def part(self, message: BaseMessage) -> Part:
        if not isinstance(message, AIMessage):
            return self._read(message)
        # Comparing a reply with what it was is far cheaper than spelling out its calls at every step.
        now = (message.content, message.tool_calls, message.invalid_tool_calls, message.additional_kwargs)
        known = self._replies.get(message.id)
        if known is None or known[0] != now:
            known = self._replies[message.id] = (deepcopy(now), self._read(message))
        return known[1]

    def _read(self, message: BaseMessage) -> Part:
        wording = wording_of(message)
        tokens = _FRAMING_TOKENS + self.tokens(wording)
        if attachments := attachments_of(message):
            count = self._counter.message
            tokens += count(HumanMessage(list(attachments))) - count(HumanMessage(""))
        return Part(message.type, wording, tokens, bool(text_of(message)) + len(calls_of(message)) or 1)

    def request(self, tools: Sequence[object], messages: Sequence[BaseMessage]) -> list[Part]:
        schemas = as_json(tools)
        return [Part("tools", schemas, self.tokens(schemas)), *map(self.part, messages)]
