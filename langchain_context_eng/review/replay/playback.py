"""One conversation under one policy, through a real `create_agent` graph."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any
from uuid import uuid4

from langchain.agents import create_agent
from langchain.agents.middleware import ToolCallRequest, wrap_model_call, wrap_tool_call
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.runnables import Runnable, RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver

from ...providers.description import Provider
from ...providers.marks import Mark
from .billing import Meter
from .judge import Judge
from .script import Script, Step
from .stand_ins import PROVIDER, ChatReplay, declared_tools, write_summary
from .stopwatch import Middleware, Stopwatch


class EndedEarly(Exception):
    """The policy ended a turn, or answered it, where the recording went on to the model."""


class Playback:
    def __init__(
        self, script: Script, provider: Provider, meter: Meter, on_step: Callable[[int], None]
    ) -> None:
        self._script = script
        provider = replace(provider, clock=self._now)
        self.judge = Judge(script.name, meter, provider)
        self._on_step = on_step
        self._stopwatch = Stopwatch()
        self._results = {key: result for step in script.steps for key, result in step.results.items()}
        self._due: deque[Step] = deque()
        self._played = 0
        settings: dict[str, Any] = {
            "profile": {"max_input_tokens": provider.window},
            "cache": False,
            "plays": provider,
        }
        self.model = ChatReplay(respond=self._reply, **settings)
        self.summarizer = ChatReplay(respond=self._stopwatch.excluding(self._summarize), **settings)

    def run(self, policy: Sequence[Middleware]) -> None:
        agent = self._agent(policy)
        thread = f"replay-{uuid4()}"  # a middleware object may keep something for each thread
        for exchange in self._script.exchanges():
            self._due.extend(exchange)
            self.judge.hear(exchange[0].said)
            config: RunnableConfig = {
                "configurable": {"thread_id": thread},
                # Room for every hook of every step, yet an end to a policy that loops.
                "recursion_limit": (len(exchange) + 10) * 4 * (len(policy) + 1),
                "max_concurrency": 1,  # hooks that overlap cannot be timed
            }
            try:
                said = [message.model_copy(deep=True) for message in exchange[0].said]
                agent.invoke({"messages": said}, config, durability="exit")
                if self._due:
                    raise EndedEarly("the agent stopped with recorded steps still to come")
            except Exception as error:  # a policy's crash is a result of the replay
                left = len(self._script.steps) - self._played
                self.judge.stopped(error, left)
                self._on_step(left)
                return

    def _now(self) -> float:
        steps = self._script.steps
        return steps[min(self._played, len(steps) - 1)].sent_at

    def _agent(self, policy: Sequence[Middleware]) -> Runnable[Any, Any]:
        return create_agent(
            self.model,
            declared_tools(self._script.tools),
            system_prompt=self._script.system or None,
            middleware=[
                wrap_model_call(name="ReplayStep")(lambda request, handler: self._step(request, handler)),
                *map(self._stopwatch.watching, policy),
                wrap_tool_call(name="ReplayTools")(lambda request, handler: self._result(request)),
            ],
            checkpointer=InMemorySaver(),
        )

    def _step(self, request: Any, handler: Callable[[Any], Any]) -> Any:
        """Outermost, so that a policy which calls the model twice in a step gets the same reply twice."""
        score = self.judge.score
        requests = score.requests
        response = handler(request)
        seconds = self._stopwatch.lap()
        if self._due:
            if score.requests == requests:
                raise EndedEarly("the policy answered without calling the model")
            score.step_seconds.append(seconds)
            self._due.popleft()
            self._played += 1
            self._on_step(1)
        return response

    def _reply(self, tools: list[Any], messages: list[BaseMessage], marks: list[Mark]) -> AIMessage:
        if not self._due:  # the recording was interrupted after a tool result, but the loop needs a reply
            return AIMessage("Waiting.")
        step = self._due[0]
        charge = self.judge.request(step, tools, messages, marks)
        written = self.judge.meter.part(step.reply).tokens
        reported = {
            "usage_metadata": {
                "input_tokens": charge.size,
                "output_tokens": written,
                "total_tokens": charge.size + written,
                "input_token_details": {"cache_read": charge.read, "cache_creation": charge.written},
            },
            "response_metadata": {"model_provider": PROVIDER},
        }
        return step.reply.model_copy(update=reported, deep=True)

    def _summarize(self, tools: list[Any], messages: list[BaseMessage], marks: list[Mark]) -> AIMessage:
        self.judge.summary(tools, messages)
        return AIMessage(write_summary(messages, self.judge.meter.tokens))

    def _result(self, request: ToolCallRequest) -> ToolMessage:
        return self._results[request.tool_call["id"] or ""].model_copy(deep=True)
