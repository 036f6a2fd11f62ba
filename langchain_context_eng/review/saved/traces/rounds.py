"""Model calls, each linked to the one that it continues.

A call continues another if it ends with that one's reply and what came after. So the whole history can be
put together again even where the agent trimmed or compacted its requests.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage

from ....messages.calls import calls_of
from ....messages.content import as_json, text_of
from ..conversation import prefixes_of, system_length, wording_of
from ..errors import LoadError, error_at, located
from ..usage import read_usage
from .spans import Span, read_inputs, read_outputs


@dataclass(eq=False)
class Round:
    span: Span
    sent: list[BaseMessage]
    tools: list[dict[str, Any]]
    reply: AIMessage | None
    reason: str = ""
    """Of the compaction that came just before it."""
    earlier: Round | None = None
    new_from: int = 0
    """Where in `sent` the messages start that came after the earlier round's reply."""

    @property
    def system(self) -> list[BaseMessage]:
        return self.sent[: system_length(self.sent)]

    def lineage(self) -> list[Round]:
        rounds = [self]
        while earlier := rounds[-1].earlier:
            rounds.append(earlier)
        return rounds[::-1]


def read_round(span: Span) -> Round:
    if span.fault:
        raise error_at(span.place, span.fault)
    sent = read_inputs(span)
    with located(span.place):
        if not sent.messages:
            raise LoadError("a model call holds no messages; export it with its inputs")
        replies = [message for message in read_outputs(span).messages if isinstance(message, AIMessage)]
        if replies and not replies[-1].usage_metadata:
            replies[-1].usage_metadata = read_usage(span.usage)
    reply = replies[-1] if replies else None
    return Round(span, sent.messages, sent.tools, reply, new_from=system_length(sent.messages))


def reply_key(reply: BaseMessage) -> int:
    """Tracers spell a reply's text in one way as output and in another as input, but not its calls."""
    calls = [(call.name, call.args) for call in calls_of(reply)]
    return hash(as_json(calls) if calls else text_of(reply).strip())


def link(rounds: Sequence[Round]) -> None:
    """`rounds` are in order of time."""
    open_ends: dict[Hashable, Round] = {}
    for each in rounds:
        prefixes = prefixes_of(each.sent[len(each.system) :])
        replies = [(at, message) for at, message in enumerate(each.sent) if isinstance(message, AIMessage)]
        for at, reply in replies[-1:]:
            before = (each.span, each.sent[:at], prefixes[at - len(each.system)])
            marks = chain(_marks(*before, reply), _marks(*before, None))
            if earlier := next((open_ends[mark] for mark in marks if mark in open_ends), None):
                each.earlier, each.new_from = earlier, at + 1
                earlier.reply = earlier.reply or reply  # where its output was not exported
        open_ends.update(dict.fromkeys(_marks(each.span, each.sent, prefixes[-1], each.reply), each))


def _marks(
    span: Span, before: Sequence[BaseMessage], prefix: int, reply: BaseMessage | None
) -> Iterator[Hashable]:
    """What a reply can be known by, the surest first. Unrelated threads share replies such as "Done."."""
    said = reply_key(reply) if reply else None
    yield "in its trace", span.trace, said, prefix
    yield "after the same history", span.thread, said, prefix
    if before:
        yield "after the same message", span.thread, said, wording_of(before[-1])
    for scope in filter(None, (span.trace, span.thread) if reply else ()):
        yield "in the same scope", scope, said
