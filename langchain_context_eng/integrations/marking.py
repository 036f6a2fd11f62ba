"""Placing cache marks after every other middleware has had its turn.

One listed after ours may add marks of its own, edit the system prompt or choose another model. Marks placed
before it ran could then be too many, out of order, or sent to a provider that refuses them.
"""

from __future__ import annotations

from copy import deepcopy
from dataclasses import fields, replace
from typing import Any, cast

from langchain.agents.middleware import ModelRequest
from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig
from wrapt import ObjectProxy

from ..engine.caching import marked
from ..engine.call import ModelCall
from ..messages.inputs import as_messages
from ..providers.clients import client_of
from ..providers.description import describe
from ..providers.marks import marks_outside


class _Binding(ObjectProxy):  # type: ignore[type-arg]
    """Passes for the model, even to `isinstance`. What is bound from it marks the messages that it sends."""

    def __init__(self, model: Any, call: ModelCall) -> None:
        super().__init__(model)
        self._self_call = call

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return deepcopy(self.__wrapped__, memo)

    def bind(self, **options: Any) -> Any:
        return _Marking(self.__wrapped__.bind(**options), self._self_call)

    def bind_tools(self, *args: Any, **options: Any) -> Any:
        return _Marking(self.__wrapped__.bind_tools(*args, **options), self._self_call)


class _Marking(_Binding):
    def invoke(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> Any:
        return self.__wrapped__.invoke(self._marked(input, options), config, **options)

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> Any:
        return await self.__wrapped__.ainvoke(self._marked(input, options), config, **options)

    def _marked(self, input: Any, options: dict[str, Any]) -> list[BaseMessage]:
        messages = as_messages(input)
        others = marks_outside(client_of(self.__wrapped__, options), messages)
        return marked(self._self_call, messages, others)


class _Request(ModelRequest[Any]):
    """Goes on marking if a later middleware swaps the model for one that takes the same marks."""

    def override(self, **overrides: Any) -> ModelRequest[Any]:
        old, new = cast(object, self.model), overrides.get("model")
        if isinstance(old, _Binding) and new is not None and not isinstance(new, _Binding):
            ours, theirs = describe(old).cache, describe(new).cache
            if ours and theirs and replace(theirs, least_prefix=ours.least_prefix) == ours:
                overrides["model"] = _Binding(new, old._self_call)
        return super().override(**overrides)


def marking(request: ModelRequest[Any], call: ModelCall) -> ModelRequest[Any]:
    """The request to hand on. Its messages are as yet unmarked."""
    if not call.cache_plan or not call.cache_plan.rules.dialect:
        return request
    given = {field.name: getattr(request, field.name) for field in fields(ModelRequest)}
    given["model"] = _Binding(request.model, call)
    return _Request(**given)
