"""Waiting on several model calls at once."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from typing import TypeVar

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import ContextThreadPoolExecutor

from .effects import Effect, Routine, arun, run

T = TypeVar("T")

_AT_ONCE = 4


def together(jobs: Sequence[Routine[T]], config: RunnableConfig) -> Routine[list[T]]:
    """Their results, in order. Once one fails, those that have not started never do."""
    if len(jobs) < 2:
        return [(yield from jobs[0])] if jobs else []
    at_once = config.get("max_concurrency") or _AT_ONCE

    def in_threads() -> list[T]:
        pool = ContextThreadPoolExecutor(at_once)
        try:
            return list(pool.map(run, jobs))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    async def in_tasks() -> list[T]:
        turns = asyncio.Semaphore(at_once)

        async def in_turn(job: Routine[T]) -> T:
            async with turns:
                return await arun(job)

        tasks = [asyncio.create_task(in_turn(job)) for job in jobs]
        try:
            return await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()

    results: list[T] = yield Effect(in_threads, in_tasks)
    return results
