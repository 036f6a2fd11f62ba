"""Cache marks as they reach the wire, through each provider's real client."""

import json
from copy import deepcopy
from functools import cached_property

import boto3
import pytest
from deepagents import create_deep_agent
from deepagents.backends import StateBackend
from deepagents.backends.utils import create_file_data
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain.agents import create_agent
from langchain.agents.middleware import ModelFallbackMiddleware, wrap_model_call
from langchain_anthropic import ChatAnthropic
from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware
from langchain_aws import ChatBedrock, ChatBedrockConverse
from langchain_aws.middleware import BedrockPromptCachingMiddleware
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_openrouter import ChatOpenRouter

from langchain_context_eng import ContextConfig, ContextMiddleware, ContextPipeline
from langchain_context_eng.providers.cache_rules import CLAUDE
from langchain_context_eng.providers.marks import Mark, with_marks

from .providers import Provider, Reply, langsmith_server  # noqa: F401
from .providers.loopback import Loopback
from .support import TASK, ask, build_agent, call, each_entry, history, prose, read_file, replies, write_file

TOOLS = [read_file, write_file]
PROMPT = prose(1_500)
KEYS = ("cache_control", "cachePoint", "prompt_cache_breakpoint")
EITHER_ORDER = pytest.mark.parametrize("order", [1, -1], ids=["ours first", "ours last"])


def lifetimes(body):
    """Of a request's marks, in the order in which the provider reads them."""

    def within(value):
        if isinstance(value, list):
            return [ttl for item in value for ttl in within(item)]
        if not isinstance(value, dict):
            return []
        inner = within([item for key, item in value.items() if key not in KEYS])
        return inner + [value[key].get("ttl", "5m") for key in KEYS if value.get(key)]

    parts = [body.get(key) for key in ("tools", "toolConfig", "system", "messages", "input")]
    return within([*parts, {"cache_control": body.get("cache_control")}])


def assert_valid_marks(body):
    found = lifetimes(body)
    assert 1 <= len(found) <= 4 and found == sorted(found), found  # "1h" sorts before "5m"


def claude(provider, **options):
    return provider.model(model="claude-sonnet-4-6", **options)


def text(words, **more):
    return {"type": "text", "text": words, **more}


@each_entry
@pytest.mark.parametrize("mode", ["sync", "async"])
def test_each_request_to_claude_reads_the_one_before(entry, mode):
    with Provider("anthropic", script=replies(5), thinking=True) as provider:
        model = claude(provider)
        options = {} if entry == "middleware" else {"model": model}
        transcript = ask(build_agent(entry, model, system=PROMPT, **options)[0], TASK, mode=mode)
    assert not provider.rejections
    assert [usage.cache_read for usage in provider.usage[2:]] == [
        usage.input for usage in provider.usage[1:-1]
    ]
    for body in provider.requests[1:]:
        assert_valid_marks(body)
    assert "cache_control" not in str(transcript)


@each_entry
def test_a_one_off_call_pays_no_surcharge_but_a_shared_prompt_is_cached(entry):
    with Provider("anthropic") as provider:
        model = claude(provider)
        agent, _ = build_agent(
            entry, model, system=PROMPT, **{} if entry == "middleware" else {"model": model}
        )
        for number in range(3):
            ask(agent, prose(2_000, number), {"configurable": {"thread_id": number}})
    first, second, third = provider.usage
    assert first.cache_write == 0
    # A hook does not send the system prompt, and so cannot mark it.
    assert second.cache_write == third.cache_read == pytest.approx(0 if entry == "hook" else 1_800, rel=0.2)
    assert third.cache_write == 0


@each_entry
def test_marks_can_be_turned_off(entry):
    with Provider("anthropic", script=replies(3)) as provider:
        model = claude(provider)
        options = {
            "config": ContextConfig(cache_marks=False),
            **({} if entry == "middleware" else {"model": model}),
        }
        ask(build_agent(entry, model, system=PROMPT, **options)[0], TASK)
    assert not any(map(lifetimes, provider.requests))


