"""The engine against a real server's window, errors and cache. Pass `-rP` to read what the model did."""

from itertools import pairwise

import pytest
from langchain.agents import create_agent
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from openai import BadRequestError

from langchain_context_eng import ContextConfig, ContextEventCollector, ContextMiddleware
from tests.support import RULE, TASK, ask, assert_valid, call, history, prose, shown, thread, tokens

from .conftest import WINDOW


class Requests(BaseCallbackHandler):
    def __init__(self):
        self.sent, self.errors = [], []

    def on_chat_model_start(self, serialized, messages, **kwargs):
        self.sent += messages

    def on_llm_error(self, error, **kwargs):
        self.errors.append(error)


def agent_with(model, **options):
    return create_agent(model, middleware=[ContextMiddleware(**options)], checkpointer=InMemorySaver())


def test_a_conversation_three_times_the_window_reads_the_cache_between_compactions(local_model):
    agent, requests, steps = agent_with(local_model(6), model_limit=WINDOW), Requests(), []
    messages = [HumanMessage(f"{TASK} {RULE}")]
    while tokens(messages) < 3 * WINDOW:
        number, events = len(steps), ContextEventCollector()
        result = {"role": "tool", "content": prose(450, number), "tool_call_id": f"c{number}"}
        new = [call("read_file", f"c{number}", path=f"src/{number}.py"), result, HumanMessage("Go on.")]
        messages = ask(agent, new if steps else messages + new, thread(callbacks=[requests, events]))
        steps.append((messages[-1].usage_metadata, bool(events.compactions)))
        assert not [each for each in events.violations if each.check_name == "CacheBreakDetector"]

    assert not requests.errors
    for request in requests.sent:
        assert_valid(request)
        assert f"{TASK} {RULE}" in shown(request)
    shares = [
        usage["input_token_details"]["cache_read"] / before["input_tokens"]
        for (before, _), (usage, compacted) in pairwise(steps)
        if not compacted
    ]
    compactions, largest = len(steps) - 1 - len(shares), max(usage["input_tokens"] for usage, _ in steps)
    print(f"{tokens(messages)} tokens, {len(steps)} steps, {compactions} compactions, largest {largest}")
    print(f"between compactions, at least {min(shares):.1%} of the last request was read from the cache")
    assert 0 < compactions <= len(steps) // 3
    assert min(shares) > 0.95


def test_the_window_is_learnt_from_the_servers_own_overflow_error(local_model):
    messages = [*history(18), HumanMessage("What next?")]
    with pytest.raises(BadRequestError, match="exceeds the available context size"):
        local_model(6).invoke(messages)

    agent, requests = agent_with(local_model(6)), Requests()
    reply = ask(agent, messages, thread(callbacks=[requests]))[-1]
    ask(agent, messages, thread("another", callbacks=[requests]))

    print(f"{tokens(messages)} tokens went as {reply.usage_metadata['input_tokens']}: {reply.text!r}")
    assert len(requests.errors) == 1
    assert len(requests.sent) == 3
    assert TASK in shown(requests.sent[1])


def test_a_summary_is_used_only_if_it_passes_the_checks(local_model):
    messages = [HumanMessage(f"{TASK} {RULE}")]
    for number in range(8):
        said = f"I changed src/part_{number}.py, and decided to retry twice. {prose(160, number)}"
        messages += [AIMessage(said), HumanMessage(f"Good. Now do part {number + 1}.")]
    config = ContextConfig(conversation="factual", summary_timeout=120)
    agent = agent_with(local_model(6), summarizer=local_model(160), model_limit=1_400, config=config)
    requests, events = Requests(), ContextEventCollector()

    ask(agent, messages, thread(callbacks=[requests, events]))

    (summary,) = [event for event in events.events if event.check_name == "Summary"]
    sent = shown(requests.sent[-1])
    print(f"{len(requests.sent) - 1} calls to the summariser: {summary.error or 'accepted'}")
    assert summary.metadata["output_tokens"] > 0
    assert ("Session Intent" in sent) == summary.passed
    assert summary.passed or "rejected" in summary.error
    assert f"{TASK} {RULE}" in sent
    assert "<context_record>" in sent
    assert_valid(requests.sent[-1])
