"""What a model's name says about it."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # the command line's help imports this, and must not wait for LangChain
    from langchain_core.messages import BaseMessage

FIRST_ALWAYS_ADAPTIVE = 5
"""The generation of Claude that dropped manual thinking."""
# As in claude-3-7-sonnet, anthropic/claude-opus-5.5 and us.anthropic.claude-sonnet-4-5-20250929-v1:0.
_CLAUDE = re.compile(r"claude-(?:[a-z]+-)?(\d)(?!\d)", re.IGNORECASE)
_NAMES_REMEMBERED = 256


@lru_cache(_NAMES_REMEMBERED)
def claude_generation(name: str) -> int | None:
    found = _CLAUDE.search(name)
    return int(found[1]) if found else None


def author_of(reply: BaseMessage) -> str:
    """The name of the model that wrote it, where the client recorded one."""
    return str(reply.response_metadata.get("model_name") or reply.response_metadata.get("model") or "")