@EITHER_ORDER
@pytest.mark.parametrize("ttl", ["5m", "1h"])
def test_marks_stay_valid_beside_langchains_and_across_compactions(order, ttl):
    with Provider("anthropic", window=8_000, script=replies(20)) as provider:
        middleware = [ours := ContextMiddleware(), AnthropicPromptCachingMiddleware(ttl=ttl)][::order]
        ask(create_agent(claude(provider), TOOLS, system_prompt=PROMPT, middleware=middleware), TASK)
    assert ours.telemetry("t").compactions and not provider.rejections
    assert {each for body in provider.requests for each in lifetimes(body)} == {ttl}
    for body in provider.requests:
        assert_valid_marks(body)


def test_a_deep_agent_with_memory_has_used_all_four():
    with Provider("anthropic", window=100_000) as provider:
        agent = create_deep_agent(
            claude(provider),
            TOOLS,
            middleware=[ContextMiddleware()],
            memory=["/AGENTS.md"],
            backend=StateBackend(),
        )
        agent.invoke({"messages": history(9), "files": {"/AGENTS.md": create_file_data("Be brief.")}})
    assert len(lifetimes(provider.requests[0])) == 4


def test_other_middleware_sees_plain_messages_and_the_models_own_class():
    seen = []

    @wrap_model_call
    def dated(request, handler):
        seen.append((deepcopy(request.model), {type(m.content) for m in request.messages}))
        assert isinstance(request.model, ChatAnthropic)
        return handler(
            request.override(system_message=SystemMessage(request.system_message.content + " Today."))
        )

    with Provider("anthropic") as provider:
        middleware = [ContextMiddleware(), dated]
        ask(create_agent(claude(provider), TOOLS, system_prompt=PROMPT, middleware=middleware), history(2))
    assert seen[0][1] == {str}
    (block,) = provider.requests[0]["system"]
    assert block["text"].endswith("Today.") and "cache_control" in block


def test_a_traced_run_marks_and_uploads_no_key(langsmith_server):  # noqa: F811
    with Provider("anthropic") as provider:
        middleware = [ContextMiddleware(), wrap_model_call(lambda request, handler: handler(request))]
        agent = create_agent(claude(provider, api_key="sk-hidden"), TOOLS, middleware=middleware)
        ask(agent, history(4), {"callbacks": [langsmith_server.tracer()]})
    runs = langsmith_server.runs()
    assert lifetimes(provider.requests[0]) and "ChatAnthropic" in [run.name for run in runs]
    assert "sk-hidden" not in str(runs)


@EITHER_ORDER
def test_a_fallback_is_not_sent_another_providers_marks(order):
    failing = [Reply("Down.", status=500)]
    with Provider("openai", script=failing) as first, Provider("openai") as second:
        middleware = [ContextMiddleware(), ModelFallbackMiddleware(second.model(model="gpt-4o"))][::order]
        model = first.model(model="gpt-5.6", profile=None, use_responses_api=False)
        ask(create_agent(model, TOOLS, system_prompt=PROMPT, middleware=middleware), history(2))
    assert lifetimes(first.requests[0]) and not lifetimes(second.requests[0])


@EITHER_ORDER
def test_a_router_between_two_claudes_keeps_the_marks(order):
    with Provider("anthropic") as provider:
        opus = provider.model(model="claude-opus-5-5")
        router = wrap_model_call(lambda request, handler: handler(request.override(model=opus)))
        ask(
            create_agent(claude(provider), TOOLS, middleware=[ContextMiddleware(), router][::order]),
            history(4),
        )
    assert provider.requests[0]["model"] == "claude-opus-5-5"
    assert_valid_marks(provider.requests[0])


def test_a_chain_with_mixed_fallbacks_is_not_marked():
    with Provider("anthropic") as first, Provider("openai") as second:
        mixed, same = (claude(first).with_fallbacks([other]) for other in (second.model(), claude(first)))
    sent = [ContextPipeline(model=model).invoke(history(4)) for model in (mixed, same)]
    assert ["cache_control" in str(request) for request in sent] == [False, True]


