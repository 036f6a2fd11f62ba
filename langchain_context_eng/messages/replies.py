"""Reading a model's reply: what it cost, and whether it is an answer or only looks like one."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from langchain_core.messages import BaseMessage

from .content import text_of

_ENDINGS = (
    *("normalized_finish_reason", "finish_reason", "native_finish_reason", "finishReason"),
    *("stop_reason", "stopReason", "done_reason", "completionReason", "status"),
)
_CUT_OFF = re.compile(r"length|max_\w*tokens|limit|exceeded|incomplete|cancel|abort|error|failed|pause_turn")
"""Beside the usual words: Mistral's `model_length`, watsonx's `token_limit`, Claude's `…_window_exceeded`."""
_REFUSED = re.compile(r"refusal|content_filter|safety|guardrail|recitation|prohibited|blocklist|spii")
_REASONING = re.compile(r"\A.*</think(?:ing)?>|<think(?:ing)?>.*", re.S)


class UnusableReply(ValueError):
    """Its message completes "the reply was rejected, because"."""


def usage_of(reply: object) -> Mapping[str, Any]:
    return getattr(reply, "usage_metadata", None) or {}


def answer_in(reply: BaseMessage | str) -> str:
    if isinstance(reply, BaseMessage):
        fields = {**reply.additional_kwargs, **reply.response_metadata}
        endings = " ".join(str(getattr(fields.get(key), "name", fields.get(key))) for key in _ENDINGS).lower()
        if _CUT_OFF.search(endings) or fields.get("incomplete_details"):
            raise UnusableReply("it was cut off")
        if _REFUSED.search(endings) or fields.get("refusal"):
            raise UnusableReply("it is a refusal")
        reply = text_of(reply)
    if not isinstance(reply, str):
        raise UnusableReply(f"it is a {type(reply).__name__}, not text")
    return visible_text(reply)


def visible_text(text: str) -> str:
    """Some local models put their reasoning in the text."""
    return _REASONING.sub("", text).strip()
