"""Arguments by reference, for `create_agent` and for a `ToolNode`."""

from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest
from langchain_core.messages import SystemMessage, ToolMessage
from langchain_core.tools import ToolException
from langgraph.prebuilt.tool_node import ToolCallRequest

from .. import options
from ..effects import Effect, Routine, arun, computed, run
from ..integrations.tracing import WITHOUT_PAYLOADS
from ..memory.recall import log_of
from ..messages.content import leaves_of
from .references import INSTRUCTIONS, expanded, is_reference


class ReferenceMiddleware(AgentMiddleware[Any, Any, Any]):
    """Gives a tool the exact text where the model wrote `{{ref:HANDLE}}`. The history keeps the reference.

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
        return handler(self._instructed(request))

    async def awrap_model_call(self, request: ModelRequest[Any], handler: Callable[[Any], Any]) -> Any:
        return await handler(self._instructed(request))

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[Any], Any]) -> Any:
        return run(self._call(request, handler))

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Callable[[Any], Any]) -> Any:
        return await arun(self._call(request, handler))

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
            log = cache(partial(log_of, request.runtime))
            try:
                arguments = yield from computed(partial(expanded, call["args"], log), slow=True)
            except ToolException as error:
                text = f"The tool was not called. {error}"
                return ToolMessage(text, tool_call_id=call["id"], name=call["name"], status="error")
            request = request.override(tool_call={**call, "args": arguments})
        return (yield Effect(partial(handler, request)))
