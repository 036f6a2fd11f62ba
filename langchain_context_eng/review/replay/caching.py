"""LangChain's caching middleware, which acts only on a real client, for the stand-in model."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest
from langchain_core.messages import SystemMessage
from langchain_core.tools import BaseTool

from ...messages.content import blocks_of
from ...providers.description import describe
from ...providers.mark_formats import CONTROL
from .stopwatch import Middleware

_LANGCHAINS = ("AnthropicPromptCachingMiddleware", "BedrockPromptCachingMiddleware")


class UsualCaching(AgentMiddleware[Any, Any, Any]):
    """Marks the last tool, the system prompt and the end of the request, where the cache is opt-in."""

    def __init__(self, ttl: str = "5m", name: str = _LANGCHAINS[0]) -> None:
        self._mark, self._name = {CONTROL: {"type": "ephemeral", "ttl": ttl}}, name

    @property
    def name(self) -> str:
        return self._name

    def wrap_model_call(self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Any]) -> Any:
        rules = describe(request.model).cache
        if rules is None or not rules.opt_in:
            return handler(request)
        tools, system = list(request.tools), request.system_message
        if tools and isinstance(last := tools[-1], BaseTool):
            tools[-1] = last.model_copy(update={"extras": {**(last.extras or {}), **self._mark}})
        if system and system.content:
            *earlier, block = blocks_of(system)
            system = SystemMessage([*earlier, {**block, **self._mark}])
        settings = {**request.model_settings, **self._mark}
        return handler(request.override(tools=tools, system_message=system, model_settings=settings))


def playable(middleware: Middleware) -> Middleware:
    if type(middleware).__name__ not in _LANGCHAINS:
        return middleware
    return UsualCaching(vars(middleware)["ttl"], middleware.name)
