"""Checking replies from inside a model call, through callbacks, so that a check can end the call."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import BaseMessage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, LLMResult
from langchain_core.runnables import RunnableConfig
from langgraph.constants import TAG_NOSTREAM

from ..effects import Effect, Routine, arun, run
from ..scanning.ambient import inheriting
from ..scanning.reporting import callback_manager
from .post_checks import ReplyChecks, ReplyStopped

T = TypeVar("T")
ChecksFor = Callable[[list[BaseMessage]], Routine[ReplyChecks]]


class Watcher(BaseCallbackHandler):
    """Watches the model calls of one run. Those tagged `nostream`, such as a summariser's, are no replies."""

    run_inline = raise_error = True

    def __init__(self, checks_for: ChecksFor, checks_whole: Callable[[BaseMessage], bool]) -> None:
        """`checks_whole` picks the replies that are checked as soon as they end."""
        self._checks_for, self._checks_whole = checks_for, checks_whole
        self._calls: dict[UUID, ReplyChecks] = {}
        self._is_async = False
        self.stopped: ReplyStopped | None = None
        self.latest: ReplyChecks | None = None
        """The checks of the latest model call."""
        self.saw_tokens = False
        self.checked: list[BaseMessage] = []

    def attached_to(
        self, config: RunnableConfig, *last: BaseCallbackHandler, tokens: bool
    ) -> Routine[RunnableConfig]:
        """Tokens are checked before other handlers get them. Replies after, so that their traces close.

        Only a handler that rewrites the reply goes before the checks.
        """
        self._is_async = yield Effect(lambda: False, lambda: True)
        manager = (yield callback_manager(config)).copy()
        first = [_Tokens(self)] if tokens else []
        for handlers in (manager.handlers, manager.inheritable_handlers):
            handlers[:] = [*first, *handlers, self, *last]
            handlers.sort(key=lambda handler: not getattr(handler, "rewrites_reply", False))
        return {**config, "callbacks": manager}

    @property
    def on_chat_model_start(self) -> Any:
        return self.callback(self._begin)

    @property
    def on_llm_end(self) -> Any:
        return self.callback(self._end)

    def on_chain_start(self, *args: Any, **kwargs: Any) -> None:
        self.insist()

    def on_tool_start(self, *args: Any, **kwargs: Any) -> None:
        self.insist()

    def insist(self) -> None:
        """A stop may be swallowed on its way out, as by `with_retry`. Nothing more may start even so."""
        if self.stopped:
            raise self.stopped

    def callback(self, routine: Callable[..., Routine[None]]) -> Callable[..., Any]:
        """One body for both kinds of run. An async run may also call models from threads, with no loop."""

        def recorded(*args: Any, **kwargs: Any) -> Routine[None]:
            try:
                yield from routine(*args, **kwargs)
            except ReplyStopped as stopped:
                self.stopped = stopped
                raise

        async def acall(*args: Any, **kwargs: Any) -> None:
            await arun(recorded(*args, **kwargs))

        with suppress(RuntimeError):
            if self._is_async and asyncio.get_running_loop():
                return acall
        return lambda *args, **kwargs: run(recorded(*args, **kwargs))

    def _begin(
        self, _: Any, messages: list[list[BaseMessage]], *, run_id: UUID, tags: Any = None, **kwargs: Any
    ) -> Routine[None]:
        self.insist()
        if TAG_NOSTREAM not in (tags or ()):
            self._calls[run_id] = self.latest = yield from self._checks_for(messages[0])

    def token(self, token: Any, *, run_id: UUID, chunk: Any = None, **kwargs: Any) -> Routine[None]:
        if checks := self._calls.get(run_id):
            self.saw_tokens = True
            if checks.streaming:
                text = chunk.message.text if isinstance(chunk, ChatGenerationChunk) else token
                yield from checks.feed(text if isinstance(text, str) else "")

    def _end(self, response: LLMResult, *, run_id: UUID, **kwargs: Any) -> Routine[None]:
        if checks := self._calls.pop(run_id, None):
            for generation in response.generations[0][:1] if response.generations else ():
                if isinstance(generation, ChatGeneration) and self._checks_whole(generation.message):
                    yield from checks.finish(generation.message)
                    self.checked.append(generation.message)


class _Tokens(BaseCallbackHandler):
    run_inline = raise_error = True
    ignore_chat_model = True  # or LangChain renders each request as text for it

    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher

    @property
    def on_llm_new_token(self) -> Any:
        return self._watcher.callback(self._watcher.token)


def watched(send: Callable[[], Routine[T]], checks: ReplyChecks, config: RunnableConfig) -> Routine[T]:
    """Calls the model with `checks` on its stream. A middleware can hand the call no config of its own."""
    if not checks.streaming:
        return (yield from send())

    def restarted(messages: list[BaseMessage]) -> Routine[ReplyChecks]:
        yield Effect(checks.restart)
        return checks

    watcher = Watcher(restarted, lambda reply: False)
    with inheriting((yield from watcher.attached_to(config, tokens=True))):
        response = yield from send()
    watcher.insist()
    return response
