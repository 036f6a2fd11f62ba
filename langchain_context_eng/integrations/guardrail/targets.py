"""What a wrapped Runnable is given, and the shape of what it gives."""

from __future__ import annotations

from collections.abc import Mapping
from functools import reduce
from operator import add
from types import UnionType
from typing import Annotated, Any, get_origin, is_typeddict

from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.messages.ai import add_ai_message_chunks
from langchain_core.runnables import Runnable, RunnableConfig

from ...effects import Routine
from ...errors import ContextBlocked
from ...history.view import View
from ...messages.content import as_json
from ..post_checks import blocked_reply
from .inputs import fields_of, holds_messages, messages_in, with_messages

ANSWER_KEYS = ("output", "answer", "response", "result", "text", "content")


class Target:
    """One call to a chat model, a chain or a function."""

    def __init__(self, agent: Runnable[Any, Any], input: Any, config: RunnableConfig) -> None:
        self.agent, self.input, self.config = agent, input, config
        self.messages = messages_in(input)
        """What the checks see."""
        self.seen: Any = None
        """The latest thing that the agent gave, which shows best what it returns."""

    @property
    def is_new(self) -> bool:
        """Whether the input says anything. One that resumes a graph does not."""
        return bool(self.messages)

    @property
    def takes_repairs(self) -> bool:
        return holds_messages(self.input)

    def is_old(self, reply: BaseMessage) -> bool:
        """Whether the reply was there before this call."""
        return False

    def read_history(self) -> Routine[None]:
        yield from ()

    def take(self, view: View, *, rewritten: bool) -> None:
        if rewritten or (not view.is_verbatim and self.takes_repairs):
            self.messages = view.messages
            self.input = with_messages(self.input, self.messages)

    def reply_in(self, output: Any) -> BaseMessage | None:
        if isinstance(output, BaseMessage | None):
            return output
        fields = fields_of(output)
        said = fields.get("messages") if fields is not None else output
        if isinstance(said, list) and said and isinstance(said[-1], BaseMessage):
            return said[-1]
        if fields is not None:
            # What a chain passes on from its input is no part of its reply.
            given = fields_of(self.input) or {}
            made = {
                key: value for key, value in fields.items() if key not in given or value is not given[key]
            }
            if not made:
                return None
            output = next(iter(made.values())) if len(made) == 1 else made
        if isinstance(output, BaseMessage):
            return output
        return AIMessage(output if isinstance(output, str) else as_json(output))

    def refusal(self, blocked: ContextBlocked, *, after_run: bool) -> Routine[Any]:
        """The check's message as the agent would have returned it. A schema of its own cannot hold it."""
        yield from ()
        kind = self._output_type() if self.seen is None else type(self.seen)
        reply = blocked_reply(blocked)
        if issubclass(kind, BaseMessage):
            return reply
        if issubclass(kind, str):
            return blocked.message
        if issubclass(kind, list):
            return [reply]
        if not issubclass(kind, Mapping):
            raise blocked
        if "messages" in (self.seen or fields_of(self.input) or ()):
            return {"messages": [*self.messages, reply]}
        return {_answer_key(self.seen or {}) or "output": blocked.message}

    def refusal_chunks(self, blocked: ContextBlocked, *, after_run: bool) -> Routine[list[Any]]:
        whole = yield from self.refusal(blocked, after_run=after_run)
        return [
            AIMessageChunk(content=whole.content, chunk_position="last")
            if isinstance(whole, AIMessage)
            else whole
        ]

    def _output_type(self) -> type:
        declared = self.agent.OutputType
        kind = get_origin(declared) or declared
        if is_typeddict(kind):
            return dict
        if isinstance(kind, type) and kind not in (Any, UnionType, Annotated):
            return kind
        # A chat model declares a union of messages. A function may declare nothing.
        return dict if kind is Any and "messages" in (fields_of(self.input) or ()) else AIMessage


def joined(chunks: list[Any]) -> Any:
    """What a stream adds up to or, where its chunks cannot be added, the last of them."""
    if all(isinstance(chunk, AIMessageChunk) for chunk in chunks):
        return add_ai_message_chunks(*chunks)
    if all(isinstance(chunk, str) for chunk in chunks):
        return "".join(chunks)
    try:
        return reduce(add, chunks)
    except TypeError:
        return chunks[-1]


def _answer_key(fields: Mapping[str, Any]) -> str | None:
    return next((key for key in ANSWER_KEYS if isinstance(fields.get(key), str)), None)
