"""The config that code inherits when it calls a model without passing one."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config


@contextmanager
def inheriting(config: RunnableConfig) -> Iterator[None]:
    outer = var_child_runnable_config.set(config)
    try:
        yield
    finally:
        var_child_runnable_config.reset(outer)
