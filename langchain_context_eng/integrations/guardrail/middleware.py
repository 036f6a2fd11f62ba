"""The wrapper for agents that take no middleware."""

from __future__ import annotations

import copy
from collections.abc import AsyncIterator, Iterable, Iterator
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig, RunnableGenerator, RunnableLambda
from langchain_core.runnables.config import var_child_runnable_config

from ...compaction.config import ContextConfig, ContextStrategy
from ...effects import arun, run
from ...engine.call import ModelCall
from ...engine.engine import Engine
from ...providers.description import Provider
from ...providers.window import tools_bound_to, window_of
from ...scanning.adapters import as_scanners
from ...scanning.checks import ContextCheck
from ...scanning.scanner import Scanner
from ...tokens.counter import CounterLike
from ...tokens.tools import read_tools
from .call import GuardedCall
from .graphs import graph_in


class GuardrailMiddleware(Runnable[Any, Any]):
    """Checks around any Runnable, chat model or compiled graph. It takes and gives what `agent` does."""

    def __init__(
        self,
        agent: Runnable[Any, Any],
        pre_scanners: Iterable[Any] | None = None,
        post_scanners: Iterable[Any] | None = None,
        *,
        tools: Iterable[Any] | None = None,
        model_limit: int | None = None,
        counter: CounterLike | None = None,
        name: str | None = None,
    ) -> None:
        """`tools` are counted and checked. A chat model's bound tools and its window are found unasked."""
        if not isinstance(agent, Runnable):
            raise TypeError(f"agent must be a Runnable, a chat model or a compiled graph, not {agent!r:.80}")
        self.agent, self.name = agent, name or type(self).__name__
        pre = as_scanners("pre_scanners", () if pre_scanners is None else pre_scanners)
        post = as_scanners("post_scanners", () if post_scanners is None else post_scanners)
        for index, scanner in enumerate(pre):
            if scanner.timing == "post":
                raise ValueError(f"pre_scanners[{index}] is a post check, and belongs in post_scanners")
        self._post = [_as_post_check(index, scanner) for index, scanner in enumerate(post)]
        self._engine = Engine(
            self.name,
            scanners=pre,
            summarizer=None,
            model_limit=window_of(agent) if model_limit is None else model_limit,
            counter=counter,
            config=ContextConfig(strategy=ContextStrategy.NONE),
        )
        self._tools = read_tools(
            tools_bound_to(agent) if tools is None else tools, self._engine.counter
        ).schemas
        # These open the run under which the checks and the agent are traced.
        self._whole = RunnableLambda(self._invoke, self._ainvoke, name=self.name)
        forms: tuple[Any, Any] = self._stream, self._astream  # its annotations leave out the config
        self._streamed: Runnable[Any, Any] = RunnableGenerator(*forms, name=self.name)

    @property
    def InputType(self) -> Any:
        return self.agent.InputType

    @property
    def OutputType(self) -> Any:
        return self.agent.OutputType

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return self._whole.invoke(input, config, options=kwargs, limit=self._step_limit(config))

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return await self._whole.ainvoke(input, config, options=kwargs, limit=self._step_limit(config))

    def stream(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Iterator[Any]:
        return self._streamed.stream(input, config, options=kwargs, limit=self._step_limit(config))

    def astream(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> AsyncIterator[Any]:
        return self._streamed.astream(input, config, options=kwargs, limit=self._step_limit(config))

    def _step_limit(self, given: RunnableConfig | None) -> int | None:
        """The recursion limit that the agent would have by itself. LangChain fills in 25 for a wrapper."""
        graph = graph_in(self.agent)
        configs = (given, graph.config if graph else None, var_child_runnable_config.get())
        return next(filter(None, (config.get("recursion_limit") for config in configs if config)), None)

    def _call(self, input: Any, config: Any, options: dict[str, Any], limit: int | None) -> GuardedCall:
        config = {**config, "recursion_limit": limit}
        call = ModelCall.of(self._engine, (), config, self._tools, Provider(window=self._engine.model_limit))
        return GuardedCall(self.agent, call, self._post, input, options)

    def _invoke(self, input: Any, config: RunnableConfig, **kwargs: Any) -> Any:
        return run(self._call(input, config, **kwargs).invoke())

    async def _ainvoke(self, input: Any, config: RunnableConfig, **kwargs: Any) -> Any:
        return await arun(self._call(input, config, **kwargs).invoke())

    def _stream(self, inputs: Iterator[Any], config: RunnableConfig, **kwargs: Any) -> Iterator[Any]:
        call = self._call(next(inputs), config, **kwargs)
        try:
            while (chunks := run(call.advance())) is not None:
                yield from chunks
        finally:
            run(call.close())

    async def _astream(self, inputs: AsyncIterator[Any], config: RunnableConfig, **kwargs: Any) -> Any:
        call = self._call(await anext(inputs), config, **kwargs)
        try:
            while (chunks := await arun(call.advance())) is not None:
                for chunk in chunks:
                    yield chunk
        finally:
            await arun(call.close())


def _as_post_check(index: int, scanner: Scanner) -> Scanner:
    if scanner.timing == "post":
        return scanner
    if isinstance(scanner, ContextCheck):
        raise ValueError(f"post_scanners[{index}] must take (messages, output) to see the reply")
    scanner = copy.copy(scanner)
    scanner.timing = "post"
    return scanner
