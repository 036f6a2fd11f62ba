"""Showing an entry point any history, and checking the promises on what the model is then sent."""

import copy
import re
from dataclasses import dataclass
from itertools import pairwise

import pytest
from langchain_core.messages import AIMessage, RemoveMessage
from langgraph.graph.message import REMOVE_ALL_MESSAGES

from langchain_context_eng import ContextEventCollector, recall
from langchain_context_eng.messages.metadata import tags_of

from .histories import ANSWER, GUIDE, INJECTION, OFFER, PLAN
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


def spoken(messages):
    """The roles that a strict chat template checks: all but calls and results."""
    kept = (m for m in messages if m.type == "human" or (m.type == "ai" and not m.tool_calls))
    return [message.type for message in kept]


def alternates(messages):
    return all((role == "human") == (place % 2 == 0) for place, role in enumerate(spoken(messages)))


def turns_out_of_turn(messages):
    return sum(
        later.type == "human" and earlier.type in ("human", "tool") for earlier, later in pairwise(messages)
    )


def is_ours(message):
    return tags_of(message).get("kind") == "record"


def is_sound(history):
    try:
        assert_valid(history)
    except AssertionError:
        return False
    return all(message.type != "system" for message in history[1:])


def assert_in_turn(sent):
    """Mending a broken history, or stripping signed thinking, may take a user turn of ours."""
    if is_sound(sent.history) and all(isinstance(message.content, str) for message in sent.history):
        assert turns_out_of_turn(sent.request) <= turns_out_of_turn(sent.history)
        assert alternates(sent.request) or not alternates(sent.history)


def assert_reads_as_the_conversation(sent):
    request = without_passages(sent.request)
    if not is_sound(sent.history):
        return
    places = {message.id: place for place, message in enumerate(sent.history)}
    order = [places[m.id] for m in request if m.id in places and m.type != "tool" and not is_ours(m)]
    assert order == sorted(order)
    closings = {
        earlier.id
        for earlier, later in pairwise(sent.history)
        if (earlier.type, later.type) == ("ai", "human")
    }
    turns = [place for place, message in enumerate(sent.history) if message.type == "human"]
    for turn, following in pairwise(turns):
        if turn in order and sent.history[following - 1].id in closings:
            assert following - 1 in order, "a request that was answered looks open"


def assert_standing_stays(sent, window):
    """While the conversation leaves room. It holds for a thread that has only grown, in one window."""
    if not is_sound(sent.history):
        return
    text, history = shown(sent.request), sent.history
    results = [m.text for m in history if m.type == "tool" and (ANSWER in m.text or m.text.startswith(GUIDE))]
    plans = re.findall(rf"{PLAN} \d+\.", shown(history))
    turn = max(place for place, message in enumerate(history) if message.type == "human")
    offers = [m.text for m in history[turn - 1 : turn] if m.type == "ai" and OFFER in m.text]
    cards = re.findall(r"guest\d+@inn", shown(history))
    standing = [*results, *plans[-1:], *offers, *cards]
    turns = [message for message in history if message.type == "human"]
    if tokens(turns) + 50 * len(turns) + 60 * len(cards) + 300 * (
        len(standing) - len(cards)
    ) < 0.6 * free_room(sent, window):
        assert [each for each in standing if each not in text] == []


def assert_kept(sent, window):
    assert_valid(sent.request)
    assert tokens(sent.request, sent.tools) <= window - window // 8
    assert_nothing_lost(sent)
    assert_users_words_stay(sent, window)
    assert_seen_before_hidden(sent, window)
    assert_data_stays_data(sent)
    assert_in_turn(sent)
    assert_reads_as_the_conversation(sent)


def assert_stable_prefix(earlier, later):
    if not later.events.compactions:
        before, after = (wire(without_passages(sent.request)) for sent in (earlier, later))
        assert after[: len(before)] == before
