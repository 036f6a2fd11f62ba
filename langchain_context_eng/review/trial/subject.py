"""One conversation, and the two ways in which it is sent."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

from genson import SchemaBuilder
from langchain_core.language_models import BaseChatModel

from ...compaction.config import ContextStrategy
from ...errors import ContextDoesNotFit
from ...history.pages import RECALL_TOOL
from ...messages.calls import calls_of
from ...messages.content import role_of
from ...messages.reasoning import without_reasoning
from ...providers.window import reply_limit_of, reply_room, window_of
from ...tokens.counter import TokenCounter
from ...tokens.tools import read_tools
from ..saved.loader import Conversation
from ..sending import Sender


@dataclass(frozen=True)
class Settings:
    model: BaseChatModel
    model_limit: int
    budget: int | None
    counter: TokenCounter

    @property
    def room(self) -> int:
        """For a whole history, which has the model's own window even where the view is given less."""
        window = max(self.model_limit, window_of(self.model) or 0)
        return window - reply_room(window, reply_limit_of(self.model))


class Subject:
    def __init__(self, conversation: Conversation, settings: Settings) -> None:
        self.name, self._settings = conversation.name, settings
        # Reasoning is signed by, and means something only to, the model that was recorded.
        self.messages = list(map(without_reasoning, conversation.messages))
        self.inferred_tools = _inferred_tools(conversation, settings.counter)
        prepared = replace(
            conversation, messages=self.messages, tools=[*conversation.tools, *self.inferred_tools]
        )
        given = prepared, settings.model_limit, settings.counter
        recalled = any(call.name == RECALL_TOOL for message in self.messages for call in calls_of(message))
        self.whole = Sender(*given, recall=recalled, strategy=ContextStrategy.NONE)
        """It repairs the history, as any provider needs, and hides nothing."""
        self.view = Sender(*given, settings.budget, model=settings.model)

    def compacted_steps(self) -> list[int]:
        """The positions of the recorded replies that follow the first compaction."""
        replies = list(self._replies())
        for number, position in enumerate(replies):
            try:
                if self.view.request(position).compactions:
                    return replies[number:]
            except ContextDoesNotFit:
                return replies[number:]
        return []

    def that_fit_whole(self, positions: Sequence[int]) -> list[int]:
        counter, room = self._settings.counter, self._settings.room
        tools = read_tools(self.whole.tools, counter).tokens
        before = list(accumulate(map(counter.message, self.messages), initial=tools))
        return [position for position in positions if before[position] <= room]

    def _replies(self) -> Iterator[int]:
        asked, last = False, ""
        for position, role in enumerate(map(role_of, self.messages)):
            if asked and role == "assistant" and last != "assistant":
                yield position
            asked, last = asked or role == "user", role


def _inferred_tools(conversation: Conversation, counter: TokenCounter) -> list[dict[str, Any]]:
    """Many logs hold an agent's calls and not its schemas, and a model can call only what it is offered."""
    known = {RECALL_TOOL, *read_tools(conversation.tools, counter).names}
    builders: dict[str, Any] = {}
    for message in conversation.messages:
        for call in calls_of(message):
            if call.name not in known:
                builder = builders.setdefault(call.name, SchemaBuilder(schema_uri=None))
                builder.add_object(call.args if isinstance(call.args, dict) else {})
    return [
        {"type": "function", "function": {"name": name, "parameters": {"properties": {}, **each.to_schema()}}}
        for name, each in builders.items()
    ]
