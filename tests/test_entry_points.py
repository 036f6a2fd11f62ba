"""Long jobs in real agents, and what each entry point takes and gives."""

import asyncio
import logging
import re
import subprocess
import sys

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.prompts import ChatPromptTemplate, MessagesPlaceholder
from langchain_core.runnables import RunnableLambda
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.prebuilt import create_react_agent

from langchain_context_eng import (
    ContextConfig,
    ContextEventCollector,
    ContextMiddleware,
    ContextPipeline,
    ContextState,
    ContextStrategy,
    Prices,
    TokenBudgetAuditor,
    create_pre_model_hook,
    recall_context,
)

from .support import (
    RULE,
    TASK,
    Scripted,
    Shouting,
    ask,
    assert_valid,
    build_agent,
    call,
    each_entry,
    history,
    job,
    prose,
    read_file,
    shown,
    thread,
    tokens,
    wire,
    write_file,
)


@pytest.mark.parametrize("mode", ["sync", "async"])
@each_entry
def test_one_user_turn_and_150_steps_stay_valid_and_inside_the_window(entry, mode):
    model, events = Scripted(script=job(150)), ContextEventCollector()
    agent, _ = build_agent(entry, model, system="You are an engineer.", model_limit=8_000, scanners=[])
    transcript = ask(agent, TASK, thread(callbacks=[events]), mode)
    assert wire(transcript[:-1]) == wire(history(150))
    assert tokens(transcript) > 7 * 8_000
    for request, tools in zip(model.requests, model.bound, strict=True):
        assert_valid(request)
        assert tokens(request, tools) <= 7_000
        assert [m.content for m in request[:2]] == ["You are an engineer.", TASK]
    broken = sum(
        wire(b[: len(a)]) != wire(a) for a, b in zip(model.requests, model.requests[1:], strict=False)
    )
    assert 0 < broken == len(events.compactions) <= 150 // 5


@pytest.mark.parametrize("entry", ["middleware", "hook"])
def test_nothing_of_ours_reaches_the_message_stream_or_the_output(entry):
    agent, _ = build_agent(entry, Scripted(script=job(30)), model_limit=3_000)
    streamed = [m for m, _ in agent.stream({"messages": [TASK]}, thread(), stream_mode="messages")]
    assert wire(streamed[:-1]) == wire(history(30)[1:])
    assert not [key for key in agent.invoke({"messages": ["Thanks."]}, thread()) if "context" in key]


def test_the_middleware_reads_the_window_and_the_reply_limit_from_the_model():
    class Limited(Scripted):
        max_tokens: int = 5_000

    model = Limited(script=job(30), profile={"max_input_tokens": 8_000})
    ask(create_agent(model, [read_file, write_file], middleware=[ContextMiddleware()]), TASK)
    assert 2_000 < max(map(tokens, model.requests, model.bound)) <= 3_000


def test_recall_is_added_only_to_an_agent_that_has_tools():
    for tools, expected in (([], []), ([read_file], ["recall_context", "read_file"])):
        model = Scripted()
        ask(create_agent(model, tools, middleware=[ContextMiddleware(model_limit=8_000)]), TASK)
        assert [each["function"]["name"] for each in model.bound[0]] == expected


def test_a_model_without_a_window_is_warned_of_once(caplog):
    agent, _ = build_agent("middleware", Scripted(script=job(3)))
    with caplog.at_level(logging.WARNING):
        ask(agent, TASK)
    assert sum("model_limit" in line for line in caplog.messages) == 1


def test_the_pipeline_takes_prompts_lists_and_states_one_by_one_in_batches_and_streamed():
    pipeline, long = ContextPipeline(model_limit=3_000), history(30)
    expected = wire(pipeline.invoke(long))
    assert len(expected) < len(long)
    prompt = ChatPromptTemplate([MessagesPlaceholder("past")])
    assert wire((prompt | pipeline).invoke({"past": long})) == expected
    assert [wire(each) for each in pipeline.batch([{"messages": long}, tuple(long)])] == [expected] * 2
    assert [wire(each) for each in asyncio.run(pipeline.abatch([long] * 2))] == [expected] * 2
    assert [wire(each) for each in (prompt | pipeline).stream({"past": long})] == [expected]
    assert wire(pipeline.invoke([("user", "Hi"), {"role": "assistant", "content": "Yes?"}, "Bye"])) == wire(
        [HumanMessage("Hi"), AIMessage("Yes?"), HumanMessage("Bye")]
    )
    assert "".join(chunk.text for chunk in (pipeline | Scripted()).stream(long)) == "Done."


