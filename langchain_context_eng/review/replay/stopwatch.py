"""Time spent in a policy's own code."""

from __future__ import annotations

import copy
from collections.abc import Callable
from functools import wraps
from time import perf_counter
from typing import Any

from langchain.agents.middleware import AgentMiddleware

Middleware = AgentMiddleware[Any, Any, Any]
Function = Callable[..., Any]

_NODE_HOOKS = ("before_agent", "before_model", "after_model", "after_agent")
_WRAP_HOOKS = ("wrap_model_call", "wrap_tool_call")


class Stopwatch:
    """Runs inside a middleware's hooks, and stands still in whatever they hand control to."""

    def __init__(self) -> None:
        self._seconds = 0.0

    def lap(self) -> float:
        seconds, self._seconds = self._seconds, 0.0
        return max(seconds, 0.0)

    def watching(self, middleware: Middleware) -> Middleware:
        """A double whose hooks time the original's. The caller's object is left as it is."""
        double = copy.copy(middleware)
        for name in (*_NODE_HOOKS, *_WRAP_HOOKS):
            hook = getattr(middleware, name)
            setattr(double, name, self._weighted(self._around(hook) if name in _WRAP_HOOKS else hook, 1))
        return double

    def excluding(self, function: Function) -> Function:
        return self._weighted(function, -1)

    def _around(self, hook: Function) -> Function:
        return lambda request, handler: hook(request, self.excluding(handler))

    def _weighted(self, function: Function, weight: int) -> Function:
        @wraps(function)  # LangGraph reads a hook's signature to decide what to pass it
        def measured(*args: Any, **kwargs: Any) -> Any:
            start = perf_counter()
            try:
                return function(*args, **kwargs)
            finally:
                self._seconds += weight * (perf_counter() - start)

        return measured
