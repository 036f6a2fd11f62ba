"""Living with other middleware."""

import json

import pytest
from deepagents import create_deep_agent
from langchain.agents import create_agent
from langchain.agents.middleware import ModelFallbackMiddleware, ModelRetryMiddleware, wrap_model_call
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import BaseModel, Field

from langchain_context_eng import ContextConfig, ContextMiddleware, ContextTelemetry

from .providers import Provider, Reply
from .support import (
    HANDLE,
    TASK,
    Scripted,
    ask,
    assert_valid,
    call,
    contents_of,
    history,
    job,
    numbered,
    prose,
    read_file,
    replies,
    shown,
    talk,
    thread,
    tokens,
    write_file,
)

TOOLS = [read_file, write_file]


def test_a_fallback_model_with_a_smaller_window_gets_a_request_that_fits_it():
    with (
        Provider("openai", window=500_000, script=[Reply("Overloaded.", status=500)]) as large,
        Provider("anthropic", window=4_000) as small,
    ):
        middleware = [ModelFallbackMiddleware(small.model(max_tokens=300)), ContextMiddleware()]
        assert ask(create_agent(large.model(), TOOLS, middleware=middleware), history(30))[-1].text == "OK"
    assert not small.rejections and len(str(large.requests[0]["messages"])) > 4 * 4_000


@pytest.mark.parametrize("ours_first", [True, False])
def test_a_retried_call_is_sent_again_as_it_was_and_its_summary_paid_once(ours_first):
    summarizer = numbered()
    with Provider("openai", window=4_000, script=[Reply("Overloaded.", status=500), "OK"]) as provider:
        middleware = [ModelRetryMiddleware(initial_delay=0), ContextMiddleware(summarizer=summarizer)]
        agent = create_agent(provider.model(), [], middleware=middleware[:: -1 if ours_first else 1])
        assert ask(agent, talk(40))[-1].text == "OK"
    assert provider.requests[0] == provider.requests[1] and len(summarizer.requests) == 1


@pytest.mark.parametrize("ours_first", [True, False])
def test_prompt_caching_marks_the_request_and_the_cache_is_read(ours_first):
    with Provider("anthropic", window=8_000, script=replies(30), thinking=True) as provider:
        ours = ContextMiddleware()
        middleware = [AnthropicPromptCachingMiddleware(), ours][:: -1 if ours_first else 1]
        ask(
            create_agent(
                provider.model(max_tokens=1_100), TOOLS, system_prompt="Work.", middleware=middleware
            ),
            TASK,
        )
    assert not provider.rejections and all("cache_control" in json.dumps(body) for body in provider.requests)
    assert ours.telemetry("t").compactions > 1 and ours.telemetry("t").cache_hit_rate > 0.6


class Outcome(BaseModel):
    """How the job ended."""

    files: int = Field(description=prose(1_200))


@pytest.mark.parametrize("strategy", [ToolStrategy, ProviderStrategy])
def test_a_structured_response_comes_through_and_its_schema_is_counted(strategy):
    last = Reply(calls=[("Outcome", {"files": 5})]) if strategy is ToolStrategy else Reply({"files": 5})
    with Provider("openai", window=5_000, script=[*replies(20)[:-1], last]) as provider:
        ours = ContextMiddleware(counter=provider.count)
        agent = create_agent(provider.model(), TOOLS, response_format=strategy(Outcome), middleware=[ours])
        assert agent.invoke({"messages": [TASK]}, thread())["structured_response"] == Outcome(files=5)
    assert not provider.rejections


def test_a_deep_agent_stays_inside_the_window():
    def fetch(path: str) -> str:
        """Returns a page."""
        return contents_of(path)

    steps = [Reply(f"Step {n}.", [("fetch", {"path": f"page_{n}"})]) for n in range(50)]
    with Provider("openai", window=16_000, script=[*steps, "Done."]) as provider:
        ours = ContextMiddleware()
        agent = create_deep_agent(provider.model(profile=None), [fetch], middleware=[ours])
        transcript = ask(agent, TASK)
    assert transcript[-1].text == "Done." and ours.telemetry("t").compactions > 0
    assert sum(message.text == contents_of("page_0") for message in transcript) == 1


def recalling_at_the_end(steps):
    """Works, then reads back the oldest result that the request has a handle for."""
    work = job(steps)

    def script(messages):
        if messages[-1].name == "recall_context":
            return "Done."
        reply = work(messages)
        markers = [m.text for m in messages if m.type == "tool" and "masked" in m.text]
        return call("recall_context", "r", handle=HANDLE.search(markers[0])[0]) if reply == "Done." else reply

    return script


def test_two_of_ours_keep_separate_state_and_one_recall_tool():
    model = Scripted(script=recalling_at_the_end(60))
    outer = ContextMiddleware(name="outer", model_limit=50_000, config=ContextConfig(optimal_budget=12_000))
    inner = ContextMiddleware(name="inner", model_limit=6_000)
    agent = create_agent(model, TOOLS, middleware=[outer, inner], checkpointer=InMemorySaver())
    ask(agent, TASK)
    assert model.requests[-1][-1].text in {message.text for message in history(60)}
    for request in model.requests:
        assert_valid(request)
        assert tokens(request) < 6_000 and request[0].text == TASK
    assert [each["function"]["name"] for each in model.bound[0]].count("recall_context") == 1
    state = agent.get_state(thread())
    assert all(ContextTelemetry.from_state(state, name).compactions for name in ("outer", "inner"))


def test_handles_lead_to_the_result_as_an_outer_middleware_rewrote_it():
    @wrap_model_call
    def redact(request, handler):
        clean = [
            m.model_copy(update={"content": m.text.replace("checksum", "hidden")}) for m in request.messages
        ]
        return handler(request.override(messages=clean))

    model = Scripted(script=recalling_at_the_end(30))
    agent = create_agent(model, TOOLS, middleware=[redact, ContextMiddleware(model_limit=6_000)])
    ask(agent, TASK)
    assert "hidden_" in model.requests[-1][-1].text
    assert not any("checksum" in shown(request) for request in model.requests)
