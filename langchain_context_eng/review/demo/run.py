"""Running the job through a real agent, and measuring the requests that its model gets."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage

from ...history.pages import RECALL_TOOL
from ...integrations.middleware import ContextMiddleware
from ...memory.recall import recall_context
from ...messages.calls import Call, call_id_of, calls_of
from ...scanning.events import ContextEventCollector
from ...tokens.counter import DEFAULT_COUNTER
from ...tokens.tools import read_tools
from ..saved.loader import Conversation
from ..timeline import Timeline, as_saved, with_look_ups
from .job import SERVICES, SYSTEM_PROMPT, TASK, TOOLS

_MOST_STEPS = 2 * len(SERVICES)


class Outcome(NamedTuple):
    conversation: Conversation
    """The agent's own history, which is never shortened."""
    managed: Timeline
    """The requests that the model got."""
    unmanaged: Timeline
    """The same job with the whole history in every request, and so without any recall."""
    history: list[int]
    """The tokens of the whole history, at each request that the model got."""
    recalls: list[Call]
    task_shown: int
    """Requests that held the task word for word."""


class _Watcher(ContextEventCollector):
    raise_error, ignore_chat_model = True, False

    def __init__(self, window: int, on_request: Callable[[], object]) -> None:
        super().__init__()
        self.timeline = Timeline([*TOOLS, recall_context], window, DEFAULT_COUNTER)
        self.task_shown = 0
        self._on_request = on_request

    def on_chat_model_start(self, serialized: Any, messages: list[list[BaseMessage]], **kwargs: Any) -> None:
        self.timeline.add(messages[0], self.compactions)
        self.events.clear()
        self.task_shown += any(message.text == TASK for message in messages[0])
        self._on_request()


def run_job(model: BaseChatModel | str, window: int, on_request: Callable[[], object]) -> Outcome:
    middleware = ContextMiddleware(model_limit=window)
    agent = create_agent(model, TOOLS, system_prompt=SYSTEM_PROMPT, middleware=[middleware])
    watcher = _Watcher(window, on_request)
    state = agent.invoke(
        {"messages": [HumanMessage(TASK)]}, {"callbacks": [watcher], "recursion_limit": 2 * _MOST_STEPS}
    )
    history = with_look_ups([SystemMessage(SYSTEM_PROMPT), *state["messages"]], DEFAULT_COUNTER)
    recalls = [call for message in history for call in calls_of(message) if call.name == RECALL_TOOL]
    # A reply that only recalls would not have been made, had the model been sent everything.
    needless = [m for m in history if calls_of(m) and all(call in recalls for call in calls_of(m))]
    their_ids = {call.id for message in needless for call in calls_of(message)}
    plain = [m for m in history if m not in needless and call_id_of(m) not in their_ids]
    tools = list(read_tools([*TOOLS, recall_context], DEFAULT_COUNTER).schemas)
    return Outcome(
        Conversation(history, tools, "demo"),
        watcher.timeline,
        as_saved(plain, TOOLS, window, DEFAULT_COUNTER),
        [frame.tokens for frame in as_saved(history, tools, window, DEFAULT_COUNTER).frames],
        recalls,
        watcher.task_shown,
    )
