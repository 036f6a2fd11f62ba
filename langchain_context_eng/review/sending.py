"""What the engine would send in place of a saved conversation."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from langchain_core.messages import AIMessage, BaseMessage
from langsmith import tracing_context

from ..compaction.config import ContextConfig, ContextStrategy
from ..history.pages import RECALL_TOOL
from ..integrations.standalone import ContextPipeline
from ..memory.recall import recall_context
from ..messages.calls import calls_of
from ..models import ModelLike
from ..scanning.events import ContextCheckEvent, ContextEventCollector
from ..tokens.counter import TokenCounter
from ..tokens.tools import read_tools
from .saved.loader import Conversation


class Sent(NamedTuple):
    messages: list[BaseMessage]
    compactions: Sequence[ContextCheckEvent]


class Sender:
    """The engine as `ContextMiddleware` sets it up, with no summariser, so that no model is called."""

    def __init__(
        self,
        conversation: Conversation,
        model_limit: int,
        counter: TokenCounter,
        budget: int | None = None,
        *,
        recall: bool = True,
        model: ModelLike | None = None,
        strategy: ContextStrategy = ContextStrategy.PROGRESSIVE,
    ) -> None:
        """`model` is only read, for its prices and the length of its replies."""
        self._history = list(map(_without_usage, conversation.messages))
        self.tools: list[Any] = list(conversation.tools)
        # Many logs hold an agent's calls and not its schemas.
        is_agent = self.tools or any(map(calls_of, self._history))
        if recall and is_agent and RECALL_TOOL not in read_tools(self.tools, counter).names:
            self.tools += read_tools([recall_context], counter).schemas
        config = ContextConfig(optimal_budget=budget, strategy=strategy)
        self._pipeline = ContextPipeline(
            model_limit, model=model, tools=self.tools, scanners=[], counter=counter, config=config
        )

    def request(self, length: int | None = None, then: Sequence[BaseMessage] = ()) -> Sent:
        """The request that follows the conversation's first messages, or all of them, and `then`."""
        events = ContextEventCollector()
        with tracing_context(enabled=False):
            messages = self._pipeline.invoke(
                [*self._history[:length], *map(_without_usage, then)], {"callbacks": [events]}
            )
        return Sent(messages, events.compactions)


def _without_usage(message: BaseMessage) -> BaseMessage:
    """Saved usage describes requests that the engine did not make, so it must not correct the counter."""
    return message.model_copy(update={"usage_metadata": None}) if isinstance(message, AIMessage) else message
