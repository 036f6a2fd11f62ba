"""What a message shows a model, and which parts of it a model cannot write without seeing them."""

from __future__ import annotations

import re

from langchain_core.messages import AIMessage, BaseMessage

from ...messages.calls import calls_of
from ...messages.content import blocks_of, leaves_of

# These rules are kept apart from the engine's own, so that it is not graded on its own idea of what matters.
_NAME = re.compile(r"[\w#][-\w#./@]{4,198}\w", re.ASCII)
_NOT_A_PLAIN_WORD = re.compile(r"[a-z][A-Z]|\w\.\w|[0-9/_]")
_MIN_LINE_LENGTH = 24


def wording_of(message: BaseMessage) -> str:
    """Text, reasoning and call arguments, unescaped, so that a quotation can be found by plain search."""
    if isinstance(message.content, str):
        if not isinstance(message, AIMessage):
            return message.content
        parts = [message.content]
    else:
        parts = [str(block.get("text") or block.get("thinking") or "") for block in blocks_of(message)]
    for _, name, args in calls_of(message):
        parts += [name, *(args if isinstance(args, dict) else ()), *map(str, leaves_of(args))]
    return "\n".join(parts)


def names_in(text: str) -> list[str]:
    """Paths, ids and symbols."""
    return [name for name in _NAME.findall(text) if _NOT_A_PLAIN_WORD.search(name)]


def quotations_in(reply: BaseMessage) -> set[str]:
    """The names and long lines in a reply's call arguments."""
    text = "\n".join(str(leaf) for call in calls_of(reply) for leaf in leaves_of(call.args))
    lines = map(str.strip, text.splitlines())
    return {*names_in(text), *(line for line in lines if len(line) >= _MIN_LINE_LENGTH)}
