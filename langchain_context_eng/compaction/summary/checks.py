"""Telling a summary that can be used from one that cannot."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ...messages.names import names_in
from ...messages.replies import UnusableReply

_REFUSAL = re.compile(
    r"\W*(?:I(?:['’]m| am) (?:sorry|unable|not able)|I (?:can['’]?t|cannot|won['’]t)|Sorry)\b"
)
# Not "read/write", "GitHub" or "10-step", which any writer may come up with.
_IDENTIFIER = re.compile(r"_|\w\.[A-Za-z]\w|/.*/.*[^A-Za-z/]|^/|^[a-z]+[A-Z]|[A-Za-z]-?\d|^#?\d{5,}$")


def check(summary: str, source: str, sections: Sequence[str]) -> None:
    if not summary:
        raise UnusableReply("it is empty")
    if _REFUSAL.match(summary):
        raise UnusableReply("it is a refusal")
    rest = summary
    for name in sections:
        rest, found = re.subn(rf"^[#*\d. -]{{0,8}}{re.escape(name)}[*: ]*", "\0", rest, flags=re.I | re.M)
        if not found:
            raise UnusableReply(f"it has no {name!r} section")
    if sections and not rest.replace("\0", "").strip():
        raise UnusableReply("its sections are empty")
    if sections and not rest.rpartition("\0")[2].strip():
        raise UnusableReply("it was cut off")
    known = source.lower().replace(",", "")
    invented = [name for name in names_in(summary) if _IDENTIFIER.search(name) and name.lower() not in known]
    if invented:
        raise UnusableReply(f"it names {', '.join(invented[:3])}, which the conversation does not")
