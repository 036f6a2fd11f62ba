"""A message, read once."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from sys import getsizeof
from typing import Any, Literal, NamedTuple

from langchain_core.messages import BaseMessage, HumanMessage
from objsize import get_deep_size

from ..derived import Shelf, derived, empty_shelf
from ..messages.calls import Call, calls_of
from ..messages.computer_use import COMPUTER_CALL, as_screenshot
from ..messages.content import (
    CALL_BLOCKS,
    Role,
    as_bytes,
    as_json,
    attachments_of,
    is_text,
    leaves_of,
    role_of,
    text_of,
)
from ..messages.metadata import KEY, tagged, tags_of
from ..messages.names import names_in
from ..messages.reasoning import has_signed_thinking
from ..messages.server_tools import with_ties_of
from ..tokens.counter import TokenCounter
from .cuts import Cut

Kind = Role | Literal["record"]

_HASHED_AT_ONCE = 1 << 20  # other threads get a turn between pieces
_SEARCHED_FOR_NAMES = 24_000
_BYTES_PER_ENTRY, _BYTES_PER_TOKEN = 2_500, 8
# Text that takes more tokens than prose does is rich in names, which are kept once found.
_CHARACTERS_PER_PLAIN_TOKEN, _BYTES_PER_NAME_TOKEN = 4, 20
_TEXT_COPIES = 1.25  # the text, and what is derived from it


class StandIn(NamedTuple):
    cut: Cut | None
    unsigned: bool
    entry: Entry


@dataclass(slots=True, eq=False)
class Entry:
    message: BaseMessage
    role: Role
    """The role under which it is sent."""
    kind: Kind
    """What it is. A record is text of ours; a stray result is a tool's, though sent in a user turn."""
    text: str
    calls: list[Call]
    tokens: int
    key: str
    """A hash of what the model reads. Ids of messages and cache breakpoints do not count."""
    tags: Mapping[str, Any]
    signed: bool
    shelf: Shelf
    """Entries with equal content may share it."""
    index: int = -1
    """The position, in the list given, of the message that this is or stands for."""
    step: int = -1
    """In the log, the number of the step that it belongs to."""
    handle: str = ""
    """Its name, unique in the log. The model reads it back by this, and decisions refer to it."""
    call: Call | None = None
    """For a result, the call that it answers."""
    untouched: bool = False
    """Whether this is the caller's own message."""
    noted: int = 0
    """How many of its tokens are a note of ours."""
    stand_in: StandIn | None = None
    """The last one made for it."""

    @property
    def origin(self) -> str:
        """The key of the stored message that this is a form of. Only handles are made from it."""
        origin: str = self.tags.get("stands_for", self.key)
        return origin

    @property
    def size(self) -> int:
        """About how many bytes it keeps alive."""
        message = self.message
        size = _BYTES_PER_ENTRY + int(_TEXT_COPIES * getsizeof(self.text))
        if self.text.isascii() and (extra := self.tokens - len(self.text) // _CHARACTERS_PER_PLAIN_TOKEN) > 0:
            size += (
                _BYTES_PER_NAME_TOKEN
                * extra
                * min(len(self.text), _SEARCHED_FOR_NAMES)
                // (len(self.text) + 1)
            )
        if self.calls:
            size += _BYTES_PER_TOKEN * self.tokens
        if not isinstance(message.content, str) or message.additional_kwargs:
            size += sum(map(getsizeof, leaves_of([message.content, message.additional_kwargs])))
        for unsent in (vars(message).get("artifact"), message.response_metadata.get("logprobs")):
            if unsent is not None:  # listing every module's globals would take longer than the whole step
                size += get_deep_size(unsent, exclude_modules_globals=False)
        return size

    @property
    def is_empty(self) -> bool:
        if self.calls or (self.text and not self.text.isspace()) or attachments_of(self.message):
            return False
        return not any(map(self.message.additional_kwargs.get, ("audio", "function_call")))

    @property
    def failed(self) -> bool:
        return vars(self.message).get("status") == "error"

    @property
    def full_text(self) -> str:
        """The text with the arguments of any calls."""
        if not self.calls:
            return self.text
        return "\n".join((self.text, *map(str, leaves_of([call.args for call in self.calls]))))

    @property
    def names(self) -> dict[str, None]:
        return _names(self)

    def replaced_by(self, message: BaseMessage, counter: TokenCounter, **tags: Any) -> Entry:
        """A stand-in, which keeps this entry's place and handle even if another engine reads it."""
        if self.call and self.call.name == COMPUTER_CALL and self.role == "tool":
            message = as_screenshot(message)
        elif not isinstance(self.message.content, str):
            message = with_ties_of(self.message, message)
        return self.mended_as(message, counter, **tags)

    def mended_as(self, message: BaseMessage, counter: TokenCounter, **tags: Any) -> Entry:
        """The same, without putting back the blocks that pair this message with another."""
        entry = read_entry(tagged(message, stands_for=self.origin, **tags), counter)
        entry.index, entry.call, entry.noted = self.index, self.call, self.noted
        entry.handle, entry.step = self.handle, self.step
        return entry


@derived
def _names(entry: Entry) -> dict[str, None]:
    return names_in(entry.full_text[:_SEARCHED_FOR_NAMES])


def read_entry(message: BaseMessage, counter: TokenCounter, known: Mapping[str, Entry] = {}) -> Entry:
    """`known` holds earlier entries by key, whose counts and shelves are reused."""
    role, text, calls, tags = role_of(message), text_of(message), calls_of(message), tags_of(message)
    key = _key(message, role, text, calls)
    same = known.get(key)
    return Entry(
        message,
        role,
        tags.get("kind", role),
        text,
        calls,
        same.tokens if same else counter.message(message),
        key,
        tags,
        role == "assistant" and has_signed_thinking(message),
        same.shelf if same else empty_shelf(),
    )


def record(text: str, counter: TokenCounter) -> Entry:
    """A note of ours. It goes in a user turn, the one role that every provider takes anywhere."""
    return read_entry(HumanMessage(text, response_metadata={KEY: {"kind": "record"}}), counter)


def _key(message: BaseMessage, role: Role, text: str, calls: list[Call]) -> str:
    fields = vars(message)
    name = "" if role == "tool" else message.name
    digest = hashlib.blake2b(
        as_bytes(f"{role} {name} {fields.get('tool_call_id')} {len(text)} "), digest_size=16
    )
    for start in range(0, len(text), _HASHED_AT_ONCE):
        digest.update(as_bytes(text[start : start + _HASHED_AT_ONCE]))
    if calls:
        digest.update(as_bytes(as_json(calls)))
    if not isinstance(message.content, str):
        for block in message.content:
            if isinstance(block, dict) and not is_text(block) and block.get("type") not in CALL_BLOCKS:
                digest.update(as_bytes(as_json({**block, "cache_control": None})))
    return digest.hexdigest()
