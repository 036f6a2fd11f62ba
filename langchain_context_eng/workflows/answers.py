"""References in a reply, which reach the user as the texts that they name."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import BaseMessage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, LLMResult
from langgraph.constants import TAG_NOSTREAM

from ..history.log import Log
from ..messages.content import is_text
from .references import LONGEST_NAME, filled_in

_UNFINISHED = re.compile(rf"\{{(?:\{{(?:r(?:e(?:f(?::[^\s{{}}]{{0,{LONGEST_NAME}}}\}}?)?)?)?)?)?\Z")


@dataclass
class _Stream:
    """One reply, as it arrives."""

    log: Callable[[], Log]
    written: list[str] = field(default_factory=list)
    held: str = ""
    """What may be the start of a reference."""


class Expander(BaseCallbackHandler):
    """Rewrites each piece of a reply before the handlers that stream it, or check it, are given it.

    A middleware gets the reply only once it is whole, and by then its pieces have been streamed.
    """

    run_inline = raise_error = rewrites_reply = True

    def __init__(self, log_for: Callable[[list[BaseMessage]], Log]) -> None:
        """`log_for` takes the request. It is called only for a reply that has a reference."""
        self._log_for = log_for
        self._streams: dict[UUID, _Stream] = {}

    def on_chat_model_start(
        self,
        serialized: Any,
        messages: list[list[BaseMessage]],
        *,
        run_id: UUID,
        tags: Any = None,
        **kwargs: Any,
    ) -> None:
        if TAG_NOSTREAM not in (tags or ()):  # not a summariser or a judge
            self._streams[run_id] = _Stream(cache(partial(self._log_for, messages[0])))

    def on_llm_new_token(self, token: Any, *, run_id: UUID, chunk: Any = None, **kwargs: Any) -> None:
        if (stream := self._streams.get(run_id)) and isinstance(chunk, ChatGenerationChunk):
            message = chunk.message
            _rewrite(message, lambda text: self._piece(stream, text))
            if getattr(message, "chunk_position", None) == "last":
                _release(stream, message)
            chunk.text = message.text

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **kwargs: Any) -> None:
        if (stream := self._streams.pop(run_id, None)) is None:
            return
        for generation in response.generations[0]:
            if not isinstance(generation, ChatGeneration):
                continue
            if "".join(stream.written) in ("", generation.message.text):
                _rewrite(generation.message, lambda text: filled_in(text, stream.log))
            else:  # it was put together from the rewritten pieces
                _release(stream, generation.message)
            generation.text = generation.message.text

    def _piece(self, stream: _Stream, text: str) -> str:
        stream.written.append(text)
        text = stream.held + text
        end = match.start() if (match := _UNFINISHED.search(text)) else len(text)
        stream.held = text[end:]
        return filled_in(text[:end], stream.log)


def _release(stream: _Stream, message: BaseMessage) -> None:
    """Ends the message with what was held back and turned out to be no reference."""
    rest, stream.held, content = stream.held, "", message.content
    if rest:
        message.content = (
            content + rest if isinstance(content, str) else [*content, {"type": "text", "text": rest}]
        )


def _rewrite(message: BaseMessage, change: Callable[[str], str]) -> None:
    """In place, since every handler is given the same object."""

    def changed(part: Any) -> Any:
        if isinstance(part, str):
            return change(part)
        return {**part, "text": change(part["text"])} if is_text(part) else part

    content = message.content
    message.content = change(content) if isinstance(content, str) else list(map(changed, content))
