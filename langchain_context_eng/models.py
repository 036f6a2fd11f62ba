"""Calling the models that work for this package: summarisers and judges."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.config import merge_configs
from langgraph.constants import TAG_NOSTREAM

ModelLike = Runnable[Any, Any] | str


class LazyModel:
    """A chat model, or a name for `init_chat_model`. A name loads its provider's SDK only on first use."""

    def __init__(self, argument: str, model: ModelLike) -> None:
        if not isinstance(model, Runnable | str) or model == "":
            raise TypeError(f"{argument} must be a chat model or its name, not {model!r:.80}")
        self._given = model

    @cached_property
    def model(self) -> Runnable[Any, Any]:
        if not isinstance(self._given, str):
            return self._given
        from langchain.chat_models import init_chat_model

        return init_chat_model(self._given)


def backstage(config: RunnableConfig, name: str) -> RunnableConfig:
    """For a call that is traced as a child run, and kept out of the user's stream of messages."""
    return merge_configs(config, {"tags": [TAG_NOSTREAM], "run_name": name})
