"""Logic that waits on a model or a store, written once for sync and async callers.

Such logic is a generator. It yields an `Effect` wherever it would wait, and is sent the outcome.
`run` and `arun` do the waiting.
"""

from __future__ import annotations

import asyncio
import contextvars
import inspect
import threading
import time
from collections.abc import Awaitable, Callable, Generator
from concurrent.futures import Future, wait
from functools import partial
from typing import Any, NamedTuple, TypeAlias, TypeVar

T = TypeVar("T")


class Effect(NamedTuple):
    call: Callable[[], Any]
    acall: Callable[[], Any] | None = None
    """What async callers use in place of `call`. Either may return an awaitable."""
    timeout: float | None = None


Routine: TypeAlias = Generator[Effect, Any, T]


def invoking(runnable: Any, *args: Any, **kwargs: Any) -> Effect:
    return Effect(partial(runnable.invoke, *args, **kwargs), partial(runnable.ainvoke, *args, **kwargs))


def sleeping(seconds: float) -> Effect:
    return Effect(partial(time.sleep, seconds), partial(asyncio.sleep, seconds))


def blocking(call: Callable[[], Any]) -> Effect:
    """Slow work, which async callers keep off their event loop."""
    return Effect(call, partial(asyncio.to_thread, call))


def computed(call: Callable[[], T], *, slow: bool) -> Routine[T]:
    """A thread costs more than most calls do, so only slow work gets one."""
    result: T = (yield blocking(call)) if slow else call()
    return result


def run(routine: Routine[T]) -> T:
    try:
        _drive(routine, _perform_now).send(None)
    except StopIteration as finished:
        return finished.value  # type: ignore[no-any-return]
    raise AssertionError("_perform_now never suspends")


async def arun(routine: Routine[T]) -> T:
    return await _drive(routine, _perform_on_the_loop)


def in_background(call: Callable[[], T]) -> Future[T]:
    """Runs in a daemon thread: unlike a pool's worker, one that hangs cannot keep the process alive."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()  # so that a waiter who gives up does not cancel it

    def work() -> None:
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True).start()
    return future


async def _drive(routine: Routine[T], perform: Callable[[Effect], Awaitable[Any]]) -> T:
    resume: Callable[[Any], Effect] = routine.send
    outcome: Any = None
    while True:
        try:
            effect = resume(outcome)
        except StopIteration as finished:
            return finished.value  # type: ignore[no-any-return]
        try:
            resume, outcome = routine.send, await perform(effect)
        except BaseException as error:
            resume, outcome = routine.throw, error


async def _perform_on_the_loop(effect: Effect) -> Any:
    outcome = (effect.acall or effect.call)()
    if not inspect.isawaitable(outcome):
        return outcome
    async with asyncio.timeout(effect.timeout):
        return await outcome


async def _perform_now(effect: Effect) -> Any:
    return _perform(effect)


def _perform(effect: Effect) -> Any:
    if effect.timeout is not None:
        future = in_background(partial(_perform, Effect(effect.call)))
        if not wait([future], effect.timeout).done:
            raise TimeoutError
        return future.result()
    outcome = effect.call()
    if inspect.iscoroutine(outcome):
        # In a thread of its own, because this one may already run a loop, as Jupyter's does.
        return in_background(lambda: asyncio.run(outcome)).result()
    return outcome