@pytest.mark.parametrize("kind", ["openai", "responses"])
def test_gpt_gets_breakpoints_only_where_its_own_does_not_reach(kind):
    with Provider(kind) as provider:
        for name, options in [
            ("gpt-5.6", {}),
            ("gpt-5.5", {}),
            ("gpt-5.6", {"prompt_cache_options": {"mode": "explicit"}}),
        ]:
            model = provider.model(model=name, profile=None, use_responses_api=kind == "responses", **options)
            ask(
                create_agent(model, TOOLS, system_prompt=PROMPT, middleware=[ContextMiddleware()]), history(4)
            )
    marked, older, chosen_by_the_user = provider.requests
    turns = marked.get("messages") or marked["input"]
    assert turns[0]["content"][0]["prompt_cache_breakpoint"] == {"mode": "explicit"}
    assert len(lifetimes(marked)) <= 3 and "breakpoint" not in json.dumps(turns[-1])
    assert not lifetimes(older) and not lifetimes(chosen_by_the_user) and not provider.rejections


class Recorder(Loopback):
    """Answers as Bedrock's two APIs and OpenRouter do."""

    def respond(self, path, body):
        self.body = body
        if path.endswith("/converse"):
            return 200, {
                "output": {"message": {"role": "assistant", "content": [{"text": "OK"}]}},
                "stopReason": "end_turn",
                "usage": {"inputTokens": 1, "outputTokens": 1, "totalTokens": 2},
                "metrics": {"latencyMs": 1},
            }
        if path.endswith("/invoke"):
            return 200, {"content": [text("OK")], "stop_reason": "end_turn"}
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": "OK"}}
        frame = {
            "id": "1",
            "object": "chat.completion",
            "created": 1,
            "model": "m",
            "system_fingerprint": "f",
        }
        return 200, {**frame, "choices": [choice]}

    @cached_property
    def boto(self):
        keys = {"aws_access_key_id": "unused", "aws_secret_access_key": "unused"}
        return boto3.client("bedrock-runtime", region_name="us-east-1", endpoint_url=self.url, **keys)

    def bedrock(self, kind, model="us.anthropic.claude-sonnet-4-6"):
        return kind(model=model, client=self.boto, bedrock_client=self.boto, region_name="us-east-1")

    def sent(self, model, *others, messages=None, order=1):
        middleware = [ContextMiddleware(model_limit=100_000), *others][::order]
        ask(create_agent(model, TOOLS, system_prompt=PROMPT, middleware=middleware), messages or history(6))
        return self.body


@pytest.fixture(scope="module")
def server():
    with Recorder() as recorder:
        yield recorder


def test_bedrock_converse_gets_cache_points_after_the_prompt_and_the_last_result(server):
    body = server.sent(server.bedrock(ChatBedrockConverse))
    point = {"cachePoint": {"type": "default"}}
    result, last = body["messages"][-1]["content"]
    assert body["system"] == [{"text": PROMPT}, point] and last == point
    assert result["toolResult"]["content"] == [{"text": history(6)[-1].content}]
    assert_valid_marks(body)


def test_a_cache_point_does_not_change_how_converse_joins_two_user_turns(server):
    turns = [*history(2), AIMessage("Done."), HumanMessage("One."), HumanMessage("Two.")]
    body = server.sent(server.bedrock(ChatBedrockConverse), messages=turns)
    assert body["messages"][-1]["content"] == [{"text": "One.\nTwo."}]


def test_bedrock_invoke_gets_the_mark_on_the_result_and_not_inside_it(server):
    body = server.sent(server.bedrock(ChatBedrock))
    (result,) = body["messages"][-1]["content"]
    assert result["cache_control"] == {"type": "ephemeral"} and result["content"] == history(6)[-1].content
    assert_valid_marks(body)


@EITHER_ORDER
@pytest.mark.parametrize("client", [ChatBedrockConverse, ChatBedrock])
@pytest.mark.parametrize("ttl", ["5m", "1h"])
def test_marks_stay_valid_beside_bedrocks_middleware(server, order, client, ttl):
    body = server.sent(server.bedrock(client), BedrockPromptCachingMiddleware(ttl=ttl), order=order)
    assert_valid_marks(body)
    assert lifetimes({"messages": body["messages"][-1:]}) == [ttl]


