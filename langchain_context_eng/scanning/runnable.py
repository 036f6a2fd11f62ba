"""A Runnable whose logic is written once, and whose trace holds counts in place of messages."""

from __future__ import annotations

from collections.abc import Mapping, Sized
from functools import partial
from typing import Any, TypeVar

from langchain_core.messages import AnyMessage
from langchain_core.runnables import Runnable, RunnableConfig, ensure_config

from ..effects import Effect, Routine, arun, run
from .reporting import callback_manager

Output = TypeVar("Output")


class RoutineRunnable(Runnable[Any, Output]):
    @property
    def InputType(self) -> Any:
        return list[AnyMessage] | dict[str, Any] | str

    @property
    def OutputType(self) -> Any:
        return list[AnyMessage]

    def routine(self, input: Any, config: RunnableConfig) -> Routine[Output]:
        raise NotImplementedError

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Output:
        return run(self._traced(input, config))

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Output:
        return await arun(self._traced(input, config))

    def _traced(self, input: Any, given: RunnableConfig | None) -> Routine[Output]:
        config = ensure_config(given)
        name, run_id = config.pop("run_name", None) or self.get_name(), config.pop("run_id", None)
        manager = yield callback_manager(config)
        if not manager.handlers:
            config["callbacks"] = manager
            return (yield from self.routine(input, config))
        own = yield Effect(partial(manager.on_chain_start, None, _count(input), run_id=run_id, name=name))
        config["callbacks"] = own.get_child()
        try:
            output = yield from self.routine(input, config)
        except GeneratorExit:
            raise
        except BaseException as error:
            yield Effect(partial(own.on_chain_error, error))
            raise
        yield Effect(partial(own.on_chain_end, _count(output)))
        return output


def _count(value: Any) -> dict[str, int]:
    if isinstance(value, Mapping):
        value = value.get("messages", value.get("llm_input_messages"))
    value = getattr(value, "messages", value)
    return {"message_count": len(value) if isinstance(value, Sized) and not isinstance(value, str) else 1}
