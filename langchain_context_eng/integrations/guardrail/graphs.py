"""A wrapped graph: its thread's history, and the answer that stands for a block."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any
from uuid import UUID, uuid4

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, RemoveMessage
from langchain_core.runnables import Runnable, RunnableConfig
from langgraph.channels import LastValue
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph.message import add_messages
from langgraph.pregel import Pregel
from langgraph.types import GraphOutput

from ...effects import Effect, Routine
from ...errors import ContextBlocked
from ...history.view import View
from ...messages.inputs import as_messages
from ..post_checks import blocked_reply
from .graph_output import as_chunks, replies_in
from .inputs import fields_of, holds_messages, with_messages
from .targets import ANSWER_KEYS, Target


def graph_in(agent: Any) -> Pregel[Any, Any, Any, Any] | None:
    """The graph itself, or under `with_retry` and its like."""
    while isinstance(agent, Runnable) and not isinstance(agent, Pregel):
        agent = vars(agent).get("bound", vars(agent).get("runnable"))
    return agent if isinstance(agent, Pregel) else None


class LatestState(BaseCallbackHandler):
    """A run that is stopped returns nothing, so this keeps the state that its latest node was given."""

    run_inline = ignore_chat_model = ignore_llm = True

    def __init__(self) -> None:
        self._root: UUID | None = None
        self.values: Mapping[str, Any] = {}

    def on_chain_start(self, serialized: Any, inputs: Any, *, run_id: UUID, **kwargs: Any) -> None:
        self._root = self._root or run_id
        if kwargs.get("parent_run_id") == self._root and "messages" in (fields := fields_of(inputs) or {}):
            self.values = fields


class GraphTarget(Target):
    def __init__(
        self,
        agent: Runnable[Any, Any],
        graph: Pregel[Any, Any, Any, Any],
        input: Any,
        config: RunnableConfig,
        options: Mapping[str, Any],
    ) -> None:
        self._removals, input = _removals_apart(input)
        super().__init__(agent, input, config)
        self._graph, self._options, self.latest = graph, options, LatestState()
        self._values: Mapping[str, Any] = {}
        self._stored: list[BaseMessage] = []
        self._incoming = self.messages
        if self._removals:
            self.input = with_messages(input, [*self._removals, *self.messages])

    @property
    def is_new(self) -> bool:
        return bool(self._incoming)

    @property
    def takes_repairs(self) -> bool:
        """What a graph is given becomes its state, which is not ours to mend."""
        return False

    def is_old(self, reply: BaseMessage) -> bool:
        return any(reply.id == message.id and reply.text == message.text for message in self.messages[-1:])

    @property
    def _has_thread(self) -> bool:
        return isinstance(self._graph.checkpointer, BaseCheckpointSaver)

    @property
    def _appends(self) -> bool:
        channel = self._graph.channels.get("messages")
        return channel is not None and not isinstance(channel, LastValue)

    def read_history(self) -> Routine[None]:
        """The input holds only what is new, and the checks are about the whole thread."""
        if not self._has_thread:
            return
        self._values = fields_of((yield self._on_graph("get_state", self.config)).values) or {}
        stored = self._values.get("messages")
        if stored and not holds_messages(self.input):
            self._stored = as_messages(stored)
            self.messages = [*self._stored, *self.messages]
        elif stored and self._appends:
            self._stored = as_messages(add_messages(stored, self._removals))
            self._incoming = [m if m.id else m.model_copy(update={"id": str(uuid4())}) for m in self.messages]
            replaced = {message.id for message in self._incoming}
            self._stored = [message for message in self._stored if message.id not in replaced]
            self.messages = [*self._stored, *self._incoming]

    def take(self, view: View, *, rewritten: bool) -> None:
        """A stored message is not given anew."""
        if not rewritten:
            return
        incoming = self._new_part(view) if self._stored else view.messages
        self.messages = [*self._stored, *incoming]
        self.input = with_messages(self.input, [*self._removals, *incoming])

    def _new_part(self, view: View) -> list[BaseMessage]:
        new = {message.id for message in self._incoming}
        old = {message.id for message in self._stored}
        part: list[BaseMessage] = []
        for entry, message in reversed(list(zip(view.entries, view.messages, strict=True))):
            if message.id not in new and (message.id in old or entry.kind == "record"):
                break
            # A rewrite may have rebuilt every message. Then the count is all that tells new from old.
            if message.id not in new and len(part) >= len(new):
                break
            part.append(message)
        # A record tells of stored messages too, so it cannot stand for the new ones.
        return self._incoming if view.folded and len(part) < len(new) else part[::-1]

    def reply_in(self, output: Any) -> BaseMessage | None:
        if "messages" not in self._graph.channels and isinstance(output, Mapping):
            return super().reply_in(output)
        return next((reply for reply in replies_in(output) if not isinstance(reply, AIMessageChunk)), None)

    def refusal(self, blocked: ContextBlocked, *, after_run: bool) -> Routine[Any]:
        if (mode := self._options.get("stream_mode", "values")) != "values":
            return (yield from self._chunks(mode, blocked, after_run))
        state, _ = yield from self._answered(blocked, after_run)
        return GraphOutput(value=state, interrupts=()) if self._options.get("version") == "v2" else state

    def refusal_chunks(self, blocked: ContextBlocked, *, after_run: bool) -> Routine[list[Any]]:
        return self._chunks(self._options.get("stream_mode") or self._graph.stream_mode, blocked, after_run)

    def _chunks(self, modes: Any, blocked: ContextBlocked, after_run: bool) -> Routine[list[Any]]:
        state, reply = yield from self._answered(blocked, after_run)
        return as_chunks(state, reply, blocked.check_name, modes, self._options)

    def _answered(
        self, blocked: ContextBlocked, after_run: bool
    ) -> Routine[tuple[dict[str, Any], AIMessage]]:
        """A blocked input is not stored: the model would see it on the next turn, and so would the check."""
        reply = blocked_reply(blocked, id=str(uuid4()))
        values = {**self._values, **(fields_of(self.input) or {}), "messages": self.messages}
        values.update(self.latest.values)
        if after_run and self._has_thread and "messages" in self._graph.channels:
            snapshot = yield self._on_graph("get_state", _at_head(self.config))
            values = dict(fields_of(snapshot.values) or {})
            history = as_messages(values.get("messages", ()))
            culprit = self.reply_in(self.seen)
            if culprit and history and history[-1].id == culprit.id:
                reply.id = history.pop().id
            update = {"messages": [reply] if self._appends else [*history, reply]}
            yield self._on_graph(
                "update_state", _at_head(self.config), update, next(iter(snapshot.next), None)
            )
            values["messages"] = history
        shown = self._graph.output_channels
        state = {key: value for key, value in values.items() if key in shown}
        if "messages" not in shown:
            state.update((key, blocked.message) for key in ANSWER_KEYS if key in shown)
        return {**state, "messages": [*values["messages"], reply]}, reply

    def _on_graph(self, method: str, *args: Any) -> Effect:
        return Effect(*(partial(getattr(self._graph, name), *args) for name in (method, f"a{method}")))  # type: ignore[arg-type]


def _removals_apart(input: Any) -> tuple[list[Any], Any]:
    given = (fields_of(input) or {}).get("messages")
    removals = [each for each in given if isinstance(each, RemoveMessage)] if isinstance(given, list) else []
    if not given or not removals:
        return [], input
    return removals, with_messages(input, [each for each in given if not isinstance(each, RemoveMessage)])


def _at_head(config: RunnableConfig) -> RunnableConfig:
    """A run that began at an earlier checkpoint has since moved on from it."""
    configurable = {k: v for k, v in config.get("configurable", {}).items() if k != "checkpoint_id"}
    return {"configurable": configurable}
