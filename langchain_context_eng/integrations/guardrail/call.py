"""One guarded call, whole or streamed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, message_chunk_to_message
from langchain_core.runnables import Runnable, RunnableConfig

from ...effects import Effect, Routine, invoking
from ...engine.call import ModelCall
from ...engine.keeping import keep
from ...engine.passes import prepare
from ...errors import ContextBlocked
from ...history.decisions import NO_DECISIONS
from ...history.reader import Owner, reading_log
from ...history.view import whole_view
from ...scanning.ambient import inheriting
from ...scanning.request import Request
from ...scanning.scanner import Scanner
from ..post_checks import ReplyChecks, ReplyStopped, every_of
from ..watching import Watcher
from .graphs import GraphTarget, graph_in
from .targets import Target, joined

_END = object()


class GuardedCall:
    def __init__(
        self,
        agent: Runnable[Any, Any],
        checked: ModelCall,
        post: Sequence[Scanner],
        input: Any,
        options: Mapping[str, Any],
    ) -> None:
        self._agent, self._checked, self._post, self._options = agent, checked, post, options
        config, graph = checked.config, graph_in(agent)
        self._target = (
            GraphTarget(agent, graph, input, config, options) if graph else Target(agent, input, config)
        )
        # Calls must be stopped before a tool runs, and a graph's replies before they are stored.
        self._watcher = Watcher(self._checks_for, lambda reply: bool(graph or vars(reply).get("tool_calls")))
        self._stream: Any = None
        self._incremental = any(map(every_of, post))
        self._can_block = any(scanner.outcome == "active" for scanner in post)
        self._done = self._has_calls = False
        self._chunks: list[Any] = []
        self._held: list[Any] = []
        self._own_checks: ReplyChecks | None = None

    def invoke(self) -> Routine[Any]:
        try:
            config = yield from self._begin()
        except ContextBlocked as blocked:
            return (yield from self._target.refusal(blocked, after_run=False))
        try:
            with self._ambient_config():
                output = yield invoking(self._agent, self._target.input, config, **self._options)
            yield from self._check(output)
        except ReplyStopped as stopped:
            return (yield from self._target.refusal(stopped.block(), after_run=True))
        return output

    def advance(self) -> Routine[list[Any] | None]:
        """The next chunks of the stream, or None after the last."""
        if self._done:
            return None
        if self._stream is None:
            try:
                config = yield from self._begin()
            except ContextBlocked as blocked:
                self._done = True
                return (yield from self._target.refusal_chunks(blocked, after_run=False))
            starts = (self._agent.stream, self._agent.astream)
            call, acall = (partial(start, self._target.input, config, **self._options) for start in starts)
            self._stream = yield Effect(call, acall)
        try:
            with self._ambient_config():
                chunk = yield Effect(partial(next, self._stream, _END), partial(anext, self._stream, _END))
            self._done = chunk is _END
            if not self._post:
                return None if self._done else [chunk]
            return (yield from self._last_chunks() if self._done else self._passing(chunk))
        except ReplyStopped as stopped:
            yield from self.close()
            return (yield from self._target.refusal_chunks(stopped.block(), after_run=True))

    def close(self) -> Routine[None]:
        self._done = True
        if close := getattr(self._stream, "aclose", getattr(self._stream, "close", None)):
            yield Effect(close)

    def _ambient_config(self) -> AbstractContextManager[None]:
        """A graph merges the ambient config with the one that it is given.

        Callbacks go through a set, where the watcher loses its place, and the recursion limit is LangChain's.
        """
        if not isinstance(self._target, GraphTarget):
            return nullcontext()
        return inheriting({**self._checked.config, "callbacks": None})

    def _begin(self) -> Routine[RunnableConfig]:
        """Runs the pre checks, and returns the config for the agent."""
        checked, target = self._checked, self._target
        if checked.engine.scanners or self._post:
            yield from target.read_history()
        if checked.engine.scanners and target.is_new:
            checked.messages, checked.repairs_are_sent = list(target.messages), target.takes_repairs
            yield from prepare(checked)
            rewritten = checked.log is not checked.given or checked.view.decisions != NO_DECISIONS
            target.take(checked.view, rewritten=rewritten)
            yield from keep(checked)
        if not self._post:
            return checked.config
        more = [target.latest] if isinstance(target, GraphTarget) else []
        return (yield from self._watcher.attached_to(checked.config, *more, tokens=self._incremental))

    def _checks_for(self, messages: list[BaseMessage]) -> Routine[ReplyChecks]:
        checked = self._checked
        engine = checked.engine
        log = yield from reading_log(messages, engine.counter, Owner((engine.name, "post"), checked.thread))
        request = Request(whole_view(log), checked.budget.tools, checked.budget.window, checked.config)
        return ReplyChecks(self._post, request, checked.publish)

    def _check(self, output: Any) -> Routine[None]:
        """Checks the reply in the output, unless that was done when the model made it."""
        if not self._post:
            return
        self._watcher.insist()
        self._target.seen = output
        reply, checked = self._target.reply_in(output), self._watcher.checked
        if reply is None or self._target.is_old(reply) or _substance(reply) in map(_substance, checked):
            return
        checks = (
            self._own_checks or self._watcher.latest or (yield from self._checks_for(self._target.messages))
        )
        yield from checks.finish(message_chunk_to_message(reply))
        checked.append(reply)

    def _passing(self, chunk: Any) -> Routine[list[Any]]:
        if isinstance(self._target, GraphTarget):
            yield from self._check(chunk)
            return [chunk]
        self._watcher.insist()
        self._target.seen = chunk
        self._chunks.append(chunk)
        if self._incremental and not self._watcher.saw_tokens and isinstance(chunk, str | BaseMessage):
            self._own_checks = self._own_checks or (yield from self._checks_for(self._target.messages))
            yield from self._own_checks.feed(chunk if isinstance(chunk, str) else chunk.text)
        if isinstance(chunk, AIMessage) and (chunk.tool_calls or vars(chunk).get("tool_call_chunks")):
            self._has_calls = True
        self._held.append(chunk)
        # A caller would run any calls that reached it. And a first chunk may be the whole reply.
        if self._can_block and (self._has_calls or len(self._chunks) == 1):
            return []
        passing, self._held = self._held, []
        return passing

    def _last_chunks(self) -> Routine[list[Any]]:
        self._watcher.insist()
        if self._chunks:
            yield from self._check(joined(self._chunks))
        return self._held


def _substance(reply: BaseMessage) -> tuple[str, Any]:
    return reply.text, vars(reply).get("tool_calls") or []
