"""What the page says about each conversation."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from heapq import nlargest
from itertools import accumulate
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage

from ... import options
from ...history.entry import Entry
from ...history.quoting import brief
from ...messages.calls import calls_of
from ...messages.content import text_of
from ...providers.prices import Prices
from ...scanning.result import Finding
from ...tokens.breakdown import DEFAULT_MODEL_LIMIT
from ...tokens.counter import CounterLike, TokenCounter, as_counter
from ...tokens.tools import read_tools
from ..lives import Life, Lives
from ..report import review_context
from ..saved.loader import Conversation
from ..sending import Sender
from ..sources import as_conversation
from ..timeline import KINDS, Timeline, add_usage, as_recorded, as_saved, as_sent, request_lengths
from .chart import Chart
from .explorer import explorer_data
from .rendering import render

_LARGEST = 10
_EXCERPT = 1_500
_SMALL_SHARE = 0.25  # of the window. A chart that reached up to it would squash a smaller conversation flat.


class Large(NamedTuple):
    entry: Entry
    source: str
    opening: str
    excerpt: str
    fate: str
    """What the engine's last request holds of it."""


class Article:
    def __init__(
        self, conversation: Conversation, findings: Sequence[Finding], window: int, counter: TokenCounter
    ) -> None:
        messages = conversation.messages
        self.conversation, self.findings, self.window = conversation, findings, window
        self.saved = as_saved(messages, conversation.tools, window, counter)
        self.is_recorded = _was_managed(conversation)
        if self.is_recorded:
            self.sent = as_recorded(conversation, window, counter)
        else:
            self.sent = as_sent(messages, Sender(conversation, window, counter), window, counter)
        add_usage(self.sent if self.is_recorded else self.saved, messages)
        reach = max(self.saved.peak, *(frame.reported or 0 for frame in self.saved.frames))
        least = window if reach > _SMALL_SHARE * window else max(reach, self.sent.peak)
        self.saved_chart = Chart(self.saved, max(reach, least))
        self.sent_chart = Chart(
            self.sent, max(self.sent.peak, least, *(f.reported or 0 for f in self.sent.frames))
        )
        lives = Lives(messages, self.sent, counter)
        self.explorer = explorer_data(lives)
        self.tokens = sum(life.original.entry.tokens for life in lives.messages)
        largest = nlargest(_LARGEST, lives.messages, key=lambda life: life.original.entry.tokens)
        self.largest = [_large(life, self.sent) for life in largest]


def _was_managed(conversation: Conversation) -> bool:
    """Whether the file records every request, and the agent left something out of one."""
    messages, requests = conversation.messages, conversation.requests
    if len(requests) < len(request_lengths(messages)):
        return False
    sizes = list(accumulate(map(_size, messages), initial=0))
    return any(sum(map(_size, request.messages)) < sizes[request.length] for request in requests)


def _size(message: BaseMessage) -> int:
    return 0 if message.type == "system" else len(text_of(message)) + len(calls_of(message))


def render_page(articles: Sequence[Article]) -> str:
    return render("page.html", articles=articles, kinds=KINDS, prices=Prices())


def review_page(
    messages: Any,
    tools: Iterable[Any] | None = None,
    model_limit: int = DEFAULT_MODEL_LIMIT,
    *,
    title: str = "Conversation",
    counter: CounterLike | None = None,
) -> str:
    """The HTML of `context-eng lint --html`, for messages, a `Conversation` or a thread's state history."""
    options.whole_number("model_limit", model_limit)
    counter = as_counter(counter)
    given = as_conversation(messages, counter)
    schemas = given.tools if tools is None else list(read_tools(tools, counter).schemas)
    conversation = replace(given, tools=schemas, name=title)
    if not conversation.messages:
        raise ValueError("messages is empty, so there is nothing to show")
    report = review_context(conversation.messages, conversation.tools, model_limit, counter=counter)
    return render_page([Article(conversation, report.findings, model_limit, counter)])


def _large(life: Life, sent: Timeline) -> Large:
    entry, text = life.original.entry, life.original.text.strip()
    excerpt = (
        text if len(text) <= _EXCERPT else f"{text[:_EXCERPT]}\n… {len(text) - _EXCERPT:,} more characters"
    )
    return Large(entry, life.source, brief(text, 120) or "(no text)", excerpt, _fate(life, sent))


def _fate(life: Life, sent: Timeline) -> str:
    if sent.frames[-1].refusal:
        return "refused"
    if not life.stretches:
        return "the last reply"
    if not (form := life.stretches[-1].form):
        return "left out"
    return "whole" if form.is_whole else f"cut to {form.entry.tokens:,}"
