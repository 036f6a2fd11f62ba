"""Reading a model's reply: what it cost, and whether it is an answer or only looks like one."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from langchain_core.messages import BaseMessage

from .content import text_of

_CUT_OFF = frozenset({"length", "max_tokens", "max_output_tokens", "incomplete"})
_REFUSED = frozenset({"refusal", "content_filter", "safety"})
_ENDINGS = ("normalized_finish_reason", "finish_reason", "stop_reason", "done_reason", "status")


class UnusableReply(ValueError):
    """Its message completes "the reply was rejected, because"."""


def usage_of(reply: object) -> Mapping[str, Any]:
    return getattr(reply, "usage_metadata", None) or {}


def answer_in(reply: BaseMessage | str) -> str:
    if isinstance(reply, BaseMessage):
        endings = {str(reply.response_metadata.get(key)).lower() for key in _ENDINGS}
        if endings & _CUT_OFF:
            raise UnusableReply("it was cut off")
        if endings & _REFUSED or reply.additional_kwargs.get("refusal"):
            raise UnusableReply("it is a refusal")
        reply = text_of(reply)
    if not isinstance(reply, str):
        raise UnusableReply(f"it is a {type(reply).__name__}, not text")
    # Some local models put their reasoning in the text.
    return reply.rpartition("</think>")[2].partition("<think>")[0].strip()