def test_untouched_messages_are_the_callers_own_objects():
    pipeline = ContextPipeline(model_limit=50_000)
    for given in (history(3), history(3)):
        assert all(a is b for a, b in zip(pipeline.invoke(given), given, strict=True))


def test_a_message_edited_in_place_is_read_again():
    pipeline, given = ContextPipeline(model_limit=8_000), history(12, words=20)
    pipeline.invoke(given)
    given[2].content = "word " * 20_000
    given[7].tool_calls[0]["args"]["text"] = "other " * 20_000
    assert tokens(pipeline.invoke(given)) <= 7_000


def test_the_pipeline_and_the_hook_can_read_the_window_from_a_wrapped_model():
    small, large = (Scripted(profile={"max_input_tokens": n}) for n in (3_000, 90_000))
    for model in (small.with_retry(), large.with_fallbacks([small.bind(stop=["x"])])):
        assert tokens(ContextPipeline(model=model).invoke(history(30))) < 3_000
        assert (
            tokens(create_pre_model_hook(model=model)({"messages": history(30)})["llm_input_messages"])
            < 3_000
        )


def test_the_hook_works_without_context_state_and_then_resumes_after_a_failed_call():
    def flaky(messages):
        if len(model.requests) == 25:
            raise ConnectionError
        return script(messages)

    script, model, tools = job(30), Scripted(script=flaky), [read_file, write_file, recall_context]
    hook = create_pre_model_hook(model_limit=3_000, tools=tools)
    agent = create_react_agent(model, tools, pre_model_hook=hook, checkpointer=InMemorySaver())
    with pytest.raises(ConnectionError):
        ask(agent, TASK)
    assert list(agent.invoke(None, thread())) == ["messages"]
    assert wire(model.requests[25]) == wire(model.requests[24])
    assert max(map(tokens, model.requests)) < 3_000


def test_chained_nodes_build_on_this_steps_view_and_never_on_a_stale_one():
    seen = []
    graph = StateGraph(ContextState).add_sequence(
        [
            ("shout", Shouting().as_node()),
            ("audit", TokenBudgetAuditor().as_node()),
            ("fit", create_pre_model_hook(model_limit=3_000)),
            ("model", lambda state: seen.append(state["llm_input_messages"]) or {}),
        ]
    )
    agent = graph.add_edge(START, "shout").compile(checkpointer=InMemorySaver())
    for more in (history(30), [], [HumanMessage("again")]):
        ask(agent, more)
    assert [request[0].text for request in seen] == [TASK.upper() + "!"] * 3
    assert seen[2][-1].text == "AGAIN!"
    assert wire(seen[2][:-1]) == wire(seen[1]) == wire(seen[0])
    assert tokens(seen[0]) < 3_000


@each_entry
def test_compaction_follows_a_check_that_rewrites_and_the_prefix_still_holds(entry):
    model = Scripted(script=job(40))
    agent, _ = build_agent(entry, model, model_limit=6_000, scanners=[Shouting()])
    ask(agent, TASK)
    assert {request[0].text for request in model.requests} == {TASK.upper() + "!"}
    assert max(map(tokens, model.requests)) < 6_000
    assert (
        sum(wire(b[: len(a)]) != wire(a) for a, b in zip(model.requests, model.requests[1:], strict=False))
        < 12
    )


def last_request(steps, **config):
    model = Scripted(script=job(steps))
    agent, _ = build_agent(
        "middleware", model, model_limit=config.pop("limit"), config=ContextConfig(**config)
    )
    ask(agent, [HumanMessage(TASK), HumanMessage(RULE)])
    return model


def test_truncating_drops_old_steps_and_keeps_the_users_words():
    model = last_request(40, limit=4_000, strategy=ContextStrategy.TRUNCATE_ONLY)
    text = shown(model.requests[-1])
    assert RULE in text and "masked" not in text and "context_record" not in text and "module_0." not in text
    assert max(map(tokens, model.requests)) < 4_000


def test_strategy_none_never_compacts():
    assert len(last_request(40, limit=4_000, strategy=ContextStrategy.NONE).requests[-1]) == 82


def test_masking_can_be_switched_off():
    model = last_request(40, limit=4_000, enable_observation_masking=False)
    assert not any("masked" in shown(request) for request in model.requests)
    assert "context_record" in shown(model.requests[-1])


def test_an_explicit_budget_overrides_the_cost_policy_either_way():
    def peak(**config):
        return max(map(tokens, last_request(80, limit=200_000, **config).requests))

    assert peak(optimal_budget=5_000) <= 3_500 < peak() < 25_000 < peak(optimal_budget=100_000)
    assert 3_500 < peak(optimal_budget=5_000, squeeze_threshold=1) <= 5_000


