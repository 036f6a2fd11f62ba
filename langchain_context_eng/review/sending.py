"""What the engine would send in place of a saved conversation."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from langchain_core.messages import AIMessage, BaseMessage
from langsmith import tracing_context

from ..compaction.config import ContextConfig, ContextStrategy
from ..effects import run
from ..engine.call import ModelCall
from ..engine.keeping import keep
from ..engine.outgoing import outgoing
from ..engine.passes import PASSES, prepare
from ..engine.reading import read
from ..errors import ContextDoesNotFit
from ..history.log import Log, read_entries
from ..history.pages import RECALL_TOOL
from ..integrations.standalone import ContextPipeline
from ..memory.recall import recall_context
from ..messages.calls import calls_of
from ..models import ModelLike
from ..scanning.events import ContextCheckEvent, ContextEventCollector
from ..tokens.counter import TokenCounter
from ..tokens.tools import read_tools
from .saved.conversation import system_length
from .saved.loader import Conversation


class Sent(NamedTuple):
    messages: list[BaseMessage]
    compactions: Sequence[ContextCheckEvent]
    refusal: str = ""
    """From `each_request`, which goes on after a request that cannot fit."""


class _Pipeline(ContextPipeline):
    def each_request(self, history: Sequence[BaseMessage], lengths: Iterable[int]) -> Iterator[Sent]:
        """As `invoke` on each start of the history, without its check of all earlier messages for edits."""
        counter, start = self.engine.counter, system_length(history)
        so_far, log = list(history[:start]), Log(counter)
        log.messages, log.system = so_far, list(read_entries(history, range(start), counter, {}))
        for length in lengths:
            new = range(len(so_far), length)
            so_far += history[new.start : length]
            log = log.extended(read_entries(history, new, counter, {}), in_place=True)
            call = ModelCall.of(self.engine, [], {}, self._tools, self._provider)
            call.messages, call.given, call.give_back = so_far, log, lambda: None
            yield _sent(call)


def _sent(call: ModelCall) -> Sent:
    events: list[ContextCheckEvent] = []

    def collect(call: ModelCall) -> None:
        events.extend(each.event for each in call.reports if each.event.event_type == "compaction")
        call.reports.clear()  # a simulation's events belong in no log or trace

    try:
        with tracing_context(enabled=False):
            run(prepare(call, [*(each for each in PASSES if each is not read), collect]))
    except ContextDoesNotFit as error:
        return Sent([], [], str(error))
    sent = outgoing(call)
    run(keep(call))
    return Sent(sent, events)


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
        self._pipeline = _Pipeline(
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

    def each_request(self, lengths: Iterable[int]) -> Iterator[Sent]:
        """`request` for each of these rising lengths, in time that grows linearly."""
        return self._pipeline.each_request(self._history, lengths)


def _without_usage(message: BaseMessage) -> BaseMessage:
    """Saved usage describes requests that the engine did not make, so it must not correct the counter."""
    return message.model_copy(update={"usage_metadata": None}) if isinstance(message, AIMessage) else message
