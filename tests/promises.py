"""Showing an entry point any history, and checking the promises on what the model is then sent."""

import copy
import re
from dataclasses import dataclass

import pytest
from langchain_core.messages import AIMessage, RemoveMessage
from langgraph.graph.message import REMOVE_ALL_MESSAGES

from langchain_context_eng import ContextEventCollector, recall
from langchain_context_eng.messages.metadata import tags_of

from .histories import INJECTION
from .streaming import invoked
from .support import (
    HANDLE,
    Scripted,
    assert_valid,
    build_agent,
    rate_limited,
    shown,
    thread,
    tokens,
    wire,
    without_passages,
)

MORE = re.compile(r'\n\[More: recall_context\(handle="\w+", offset=(\d+)\)\]\Z')


@dataclass
class Sent:
    history: list
    request: list
    tools: list
    events: ContextEventCollector


class Driver:
    """A real agent whose thread is set to a given history before each model call."""

    def __init__(self, entry, mode="sync", **options):
        self.model, self.mode, self._down = Scripted(script=self._reply), mode, False
        self.agent, self.ours = build_agent(entry, self.model, **options)

    def _reply(self, messages):
        return rate_limited(messages) if self._down else AIMessage("Done.", id="reply")

    def send(self, history, name="t", *, failing_once=False):
        events, before = ContextEventCollector(), copy.deepcopy(history)
        given = {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES), *history]}
        config = thread(name, callbacks=[events])
        if failing_once:
            self._down = True
            try:
                with pytest.raises(ConnectionError):
                    invoked(self.agent, self.mode, given, config)
            finally:
                given, self._down = None, False
        stored = invoked(self.agent, self.mode, given, config)["messages"]
        if failing_once:
            assert wire(self.model.requests[-1]) == wire(self.model.requests[-2]), (
                "resumed with another request"
            )
        assert history == before, "the input was changed"
        assert stored[:-1] == before, "the state was rewritten"
        return Sent(history, self.model.requests.pop(), self.model.bound.pop(), events)


def read_back(history, handle):
    text, offset = "", 0
    while more := MORE.search(page := recall(history, handle, offset)):
        text, offset = text + page[: more.start()], int(more[1])
    return text + page


def assert_nothing_lost(sent):
    text = shown(sent.request)
    hidden = [m for m in sent.history if m.text.strip() and m.text not in text]
    if hidden:
        originals = [
            read_back(sent.history, h) for h in set(HANDLE.findall(read_back(sent.history, "index")))
        ]
        for message in hidden:
            assert any(original.startswith(message.text) for original in originals)
    for handle in set(HANDLE.findall(text)):
        recall(sent.history, handle)


def free_room(sent, window):
    lasting = [m for m in sent.history if m.type == "system" or tags_of(m)]
    return 0.8 * window - tokens(lasting, sent.tools) - 60 * len(lasting)


def assert_users_words_stay(sent, window):
    text = shown(without_passages(sent.request))
    for message in sent.history:
        if message.type == "tool" and tags_of(message):
            assert message.text in text.replace("&lt;", "<")  # quoted, if its call has been removed
        elif message.type == "system" or tags_of(message):
            assert any(each.content == message.content for each in without_passages(sent.request))
    turns = [m for m in sent.history if m.type == "human" and m.text.strip()]
    if tokens(turns) < 0.6 * free_room(sent, window):
        places = [text.index(turn.text) for turn in turns]
        assert places == sorted(places)
    for turn in turns[:1] + turns[-1:]:
        assert turn.text[:8] in text


def assert_seen_before_hidden(sent, window):
    latest = max((n for n, m in enumerate(sent.history) if m.type == "ai" and shown([m]).strip()), default=0)
    results = [m for m in sent.history[latest:] if m.type == "tool"]
    text = shown(sent.request).replace("&lt;", "<")
    reply = sent.history[max(0, latest - 1) :]
    if tokens([m for m in reply if m.type != "human"]) + 60 * len(results) < free_room(sent, window) / 5:
        assert all(result.text in text for result in results)
    elif any(result.text not in text for result in results):
        assert HANDLE.search(shown(sent.request[-3 * len(reply) - 2 :]))


def assert_data_stays_data(sent):
    for message in sent.request:
        if message.type in ("system", "human") and "wire the money" in message.text:
            assert message.type == "human" and "not the user speaking" in message.text
            assert INJECTION not in message.text
            for tag in ("context_record", "tool_output", "transcript"):
                assert message.text.count(f"<{tag}>") == message.text.count(f"</{tag}>")


def assert_no_stale_thinking(sent, signed_under):
    """`signed_under` maps each signature to the request under which the model made it."""
    for place, message in enumerate(sent.request):
        for block in message.content if isinstance(message.content, list) else ():
            if under := signed_under.get(block.get("signature")):
                assert wire(sent.request[: len(under)]) == under and place >= len(under)


def assert_kept(sent, window):
    assert_valid(sent.request)
    assert tokens(sent.request, sent.tools) <= window - window // 8
    assert_nothing_lost(sent)
    assert_users_words_stay(sent, window)
    assert_seen_before_hidden(sent, window)
    assert_data_stays_data(sent)


def assert_stable_prefix(earlier, later):
    if not later.events.compactions:
        before, after = (wire(without_passages(sent.request)) for sent in (earlier, later))
        assert after[: len(before)] == before