def test_the_cheaper_a_cache_read_the_later_compaction_pays():
    def sent(price):
        return sum(map(tokens, last_request(80, limit=200_000, prices=Prices(cache_read=price)).requests))

    assert sent(0.5) < sent(0.1) < sent(0.01)


def test_without_recall_a_budget_is_still_met():
    pipeline = ContextPipeline(200_000, config=ContextConfig(optimal_budget=5_000))
    request = pipeline.invoke(history(80))
    assert tokens(request) < 5_000 and "recall_context" not in shown(request)


def test_modes_set_their_budgets():
    assert [ContextConfig.for_mode(mode).optimal_budget for mode in ("standard", "autonomous")] == [
        50_000,
        40_000,
    ]


@pytest.mark.parametrize(
    ("make", "named"),
    [
        (lambda: ContextMiddleware(model_limit=0), "model_limit"),
        (lambda: ContextMiddleware(model_limit="8k"), "model_limit"),
        (lambda: ContextMiddleware(summarizer=3), "summarizer"),
        (lambda: ContextMiddleware(counter="o200k"), "counter"),
        (lambda: ContextMiddleware(config={"optimal_budget": 5}), "config"),
        (lambda: ContextMiddleware(scanners=[TokenBudgetAuditor]), r"scanners\[0\]"),
        (lambda: ContextMiddleware(scanners=TokenBudgetAuditor()), "scanners"),
        (lambda: ContextPipeline(), "model_limit"),
        (lambda: ContextPipeline(model=RunnableLambda(str)), "model_limit"),
        (lambda: ContextPipeline(9_000, tools=[read_file, 3]), r"tools\[1\]"),
        (lambda: ContextPipeline(9_000, tools=read_file), "tools"),
        (lambda: create_pre_model_hook(9_000, system_prompt=[SystemMessage("x")]), "system_prompt"),
        (lambda: ContextConfig(strategy="fast"), "strategy"),
        (lambda: ContextConfig(squeeze_threshold=70), "squeeze_threshold"),
        (lambda: ContextConfig(summary_sections="Goal"), "summary_sections"),
        (lambda: ContextConfig.for_mode("turbo"), "mode"),
        (lambda: TokenBudgetAuditor(warn_pct=70), "warn_pct"),
        (lambda: ContextPipeline(9_000).invoke(["Hi", 7]), r"messages\[1\]"),
        (lambda: ContextPipeline(9_000).invoke([{"role": "wizard", "content": "x"}]), r"messages\[0\]"),
        (lambda: ContextPipeline(9_000).invoke({"input": "Hi"}), "messages"),
        (lambda: ContextPipeline(9_000).invoke(None), "messages"),
        (lambda: ContextPipeline(9_000).invoke([]), "empty"),
    ],
)
def test_bad_input_is_named(make, named):
    with pytest.raises((TypeError, ValueError), match=named):
        make()


def test_using_the_package_loads_no_provider_sdk_and_opens_no_connection():
    program = """
import sys
sys.addaudithook(lambda event, args: event in ("socket.connect", "socket.getaddrinfo") and sys.exit(event))
from langchain_context_eng import *
ContextPipeline(9_000, summarizer="openai:gpt-4o-mini").invoke("Hi")
assert not {"openai", "anthropic", "tiktoken"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_long_list_of_changed_files_does_not_have_the_digest_rewritten_again_and_again():
    given = [HumanMessage(TASK)]
    for n in range(1_000):
        result = ToolMessage(prose(120, n), tool_call_id=f"w{n}")
        given += [call("write_file", f"w{n}", path=f"out/part_{n}.py"), result]
    pipeline = ContextPipeline(128_000, tools=[recall_context], scanners=[])
    pipeline.invoke(given[:-200])
    before = pipeline.telemetry().compactions
    for length in range(len(given) - 198, len(given) + 1, 2):
        pipeline.invoke(given[:length])
    assert pipeline.telemetry().compactions - before <= 3


def test_the_digest_lists_ids_under_their_call_and_no_amounts_without_a_label():
    product = ToolMessage(f'{{"item": 4153505238, "price": 158.67}} {prose(900)}', tool_call_id="p")
    task, *steps = history(12)
    text = shown(ContextPipeline(3_000).invoke([task, call("get_product", "p", id="P-77"), product, *steps]))
    assert re.search(r"- get_product P-77 \(h\d+\): 4153505238\n", text) and "158.67" not in text
