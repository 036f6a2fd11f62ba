"""What the page says about each conversation."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from heapq import nlargest
from typing import Any, NamedTuple

from ... import options
from ...history.entry import Entry
from ...history.markers import source_of
from ...history.quoting import brief
from ...history.reader import read_log
from ...messages.inputs import as_messages
from ...providers.prices import Prices
from ...scanning.result import Finding
from ...tokens.breakdown import DEFAULT_MODEL_LIMIT
from ...tokens.counter import CounterLike, TokenCounter, as_counter
from ...tokens.tools import read_tools
from ..report import review_context
from ..saved.loader import Conversation
from ..sending import Sender
from ..timeline import KINDS, Timeline, as_saved, as_sent
from .chart import Chart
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
        self.sent = as_sent(messages, Sender(conversation, window, counter), window, counter)
        reach = max(self.saved.peak, *(frame.reported or 0 for frame in self.saved.frames))
        least = window if reach > _SMALL_SHARE * window else max(reach, self.sent.peak)
        self.saved_chart = Chart(self.saved, max(reach, least))
        self.sent_chart = Chart(self.sent, max(self.sent.peak, least))
        log = read_log(messages, counter, "page")
        self.tokens = log.tokens + sum(entry.tokens for entry in log.system)
        largest = nlargest(_LARGEST, [*log.system, *log.entries], key=lambda entry: entry.tokens)
        self.largest = [_large(entry, self.saved, self.sent) for entry in largest]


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
    """The HTML of `context-eng lint --html`, for messages that you hold in Python."""
    options.whole_number("model_limit", model_limit)
    counter = as_counter(counter)
    conversation = Conversation(as_messages(messages), list(read_tools(tools, counter).schemas), title)
    if not conversation.messages:
        raise ValueError("messages is empty, so there is nothing to show")
    report = review_context(conversation.messages, conversation.tools, model_limit, counter=counter)
    return render_page([Article(conversation, report.findings, model_limit, counter)])


def _large(entry: Entry, saved: Timeline, sent: Timeline) -> Large:
    text = entry.full_text.strip()
    excerpt = (
        text if len(text) <= _EXCERPT else f"{text[:_EXCERPT]}\n… {len(text) - _EXCERPT:,} more characters"
    )
    source = source_of(entry) or brief(", ".join(call.name for call in entry.calls), 60)
    return Large(entry, source, brief(text, 120) or "(no text)", excerpt, _fate(entry, saved, sent))


def _fate(entry: Entry, saved: Timeline, sent: Timeline) -> str:
    if not saved.last or entry.index >= len(saved.last.view.log.messages):
        return "the last reply"
    if not sent.last or sent.frames[-1].refusal:
        return "refused"
    forms = [shown.tokens for shown in sent.last.view.entries if shown.origin == entry.origin]
    if not forms:
        return "folded"
    return "whole" if max(forms) >= entry.tokens else f"cut to {max(forms):,}"