@pytest.mark.parametrize("model", ["anthropic.claude-3-haiku-20240307-v1:0", "us.amazon.nova-pro-v1:0"])
def test_bedrock_models_that_refuse_or_need_no_marks_get_none(server, model):
    assert not lifetimes(server.sent(server.bedrock(ChatBedrockConverse, model)))


@pytest.mark.parametrize(
    ("name", "marked"), [("anthropic/claude-sonnet-4.6", True), ("openai/gpt-4o", False)]
)
def test_openrouter_gets_marks_for_claude_alone(server, name, marked):
    body = server.sent(ChatOpenRouter(model=name, api_key="unused", base_url=server.url, max_retries=0))
    assert bool(lifetimes({"messages": body["messages"][-1:]})) == marked
    assert len(lifetimes(body)) <= 4


def test_vertex_gets_a_results_mark_where_its_client_looks():
    class ChatAnthropicVertex:  # the client is known by its name, and needs Google's credentials to be built
        def __init__(self):
            self.model_name = "claude-sonnet-4-6"

    with Provider("anthropic") as provider:
        model = claude(provider).with_retry().model_copy(update={"bound": ChatAnthropicVertex()})
    last = ContextPipeline(100_000, model=model).invoke(history(6))[-1]
    assert last.additional_kwargs == {"cache_control": {"type": "ephemeral"}} and isinstance(
        last.content, str
    )


def test_a_pipeline_changes_no_input_and_takes_its_own_output_back():
    pipeline = ContextPipeline(model=ChatAnthropic(model="claude-sonnet-4-6", api_key="unused"))
    whole, kept = [SystemMessage(PROMPT), *history(8)], []
    before = deepcopy(whole)
    for length in range(2, len(whole) + 1, 2):
        kept = pipeline.invoke([*kept, *whole[length - 2 : length]])
    assert whole == before and "cache_control" in kept[-1].content[0]
    assert sum("cache_control" in str(message.content) for message in kept) <= 4


def test_a_pipeline_that_is_not_shown_the_prompt_leaves_a_mark_for_it():
    mark = {"cache_control": {"type": "ephemeral"}}
    tools = [each.model_copy(update={"extras": mark}) for each in TOOLS]
    pipeline = ContextPipeline(model=ChatAnthropic(model="claude-sonnet-4-6", api_key="unused"), tools=tools)
    sent = pipeline.invoke([HumanMessage(PROMPT), *history(8)[1:]])
    assert ["cache_control" in str(message.content) for message in sent] == [*[False] * 16, True]


CALLED_BY_CODE = {
    "type": "tool_use",
    "id": "a",
    "name": "f",
    "input": {},
    "caller": {"type": "code_execution_1"},
}
IMAGE = {"type": "image", "base64": "AAAA", "mime_type": "image/png"}


@pytest.mark.parametrize(
    ("reply", "result", "end"),
    [
        (call("f", "a"), "", 1),
        (call("f", "a"), [IMAGE], 3),
        (AIMessage([CALLED_BY_CODE], tool_calls=call("f", "a").tool_calls), "42", 1),
    ],
)
def test_a_mark_moves_back_from_a_result_that_cannot_take_it(reply, result, end):
    messages = [HumanMessage("Go."), reply, ToolMessage(result, tool_call_id="a")]
    assert with_marks(messages, [Mark(3)], CLAUDE).marks == [Mark(end)]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    theirs=st.lists(st.integers(0, 8), max_size=4, unique=True).map(sorted),
    long=st.integers(0, 4),
    wanted=st.lists(st.builds(Mark, st.integers(1, 9), st.booleans()), max_size=6),
)
def test_any_wish_leaves_a_valid_request_valid_and_the_users_marks_alone(theirs, long, wanted):
    messages = history(4, words=3)
    for order, index in enumerate(theirs):
        mark = {"type": "ephemeral", "ttl": "1h" if order < long else "5m"}
        messages[index].content = [text(messages[index].text, cache_control=mark)]
    sent = with_marks(messages, wanted, CLAUDE).messages
    found = lifetimes({"messages": [message.content for message in sent]})
    assert len(found) <= 4 and found == sorted(found)
    assert [sent[index] for index in theirs] == [messages[index] for index in theirs]
    assert [message.text for message in sent] == [message.text for message in messages]
