"""Which conversation a run belongs to."""

from __future__ import annotations

from langchain_core.runnables import RunnableConfig


def thread_of(config: RunnableConfig) -> str | None:
    configurable = config.get("configurable") or {}
    thread = configurable.get("thread_id", configurable.get("session_id"))
    return None if thread is None else str(thread)
