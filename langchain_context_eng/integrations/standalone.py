"""The entry points that cannot see the model: a Runnable for chains, and a node for graphs."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

from langchain_core.messages import BaseMessage, SystemMessage
from langchain_core.runnables import RunnableConfig

from ..compaction.config import ContextConfig
from ..compaction.summary.writer import SummarizerLike
from ..effects import Routine
from ..engine.caching import marked
from ..engine.call import ModelCall
from ..engine.checking import check
from ..engine.engine import Engine, EntryPoint
from ..engine.keeping import keep
from ..engine.on_demand import GraphEntryPoint
from ..engine.outgoing import outgoing
from ..engine.passes import PASSES, prepare
from ..engine.reading import open_view
from ..engine.summarising import summarise
from ..messages.content import as_bytes
from ..messages.inputs import as_messages, as_system_messages
from ..models import LazyModel, ModelLike
from ..providers.clients import client_of
from ..providers.description import Provider, describe
from ..providers.marks import marks_outside
from ..providers.window import reply_limit_within, tools_bound_to, window_within
from ..scanning.node import Revised, ViewNode
from ..scanning.resuming import hash_of_log, refitters
from ..scanning.runnable import RoutineRunnable
from ..scanning.scanner import Scanner
from ..tokens.counter import DEFAULT_COUNTER, CounterLike
from ..tokens.tools import read_tools
from ..validators.validator import Validator


class _Standalone(EntryPoint):
    """Is told what a middleware would see for itself."""

    name: str | None

    def __init__(
        self,
        model_limit: int | None = None,
        *,
        model: ModelLike | None = None,
        tools: Iterable[Any] | None = None,
        system_prompt: str | SystemMessage | None = None,
        scanners: Iterable[Any] | None = None,
        summarizer: SummarizerLike | None = None,
        counter: CounterLike | None = None,
        config: ContextConfig | None = None,
        keep_tools: Iterable[str] = (),
        name: str | None = None,
    ) -> None:
        """`model` gives the window, `max_tokens`, bound tools and cache rules, and is never called.

        `tools` and `system_prompt` are counted and checked. Sending them is up to the caller.
        """
        self.name = name or type(self).__name__
        self.engine = Engine(
            self.name,
            scanners=scanners,
            summarizer=summarizer,
            model_limit=model_limit,
            counter=counter,
            config=config,
            keep_tools=keep_tools,
        )
        for index, scanner in enumerate(self.engine.scanners):
            if scanner.timing == "post":
                raise ValueError(
                    f"scanners[{index}] is a post check, and only a middleware sees the model's reply"
                )
        self._system = as_system_messages(system_prompt)
        self._tools_given = list(tools) if isinstance(tools, Iterator) else tools
        counted = tools_bound_to(model) if tools is None else self._tools_given
        self._tools = read_tools(counted, self.engine.counter).schemas
        self._model = None if model is None else LazyModel("model", model)
        if not isinstance(model, str):
            self._provider  # noqa: B018  (a missing limit is reported now, not at the first call)

    @cached_property
    def _provider(self) -> Provider:
        model = self._model.model if self._model else None
        window = window_within(self.engine.model_limit, model)
        if window is None:
            why = "this model's profile gives no window" if model else "no model was given to read it from"
            raise ValueError(f"model_limit is required, since {why}")
        return replace(describe(model), window=window, reply_limit=reply_limit_within(window, model))

    def _prepare(
        self, messages: list[BaseMessage], state: Mapping[str, Any] | None, config: RunnableConfig
    ) -> Routine[Revised]:
        call = ModelCall.of(
            self.engine, [*self._system, *messages], config, self._tools, self._provider, state
        )
        yield from prepare(call)
        # Another counter may page a look-up otherwise.
        given = hash_of_log(call.given, len(self._system)) if call.given.counter is DEFAULT_COUNTER else None
        return Revised(self._request(call), (yield from keep(call)), given)

    def _request(self, call: ModelCall) -> list[BaseMessage]:
        view = outgoing(call)
        given = bool(self._system) and view[0].type == "system" and view[0].content == self._system[0].content
        return self._marked(call, view, given)

    def _marked(self, call: ModelCall, view: list[BaseMessage], given: bool) -> list[BaseMessage]:
        """`given` says that the view opens with `system_prompt`, which the caller sends as it is."""
        messages = view[1:] if given else view
        if self._model is None:
            return messages
        client = client_of(self._model.model, {"tools": self._tools_given})
        others = marks_outside(client, messages, view[:1] if given else ())
        return marked(call, messages, others, sees_all=view[0].type == "system")


class ContextPipeline(_Standalone, RoutineRunnable[list[BaseMessage]]):
    """For LCEL: `prompt | ContextPipeline(model_limit=128_000) | model`."""

    def routine(self, input: Any, config: RunnableConfig) -> Routine[list[BaseMessage]]:
        return (yield from self._prepare(as_messages(input), None, config)).view


class PreModelHook(_Standalone, GraphEntryPoint, ViewNode):
    """A `pre_model_hook`, or a node of your own graph. It writes `llm_input_messages`."""

    def revise(
        self, messages: list[BaseMessage], state: Mapping[str, Any], config: RunnableConfig
    ) -> Routine[Revised]:
        return self._prepare(messages, state, config)

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        """Here, so that copies are entered too."""
        hook = super().__new__(cls)
        refitters[id(hook)] = hook
        return hook

    @cached_property
    def settings(self) -> str | None:
        if "_model" not in vars(self) or type(self) is not PreModelHook:  # half built, or the user's own
            return None
        engine, name = self.engine, self._model and self._model.given
        if any(not _only_reports(each) for each in engine.scanners):
            return None
        # A model that is only named is not loaded for this.
        limits = (name, engine.model_limit) if isinstance(name, str) else self._provider
        prompts = [each.content for each in self._system]
        parts = (self.name, limits, self._tools, prompts, engine.config, sorted(engine.keep_tools))
        counter = type(engine.counter).__name__, engine.page_scale
        return hashlib.blake2b(as_bytes(repr((parts, counter))), digest_size=8).hexdigest()

    def refit(self, history: list[BaseMessage], config: RunnableConfig) -> Routine[list[BaseMessage]]:
        """For a thread that was edited after a hook like this one ran. It calls no model."""
        call = ModelCall.of(self.engine, [*self._system, *history], config, self._tools, self._provider)
        yield from prepare(
            call, [_open if each is check else each for each in PASSES if each is not summarise]
        )
        return self._request(call)


def _only_reports(scanner: Scanner) -> bool:
    return isinstance(scanner, Validator) and scanner.outcome == "passive" and not scanner.is_custom


def _open(call: ModelCall) -> None:
    open_view(call, call.given)


create_pre_model_hook = PreModelHook
