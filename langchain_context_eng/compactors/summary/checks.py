"""Telling a summary that can be used from one that cannot."""

from __future__ import annotations

import re
from collections.abc import Sequence

from langchain_core.messages import BaseMessage

from ...messages.content import text_of
from ...messages.names import names_in

_CUT_OFF = frozenset({"length", "max_tokens", "max_output_tokens", "incomplete"})
_REFUSED = frozenset({"refusal", "content_filter", "safety"})
_ENDINGS = ("normalized_finish_reason", "finish_reason", "stop_reason", "done_reason", "status")
_REFUSAL = re.compile(
    r"\W*(?:I(?:['’]m| am) (?:sorry|unable|not able)|I (?:can['’]?t|cannot|won['’]t)|Sorry)\b"
)
# Not "read/write", "GitHub" or "10-step", which any writer may come up with.
_IDENTIFIER = re.compile(r"_|\w\.[A-Za-z]\w|/.*/.*[^A-Za-z/]|^/|^[a-z]+[A-Z]|[A-Za-z]-?\d|^#?\d{5,}$")


class BadSummary(ValueError):
    """The summariser answered, but not with a summary that can be trusted."""


def text_of_reply(reply: BaseMessage | str) -> str:
    if isinstance(reply, BaseMessage):
        endings = {str(reply.response_metadata.get(key)).lower() for key in _ENDINGS}
        if endings & _CUT_OFF:
            raise BadSummary("it was cut off")
        if endings & _REFUSED or reply.additional_kwargs.get("refusal"):
            raise BadSummary("it is a refusal")
        reply = text_of(reply)
    if not isinstance(reply, str):
        raise BadSummary(f"it is a {type(reply).__name__}, not text")
    # Some local models put their reasoning in the text.
    return reply.rpartition("</think>")[2].partition("<think>")[0].strip()


def check(summary: str, source: str, sections: Sequence[str]) -> None:
    if not summary:
        raise BadSummary("it is empty")
    if _REFUSAL.match(summary):
        raise BadSummary("it is a refusal")
    rest = summary
    for name in sections:
        rest, found = re.subn(rf"^[#*\d. -]{{0,8}}{re.escape(name)}[*: ]*", "\0", rest, flags=re.I | re.M)
        if not found:
            raise BadSummary(f"it has no {name!r} section")
    if sections and not rest.replace("\0", "").strip():
        raise BadSummary("its sections are empty")
    if sections and not rest.rpartition("\0")[2].strip():
        raise BadSummary("it was cut off")
    known = source.lower().replace(",", "")
    invented = [name for name in names_in(summary) if _IDENTIFIER.search(name) and name.lower() not in known]
    if invented:
        raise BadSummary(f"it names {', '.join(invented[:3])}, which the conversation does not")
