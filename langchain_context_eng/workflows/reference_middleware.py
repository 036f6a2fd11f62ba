"""Arguments by reference, for `create_agent` and for a `ToolNode`."""

from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest
from langchain_core.messages import SystemMessage, ToolMessage
from langchain_core.runnables import ensure_config
from langchain_core.tools import ToolException
from langgraph.prebuilt.tool_node import ToolCallRequest

from .. import options
from ..effects import Effect, Routine, arun, computed, run
from ..engine.showing import Showing, leave_log, showing, shown_log
from ..history.log import Log
from ..history.reader import Owner, read_log, reading_log
from ..history.view import whole_view
from ..integrations.middleware import traced_history
from ..integrations.tracing import WITHOUT_PAYLOADS
from ..memory.labels import with_labels
from ..messages.content import leaves_of
from ..scanning.ambient import inheriting
from ..scanning.reporting import callback_manager
from ..scanning.state import FIGURES
from ..threads import thread_of
from ..tokens.counter import DEFAULT_COUNTER
from .answers import Expander
from .references import INSTRUCTIONS, expanded, is_reference
from .sources import history_for


class ReferenceMiddleware(AgentMiddleware[Any, Any, Any]):
    """Shows the handles of texts from 1,000 characters, and expands the model's `{{ref:HANDLE}}`.

    For a `ToolNode`, pass it `wrap_tool_call` and `awrap_tool_call`, and add `instructions` to the prompt.
    """

    instructions = INSTRUCTIONS
    trace_policy = WITHOUT_PAYLOADS

    def __init__(self, only: Iterable[str] | None = None) -> None:
        """`only` names the tools that take references. Others get their arguments as written."""
        self._only = None if only is None else options.strings("only", only)
        if self._only is not None:
            self.instructions = f"{INSTRUCTIONS} This works only with: {', '.join(self._only)}."

    def wrap_model_call(self, request: ModelRequest[Any], handler: Callable[[Any], Any]) -> Any:
        return run(self._reply(request, handler))

    async def awrap_model_call(self, request: ModelRequest[Any], handler: Callable[[Any], Any]) -> Any:
        return await arun(self._reply(request, handler))

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[Any], Any]) -> Any:
        return run(self._call(request, handler))

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Callable[[Any], Any]) -> Any:
        return await arun(self._call(request, handler))

    def _reply(self, request: ModelRequest[Any], handler: Callable[[Any], Any]) -> Routine[Any]:
        config = ensure_config()
        with showing() as shared:
            # An engine further in counts the labels, so it adds them. Its key is in the state from the start.
            shared.labels = shared.call is None and FIGURES in request.state
            if not shared.labels:
                request = yield from self._labelled(request, thread_of(config))
            manager = (yield callback_manager(config)).copy()
            expander = Expander(partial(self._source, request, shared, thread_of(config)))
            for handlers in (manager.handlers, manager.inheritable_handlers):
                handlers.insert(0, expander)
            with inheriting({**config, "callbacks": manager}):
                return (yield Effect(partial(handler, self._instructed(request))))

    def _labelled(self, request: ModelRequest[Any], thread: str | None) -> Routine[ModelRequest[Any]]:
        given = yield from traced_history(request, thread)
        log = yield from reading_log(given, DEFAULT_COUNTER, Owner(self.name, thread))
        if given is not request.messages and FIGURES not in request.state:
            yield from leave_log(log, request.state["messages"], thread)
        view = with_labels(whole_view(log))
        messages: list[Any] = view.messages
        return request.override(messages=messages) if view.decisions.notes else request

    def _source(
        self, request: ModelRequest[Any], shared: Showing, thread: str | None, sent: list[Any]
    ) -> Log:
        """The history behind the messages that the model was really sent."""
        history = run(history_for(request.override(messages=sent), shared))
        return read_log(history, DEFAULT_COUNTER, (self.name, "reply"), thread)

    def _instructed(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        system = request.system_message or SystemMessage("")
        content: Any = system.content
        if isinstance(content, str):
            content = f"{content}\n\n{self.instructions}" if content else self.instructions
        else:
            content = [*content, {"type": "text", "text": self.instructions}]
        return request.override(system_message=system.model_copy(update={"content": content}))

    def _call(self, request: ToolCallRequest, handler: Callable[[Any], Any]) -> Routine[Any]:
        call = request.tool_call
        if (self._only is None or call["name"] in self._only) and any(
            map(is_reference, leaves_of(call["args"]))
        ):
            log = cache(partial(shown_log, request.runtime))
            try:
                arguments = yield from computed(partial(expanded, call["args"], log), slow=True)
            except ToolException as error:
                text = f"The tool was not called. {error}"
                return ToolMessage(text, tool_call_id=call["id"], name=call["name"], status="error")
            request = request.override(tool_call={**call, "args": arguments})
        return (yield Effect(partial(handler, request)))
