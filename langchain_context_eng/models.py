"""Calling the models that work for this package: summarisers and judges."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
from langchain_core.runnables.config import merge_configs
from langgraph.constants import TAG_NOSTREAM

from .effects import Effect, in_background, invoking

ModelLike = Runnable[Any, Any] | str

_WRAPPED = ("bound", "runnable", "fallbacks", "steps", "steps__")
"""Where LangChain's bindings, fallbacks, sequences and parallel maps keep their parts."""


class LazyModel:
    """A chat model, or a name for `init_chat_model`. A name loads its provider's SDK only on first use."""

    def __init__(self, argument: str, model: ModelLike) -> None:
        if not isinstance(model, Runnable | str) or model == "":
            raise TypeError(f"{argument} must be a chat model or its name, not {model!r:.80}")
        self.given = model

    @cached_property
    def model(self) -> Runnable[Any, Any]:
        if not isinstance(self.given, str):
            return self.given
        from langchain.chat_models import init_chat_model

        return init_chat_model(self.given)


def backstage(config: RunnableConfig, name: str) -> RunnableConfig:
    """For a call that is traced as a child run, and kept out of the user's stream of messages."""
    return merge_configs(config, {"tags": [TAG_NOSTREAM], "run_name": name})


def asking(
    model: Runnable[Any, Any], prompt: Any, config: RunnableConfig, *, timeout: float, **options: Any
) -> Effect:
    """A call that is given up after `timeout` seconds, and then holds nothing that other work needs.

    LangChain's `ainvoke` runs a model with no async form in the event loop's shared pool of threads. A few
    calls that hang would fill that pool, so such a model gets a thread of its own.
    """
    call, acall, _ = invoking(model, prompt, config, **options)
    parts = list(_parts_of(model))
    if any(map(_is_sync_only, parts)) and not any(map(_is_async_only, parts)):
        return Effect(call, lambda: asyncio.wrap_future(in_background(call)), timeout)
    return Effect(call, acall, timeout)


def _parts_of(model: Any) -> Iterator[Runnable[Any, Any]]:
    if isinstance(model, dict | list | tuple):
        for each in model.values() if isinstance(model, dict) else model:
            yield from _parts_of(each)
    elif isinstance(model, Runnable):
        yield model
        if not isinstance(model, BaseChatModel):
            yield from _parts_of([getattr(model, name, None) for name in _WRAPPED])


def _is_sync_only(part: Runnable[Any, Any]) -> bool:
    if isinstance(part, RunnableLambda):
        return not hasattr(part, "afunc")
    if isinstance(part, BaseChatModel):
        return type(part)._agenerate is BaseChatModel._agenerate  # the hook that an async model overrides
    return type(part).ainvoke is Runnable.ainvoke


def _is_async_only(part: Runnable[Any, Any]) -> bool:
    return isinstance(part, RunnableLambda) and not hasattr(part, "func")
