"""The loopback providers accept what real ones accept, and each of their rules really fires."""

import anthropic
import openai
import pytest
from langchain.agents import create_agent
from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware
from langchain_core.exceptions import ContextOverflowError
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.runnables import RunnableLambda
from pydantic import BaseModel

from .providers import KINDS, Provider, Reply, langsmith_server  # noqa: F401

APIS = pytest.mark.parametrize("kind", ["openai", "responses", "anthropic"])
BAD_REQUEST = (openai.BadRequestError, anthropic.BadRequestError)
ASK = HumanMessage("Look it up.")
LONG = "word " * 2000
LOOK = Reply(calls=[("lookup", {"key": "a"})])


def lookup(key: str) -> str:
    """Looks up a key."""
    return f"value of {key}"


def calling(*ids):
    return AIMessage("", tool_calls=[{"id": id_, "name": "lookup", "args": {"key": "a"}} for id_ in ids])


def result(id_):
    return ToolMessage("found", tool_call_id=id_)


def without(kind, message):
    return message.model_copy(update={"content": [b for b in message.content if b["type"] != kind]})


def rejection(provider, model, messages):
    with pytest.raises(BAD_REQUEST):
        model.invoke(messages)
    return provider.rejections[-1]


@APIS
@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize("output_version", [None, "v1"])
async def test_an_agent_runs_with_thinking_and_parallel_calls(kind, streaming, output_version):
    both = Reply("Looking up both keys.", [("lookup", {"key": "a"}), ("lookup", {"key": "b"})])
    with Provider(kind, script=[both, LOOK, "All three were found."], thinking=True) as p:
        options = {"output_version": output_version} if output_version else {}
        agent = create_agent(p.model(streaming=streaming, **options), [lookup], system_prompt="Be brief.")
        messages = agent.invoke({"messages": [ASK]})["messages"]
        messages = (await agent.ainvoke({"messages": [*messages, ASK]}))["messages"]
    assert [m.text for m in messages if m.type == "tool"] == ["value of a", "value of b", "value of a"]
    assert messages[-1].text == "All three were found."
    assert any(block["type"] == "reasoning" for block in messages[1].content_blocks) == (kind != "openai")
    assert [m.usage_metadata["input_tokens"] for m in messages if m.type == "ai"] == [
        u.input for u in p.usage
    ]
    assert [bool(body.get("stream")) for body in p.requests] == [streaming] * 4


BROKEN = {
    "unanswered call": (
        [ASK, calling("a"), ASK],
        "did not have response|No tool output|without `tool_result`",
    ),
    "unanswered at the end": ([ASK, calling("a", "b"), result("a")], r"\bb\b"),
    "late result": ([ASK, calling("a"), ASK, result("a")], "did not have response|No tool output|without"),
    "stray result": ([ASK, AIMessage("Hm."), result("a")], "must be a response|No tool call|unexpected"),
    "second result": (
        [ASK, calling("a"), result("a"), result("a")],
        "must be a response|No tool call|unexpected",
    ),
    "assistant first": ([SystemMessage("Be brief."), AIMessage("Hello."), ASK], "first message"),
    "no turns": ([SystemMessage("Be brief.")], "at least one message"),
    "empty user turn": ([ASK, AIMessage("Hm."), HumanMessage("")], "non-empty content"),
}


@APIS
@pytest.mark.parametrize("fault", BROKEN)
@pytest.mark.filterwarnings("ignore:Received only system")
def test_a_broken_history_is_rejected(kind, fault):
    messages, wording = BROKEN[fault]
    with Provider(kind) as p, pytest.raises(BAD_REQUEST, match=wording):
        p.model().invoke(messages)
    assert (len(p.rejections), p.usage) == (1, [])


@APIS
def test_a_reused_call_id_is_rejected(kind):
    script = [Reply(calls=[("lookup", {"key": "a"}, "same")])]
    with Provider(kind, script=script) as p, pytest.raises(BAD_REQUEST, match=r"Duplicate|unique"):
        create_agent(p.model(), [lookup]).invoke({"messages": [ASK]})
    assert len(p.requests) == 3


@APIS
def test_an_empty_call_id_is_rejected(kind):
    with Provider(kind) as p, pytest.raises(BAD_REQUEST, match=r"empty string|match pattern"):
        p.model().invoke([ASK, calling(""), result("")])


def test_a_reasoning_item_stays_with_its_next_item():
    with Provider("responses", script=["First.", "Second."], thinking=True) as p:
        model = p.model()
        reply = model.invoke([ASK])
        model.invoke([ASK, reply, ASK])
        assert "required 'reasoning' item" in rejection(p, model, [ASK, without("reasoning", reply), ASK])
        assert "required following item" in rejection(p, model, [ASK, without("text", reply), ASK])


def test_a_stored_response_still_counts():
    with Provider("responses", window=3000) as p:
        model = p.model(use_previous_response_id=True)
        reply = model.invoke(LONG)
        assert "context window" in rejection(p, model, [ASK, reply, HumanMessage(LONG)])


