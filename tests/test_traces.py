"""Traces of real agents, as LangSmith's client posts them, and other tracers' spans."""

import json

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware
from langchain_core.messages import SystemMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver

from langchain_context_eng import LoadError, load_conversation, load_conversations

from .providers import langsmith_server  # noqa: F401
from .saved_files import ASK, GENERATION, OPEN_INFERENCE, OPENAI, otlp, outline, stream
from .support import Scripted, ask, build_agent, call, each_entry, job, read_file, thread

SYSTEM = SystemMessage("Be careful.")


@pytest.fixture
def traced(langsmith_server):  # noqa: F811
    class Traced:
        def ask(self, agent, text, name="t"):
            return ask(agent, text, thread(name, callbacks=[langsmith_server.tracer()]))

        def runs(self, *kinds):
            """The newest first, as the API lists them."""
            runs = [run.raw for run in langsmith_server.runs()][::-1]
            return [run for run in runs if not kinds or run["run_type"] in kinds]

    return Traced()


@each_entry
def test_a_compacted_thread_is_read_whole_with_what_was_sent(entry, traced):
    model = Scripted(script=job(14))
    agent, _ = build_agent(entry, model, system=SYSTEM.text, model_limit=4_000)
    traced.ask(agent, "Go.")
    messages = [SYSTEM, *traced.ask(agent, "Thanks.")]
    assert len(model.requests[-1]) < len(messages) - 1 or outline(model.requests[-1]) != outline(
        messages[:-1]
    )

    read = load_conversation(stream(*traced.runs()))
    assert outline(read.messages) == outline(messages) and not read.notes
    assert [outline(each.messages) for each in read.requests] == list(map(outline, model.requests))
    assert all(messages[each.length].type == "ai" for each in read.requests)
    assert read.times[0] is None and read.times[1:] == sorted(read.times[1:])

    assert outline(load_conversation(stream(traced.runs("llm"))).messages) == outline(messages[:-1])
    roots = [run for run in traced.runs() if not run.get("parent_run_id")]
    assert outline(load_conversation(stream(roots)).messages) == outline(messages[1:])


def test_a_history_that_the_agent_rewrote_is_put_together_again(traced):
    summarise = SummarizationMiddleware(Scripted(), trigger=("messages", 8), keep=("messages", 2))
    agent = create_agent(Scripted(script=job(3 * 4)), [read_file], middleware=[summarise])
    assert len(traced.ask(agent, "Go.")) < 12
    read = load_conversation(stream(*traced.runs()))
    assert [m.type for m in read.messages] == ["human", *["ai", "tool"] * 12, "ai"]
    assert "model calls, such as" in read.notes[0]
    calls = traced.runs("llm")
    calls[-2]["outputs"] = None  # lost on its way to the server
    assert outline(load_conversation(stream(*calls)).messages) == outline(read.messages[:-1])


@pytest.mark.parametrize("kinds", [(), ("llm",)])
def test_a_longer_sub_agent_is_not_taken_for_the_agent(kinds, traced):
    helper = create_agent(Scripted(script=job(3)), [read_file])

    @tool
    def delegate() -> str:
        """Hands the job on."""
        return helper.invoke({"messages": ["Help."]})["messages"][-1].text

    model = Scripted(script=lambda messages: "Fine." if messages[1:] else call("delegate", "d"))
    messages = traced.ask(create_agent(model, [delegate]), "Go.")
    read = load_conversation(stream(*traced.runs(*kinds)))
    assert outline(read.messages[:3]) == outline(messages[:3])
    assert any(note.startswith("left out 4 of its model calls") for note in read.notes)


def test_a_projects_threads_stay_apart_though_their_replies_are_alike(traced):
    agent = create_agent(Scripted(), checkpointer=InMemorySaver())
    last = {name: traced.ask(agent, f"{name} {turn}", name) for turn in range(3) for name in "ab"}
    read = load_conversations(stream(*traced.runs()))
    assert [outline(each.messages) for each in read] == list(map(outline, last.values()))


def test_a_run_that_failed_is_read_up_to_its_last_request(traced):
    steps = job(9)
    model = Scripted(script=lambda messages: steps(messages) if len(messages) < 5 else 1 / 0)
    with pytest.raises(ZeroDivisionError):
        traced.ask(create_agent(model, [read_file]), "Go.")
    read = load_conversation(stream(*traced.runs()))
    assert outline(read.messages) == outline(model.requests[-1])
    assert [each.length for each in read.requests] == [1, 3, 5]


def test_nested_runs_are_read():
    inner = {
        "run_type": "llm",
        "id": "2",
        "parent_run_id": "1",
        "trace_id": "1",
        "inputs": {"messages": OPENAI},
    }
    inner["outputs"] = {"choices": [{"message": {"role": "assistant", "content": "No."}}]}
    root = {
        "run_type": "chain",
        "id": "1",
        "trace_id": "1",
        "inputs": {"city": "Oslo"},
        "child_runs": [inner],
    }
    assert [m.text for m in load_conversation(stream(root)).messages] == ["Rain?", "Looking.", "Dry.", "No."]


@pytest.mark.parametrize(
    "record",
    [
        {
            **GENERATION,
            "input": [ASK],
            "output": "No.",
            "startTime": "2026-03-01T09:00:00Z",
            "endTime": "2026-03-01T09:00:02Z",
            "usageDetails": {"input": 10, "input_cache_read": 90, "output": 5, "total": 105},
        },
        otlp(
            {
                "gen_ai.prompt.0.role": "user",
                "gen_ai.prompt.0.content": "Rain?",
                "gen_ai.completion.0.role": "assistant",
                "gen_ai.completion.0.content": "No.",
                "gen_ai.usage.input_tokens": "100",
                "gen_ai.usage.cache_read.input_tokens": "90",
            },
            startTimeUnixNano="1772355600000000000",
            endTimeUnixNano="1772355602000000000",
        ),
    ],
)
def test_a_model_call_gives_times_and_usage(record):
    read = load_conversation(stream(record))
    usage = read.messages[1].usage_metadata
    assert outline(read.messages) == [("human", "Rain?"), ("ai", "No.")]
    assert read.times == [1_772_355_600, 1_772_355_602]
    assert (usage["input_tokens"], usage["input_token_details"]["cache_read"]) == (100, 90)


def test_a_span_that_lost_attributes_is_not_read_as_whole():
    late = {key: value for key, value in OPEN_INFERENCE.items() if ".input_messages.0." not in key}
    for record in (otlp(late), otlp(OPEN_INFERENCE, droppedAttributesCount=3)):
        with pytest.raises(LoadError, match="OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT"):
            load_conversation(stream(record))
    whole = otlp({**late, "input.value": json.dumps({"messages": OPENAI})}, droppedAttributesCount=3)
    assert len(load_conversation(stream(whole)).messages) == 3
