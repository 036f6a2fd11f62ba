"""The entry point for `create_agent`."""

import sys
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from operator import is_
from typing import Annotated, Any, NotRequired

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langchain.agents.middleware.types import ExtendedModelResponse, PrivateStateAttr
from langchain_core.messages import AIMessage, BaseMessage, SystemMessage
from langchain_core.runnables import RunnableConfig
from langgraph.config import get_config
from langgraph.types import Command

from ..compaction.config import ContextConfig
from ..compaction.summary.writer import SummarizerLike
from ..effects import Effect, Routine, arun, run
from ..engine.accounting import count_reply
from ..engine.call import ModelCall
from ..engine.engine import Engine
from ..engine.hidden_tools import presuming_tool_search
from ..engine.keeping import keep
from ..engine.on_demand import GraphEntryPoint
from ..engine.outgoing import outgoing
from ..engine.passes import prepare
from ..engine.recovery import send_with_retries
from ..engine.showing import showing
from ..engine.truncation import check_first_reply
from ..engine.windows import Windows
from ..errors import ContextBlocked
from ..history.origins import traced
from ..history.reader import state_log
from ..memory.recall import recall_context
from ..messages.inputs import as_messages
from ..messages.metadata import KEY
from ..providers.price_list import load_price_list
from ..scanning.adapters import as_scanners
from ..scanning.checks import checks_of
from ..scanning.reporting import thread_of
from ..scanning.state import by_engine
from ..tokens.counter import CounterLike
from .deep_agents import StandsIn, name_for
from .marker_guard import MarkerGuard
from .marking import marking
from .post_checks import ReplyChecks, ReplyStopped, blocked_reply
from .tracing import WITHOUT_PAYLOADS
from .watching import watched

Handler = Callable[[ModelRequest[Any]], Any]
_ADDED = {KEY: "added"}  # tells our copy of the tool from one that the user lists
_ADDED_RECALL = recall_context.model_copy(update={"metadata": _ADDED})


class MiddlewareState(AgentState[Any]):
    context_decisions: NotRequired[Annotated[dict[str, Any], PrivateStateAttr, by_engine]]
    context_progress: NotRequired[Annotated[dict[str, Any], PrivateStateAttr, by_engine]]


class ContextMiddleware(GraphEntryPoint, MarkerGuard, StandsIn, AgentMiddleware[MiddlewareState, Any, Any]):
    """Checks and compacts each request: `create_agent(model, tools, middleware=[ContextMiddleware()])`."""

    state_schema = MiddlewareState
    trace_policy = WITHOUT_PAYLOADS

    def __init__(
        self,
        *,
        scanners: Iterable[Any] | None = None,
        summarizer: SummarizerLike | None = None,
        model_limit: int | None = None,
        counter: CounterLike | None = None,
        config: ContextConfig | None = None,
        keep_tools: Iterable[str] = (),
        name: str | None = None,
    ) -> None:
        """The hook and the pipeline take these options too.

        Args:
            scanners: Run in order, before compaction. They replace the default, `static_validators()`.
            summarizer: A chat model, its name for `init_chat_model`, or a function from text to text.
            model_limit: The window, in tokens. By default the model's profile gives it.
            keep_tools: Names of tools whose results stay in view.
            name: Tells two of these apart in one graph.
        """
        self.engine = Engine(
            name or type(self).__name__,
            scanners=scanners,
            summarizer=summarizer,
            model_limit=model_limit,
            counter=counter,
            config=config,
            keep_tools=keep_tools,
        )
        self.engine.scanners += as_scanners("checks", checks_of(self))
        self._post = [scanner for scanner in self.engine.scanners if scanner.timing == "post"]
        self.tools = [_ADDED_RECALL, *(tool for scanner in self.engine.scanners for tool in scanner.tools)]
        self.stands_in = name is None
        self._windows = Windows(self.engine.model_limit)
        load_price_list()

    @property
    def name(self) -> str:
        return name_for(sys._getframe(1), self, self.engine.name)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ExtendedModelResponse[Any]:
        return run(self._step(request, handler))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ExtendedModelResponse[Any]:
        return await arun(self._step(request, handler))

    def _step(self, request: ModelRequest[Any], handler: Handler) -> Routine[ExtendedModelResponse[Any]]:
        config = RunnableConfig()
        with suppress(RuntimeError):  # called outside a graph
            config = get_config()
        if all(getattr(tool, "metadata", None) == _ADDED for tool in request.tools):
            # A tool would turn a plain chat into an agent, and its model may not support tools at all.
            request = request.override(tools=[])
        messages = yield from traced_history(request, thread_of(config))
        system = [request.system_message] if request.system_message else []
        counted = [*request.tools, *_response_schemas(request)]
        provider = self._windows.provider(request.model, request.model_settings)
        call = ModelCall.of(self.engine, [*system, *messages], config, counted, provider, request.state)
        with showing(call):
            return (yield from self._answer(call, request, handler))

    def _answer(
        self, call: ModelCall, request: ModelRequest[Any], handler: Handler
    ) -> Routine[ExtendedModelResponse[Any]]:
        call.budget = presuming_tool_search(call.budget)
        try:
            yield from prepare(call)
        except ContextBlocked as blocked:
            return ExtendedModelResponse(ModelResponse([blocked_reply(blocked)]))
        send = partial(_send, call, request, handler)
        if self._post:
            send = partial(self._checked, call, send)
        response = yield from send_with_retries(call, send, partial(self._windows.share, request.model))
        for message in response.result[:1]:
            count_reply(call, message)
            check_first_reply(call, message)
        return ExtendedModelResponse(response, Command(update=(yield from keep(call))))

    def _checked(
        self, call: ModelCall, send: Callable[[], Routine[ModelResponse[Any]]]
    ) -> Routine[ModelResponse[Any]]:
        """A blocked reply is replaced whole, so neither its calls nor its structured response survive."""
        checks = ReplyChecks(self._post, call.request(), call.publish)
        reply = None
        try:
            response = yield from watched(send, checks, call.config)
            reply = next((message for message in response.result if isinstance(message, AIMessage)), None)
            if reply is not None:
                yield from checks.finish(reply)
        except ReplyStopped as stopped:
            usage = reply.usage_metadata if reply else None
            return ModelResponse([blocked_reply(stopped.block(), usage_metadata=usage)])
        return response


def traced_history(request: ModelRequest[Any], thread: str | None) -> Routine[Sequence[BaseMessage]]:
    """A middleware further out may have rewritten messages. Their handles must still lead to the state's."""
    given, stored = request.messages, request.state.get("messages") or []
    if given is stored or (len(given) == len(stored) and all(map(is_, given, stored))):
        return given
    log = yield from state_log(as_messages(stored), thread)
    return traced(as_messages(given), log.entries)


def _response_schemas(request: ModelRequest[Any]) -> list[Any]:
    """A structured response is asked for with a schema, which takes room like a tool's."""
    strategy = request.response_format
    specs = getattr(strategy, "schema_specs", None) or filter(None, [getattr(strategy, "schema_spec", None)])
    return [{"type": "response_format", "schema": spec.json_schema} for spec in specs]


def _send(call: ModelCall, request: ModelRequest[Any], handler: Handler) -> Routine[ModelResponse[Any]]:
    messages: list[Any] = outgoing(call)
    system = messages.pop(0) if request.system_message and isinstance(messages[0], SystemMessage) else None
    request = marking(request.override(system_message=system, messages=messages), call)
    response: ModelResponse[Any] = yield Effect(partial(handler, request))
    return response