@pytest.mark.parametrize("edited", ["system", "tools", "user", "result"])
def test_a_signature_covers_all_that_came_before(edited):
    with Provider("anthropic", script=[LOOK, "Found."], thinking="adaptive") as p:
        model = p.model().bind_tools([lookup])
        history = [SystemMessage("Be brief."), ASK]
        history += [model.invoke(history), result("call_1_0")]
        history += [model.invoke(history), ASK]
        model.invoke(history)
        if edited == "tools":
            model = p.model()
        else:
            index = {"system": 0, "user": 1, "result": 3}[edited]
            history[index] = history[index].model_copy(update={"content": "Edited."})
        assert "Invalid `signature`" in rejection(p, model, history)
        history[4] = without("thinking", history[4])
        if edited != "result":
            history[2] = without("thinking", history[2])
        model.invoke(history)


def test_manual_thinking_must_open_the_tool_turn():
    history = [ASK, calling("a"), result("a")]
    with Provider("anthropic", thinking=True) as p:
        assert "must start with a thinking block" in rejection(p, p.model(), history)
        p.model().invoke([*history, HumanMessage("Go on.")])
        p.model(thinking={"type": "adaptive"}).invoke(history)


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize(
    ("kind", "wording"),
    [
        ("openai", r"maximum context length is 1000 tokens. However, your messages resulted in 200\d tokens"),
        ("responses", "exceeds the context window"),
        ("anthropic", r"prompt is too long: 200\d tokens > 1000 maximum"),
        ("llama.cpp", r"request \(200\d tokens\) exceeds the available context size \(1000 tokens\)"),
    ],
)
def test_an_overflow_has_the_providers_wording(kind, wording, streaming):
    with Provider(kind, window=1000) as p, pytest.raises(BAD_REQUEST, match=wording) as caught:
        p.model(streaming=streaming).invoke(LONG)
    if kind == "anthropic":
        assert isinstance(caught.value, ContextOverflowError)
    elif kind == "llama.cpp":
        assert caught.value.body["n_ctx"] == 1000
    else:
        assert caught.value.code == "context_length_exceeded"


@pytest.mark.parametrize("kind", ["openai", "anthropic"])
def test_the_replys_limit_counts_against_the_window(kind):
    with Provider(kind, window=2500) as p:
        p.model(max_tokens=400).invoke(LONG)
        assert "600" in rejection(p, p.model(max_tokens=600), LONG)


@APIS
def test_the_cache_holds_exact_prefixes(kind):
    with Provider(kind) as p:
        model = p.model().bind(cache_control={"type": "ephemeral"}) if kind == "anthropic" else p.model()
        first = model.invoke([HumanMessage(LONG)])
        extended = model.invoke([HumanMessage(LONG), first, ASK])
        edited = model.invoke([HumanMessage(f"A {LONG}"), first, ASK])
    reads = [reply.usage_metadata["input_token_details"]["cache_read"] for reply in (first, extended, edited)]
    assert reads == [0, first.usage_metadata["input_tokens"], 0]


@pytest.mark.parametrize("caching", [False, True])
def test_anthropics_cache_is_opt_in_and_its_marks_spare_signatures(caching):
    with Provider("anthropic", script=[LOOK, LOOK, "Found."], thinking=True) as p:
        middleware = [AnthropicPromptCachingMiddleware()] * caching
        create_agent(p.model(), [lookup], system_prompt=LONG, middleware=middleware).invoke(
            {"messages": [ASK]}
        )
    assert p.usage[2].cache_read == (p.usage[1].input if caching else 0)


@APIS
@pytest.mark.parametrize("streaming", [False, True])
def test_structured_output(kind, streaming):
    class Verdict(BaseModel):
        score: float

    with Provider(kind, script=lambda body: Reply({"score": 0.5})) as p:
        model = p.model(streaming=streaming).with_structured_output(Verdict, method="json_schema")
        assert model.invoke("Judge.") == Verdict(score=0.5)


@pytest.mark.parametrize("kind", KINDS)
def test_scripted_truncation_failure_and_delay(kind):
    script = [Reply("Cut", finish="length"), Reply("Slow down.", status=429), Reply("Late.", delay=60)]
    with Provider(kind, script=script) as p:
        assert p.model().invoke("Go.").response_metadata["normalized_finish_reason"] == "length"
        with pytest.raises((openai.RateLimitError, anthropic.RateLimitError), match="Slow down"):
            p.model().invoke("Go.")
        with pytest.raises((openai.APITimeoutError, anthropic.APITimeoutError)):
            p.model(timeout=0.1).invoke("Go.")
    assert not p.rejections


def test_a_crash_in_the_script_fails_the_test():
    provider = Provider("openai", script=lambda body: body["missing"])
    with pytest.raises(KeyError), provider, pytest.raises(openai.InternalServerError):
        provider.model().invoke("Go.")


def test_langsmith_collects_runs(langsmith_server):  # noqa: F811
    chain = RunnableLambda(lambda n: n + 1, name="add") | RunnableLambda(lambda n: n * 2, name="double")
    chain.invoke(1, {"callbacks": [langsmith_server.tracer()], "run_name": "chain"})
    assert [run[:4] for run in langsmith_server.runs()] == [
        ("chain", None, {"input": 1}, {"output": 4}),
        ("add", "chain", {"input": 1}, {"output": 2}),
        ("double", "chain", {"input": 2}, {"output": 4}),
    ]
