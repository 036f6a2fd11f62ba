"""Where events go, and what telemetry makes of a run."""

import json
import logging

import pytest
from langchain_core.messages import HumanMessage, ToolMessage
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler

from langchain_context_eng import (
    ContextCheckEvent,
    ContextCheckViolation,
    ContextConfig,
    ContextEventCollector,
    ContextPipeline,
    ContextTelemetry,
    Scanner,
    TokenBudgetAuditor,
    replay,
)

from .promises import Driver
from .providers import Provider, langsmith_server  # noqa: F401
from .support import (
    TASK,
    Scripted,
    ask,
    build_agent,
    each_entry,
    history,
    job,
    replies,
    thread,
    tokens,
)

STORY = [
    (ContextCheckEvent, "TokenBudgetAuditor"),
    (ContextCheckViolation, "TokenBudgetAuditor"),
    (ContextCheckEvent, "Compaction"),
    (ContextCheckViolation, "Compaction"),
]


def overfull(entry):
    agent, _ = build_agent(entry, Scripted(), model_limit=4_000, scanners=[TokenBudgetAuditor()])
    return agent, {"messages": history(10)}


def told(events):
    return [(type(event), event.check_name) for event in events]


@each_entry
def test_handlers_get_an_event_for_each_check_and_a_violation_for_each_that_fires(entry):
    (agent, given), collector = overfull(entry), ContextEventCollector()
    agent.invoke(given, thread(callbacks=[collector]))
    audit, compaction = collector.events
    assert (audit.event_type, audit.passed) == ("critical", False) and audit.score > 1
    assert compaction.event_type == "compaction" and compaction.latency_ms > 0
    assert compaction.tokens_before > 4_000 > compaction.tokens_after
    assert [violation.outcome for violation in collector.violations] == ["passive", "active"]
    assert collector.violations[0].findings[0]["code"] == "CE101"


@each_entry
async def test_they_reach_astream_events_and_the_custom_stream(entry):
    agent, given = overfull(entry)
    events = [e async for e in agent.astream_events(given, thread("a")) if e["event"] == "on_custom_event"]
    assert {event["name"] for event in events} == {"context_check"}
    assert told(event["data"] for event in events) == STORY
    assert told([event async for event in agent.astream(given, thread("b"), stream_mode="custom")]) == STORY
    assert told(agent.stream(given, thread("c"), stream_mode="custom")) == STORY


@each_entry
def test_langsmith_gets_small_child_runs_and_no_copy_of_the_history(entry, langsmith_server):  # noqa: F811
    agent, given = overfull(entry)
    agent.invoke(given, thread(callbacks=[langsmith_server.tracer()]))
    ours = [
        run
        for run in langsmith_server.runs()
        if run.name.startswith(("Context", "PreModel", "Token", "Compact"))
    ]
    audit, compaction = (next(run for run in ours if run.name == name) for _, name in STORY[::2])
    assert audit.parent and audit.outputs["score"] > 1
    assert compaction.outputs["tokens_before"] > compaction.outputs["tokens_after"] > 0
    for run in ours:
        payload = json.dumps([run.inputs, run.outputs])
        assert len(payload) < 600 and TASK not in payload


def test_a_scanner_in_a_pipe_reports_and_passes_its_input_on():
    collector, runs, given = ContextEventCollector(), RunCollectorCallbackHandler(), history(4)
    chain = TokenBudgetAuditor(model_limit=1_000) | TokenBudgetAuditor()
    assert chain.invoke(given, {"callbacks": [collector, runs]}) == given
    assert [event.passed for event in collector.events] == [False, True]
    assert runs.traced_runs[0].child_runs[0].inputs == {"message_count": 9}


@each_entry
def test_a_repair_is_reported_once(entry, caplog):
    driver, given = (
        Driver(entry, model_limit=8_000),
        [HumanMessage(TASK), ToolMessage("x", tool_call_id="gone")],
    )
    first, second = driver.send(given), driver.send([*given, *history(1)[1:]])
    (repair,) = (each for each in first.events.violations if each.check_name == "Repair")
    assert (repair.findings[0]["code"], repair.findings[0]["index"]) == ("CE001", 1)
    assert "Repair" not in [event.check_name for event in second.events.events]
    assert sum("no matching call" in line for line in caplog.messages) == 1


def test_compactions_are_logged_and_an_ordinary_run_warns_of_nothing(caplog):
    agent, ours = build_agent("middleware", Scripted(script=job(30)), model_limit=4_000)
    with caplog.at_level(logging.INFO, "langchain_context_eng"):
        ask(agent, TASK)
    logged = [record for record in caplog.records if record.context_event.event_type == "compaction"]
    assert len(logged) == ours.telemetry("t").compactions > 0
    assert max(record.levelno for record in caplog.records) == logging.INFO


class Broken(Scanner):
    def scan_messages(self, messages, tools=None):
        raise OSError("no disk")


@each_entry
def test_a_check_that_fails_has_not_passed_and_ends_the_run_only_if_told_to(entry, caplog):
    (event,) = Driver(entry, model_limit=8_000, scanners=[Broken()]).send(history(1)).events.events
    assert (event.passed, event.event_type, event.error) == (False, "warning", "OSError: no disk")
    assert "no disk" in caplog.text
    with pytest.raises(OSError, match="no disk"):
        Driver(entry, model_limit=8_000, scanners=[Broken(on_error="raise")]).send(history(1))


def test_a_scanner_takes_the_engines_limit_and_counter_unless_it_has_its_own():
    collector, given = ContextEventCollector(), [HumanMessage("x" * 996)]
    scanners = [
        TokenBudgetAuditor(),
        TokenBudgetAuditor(2_000),
        TokenBudgetAuditor(counter=lambda t: 2 * len(t)),
    ]
    ContextPipeline(10_000, counter=len, scanners=scanners).invoke(given, {"callbacks": [collector]})
    assert [round(event.score, 2) for event in collector.events] == [0.1, 0.5, 0.2]


@each_entry
def test_telemetry_is_kept_for_each_thread_and_counts_the_providers_cache(entry):
    with Provider("openai", window=8_000, script=replies(40)) as provider:
        agent, ours = build_agent(entry, provider.model(), model_limit=8_000)
        ask(agent, TASK, thread("long"))
        ask(agent, "Hi", thread("short"))
    long, short = ours.telemetry("long"), ours.telemetry("short")
    assert (long.requests, short.requests, short.compactions) == (41, 1, 0)
    assert long.compactions > 1 and long.observations_masked > 20 and long.tokens_masked > 8_000
    assert 0 < long.final_utilization <= long.peak_utilization < 0.88
    # Only a middleware sees a reply before the next step does.
    counted = provider.usage[: 41 if entry == "middleware" else 40]
    assert long.input_tokens == sum(usage.input for usage in counted)
    assert 0.6 < long.cache_hit_rate < 1
    if entry != "pipeline":
        assert ContextTelemetry.from_state(agent.get_state(thread("long"))) == long


def test_estimated_savings_agree_with_a_replay_and_are_priced():
    config = ContextConfig(cost_per_million_input=3)
    agent, ours = build_agent("middleware", Scripted(script=job(120)), model_limit=200_000, config=config)
    transcript, telemetry = ask(agent, TASK), ours.telemetry("t")
    results = replay([transcript], {"ours": type(ours)(), "none": []}, model_limit=200_000)
    managed, unmanaged = (result.total.bill for result in results)
    assert telemetry.estimated_tokens_saved == pytest.approx(unmanaged - managed, rel=0.1)
    assert telemetry.estimated_cost_savings == pytest.approx(telemetry.estimated_tokens_saved * 3e-6)


def test_savings_are_negative_until_a_compaction_has_paid_for_itself():
    pipeline, given = ContextPipeline(4_000), history(12)
    for length in range(1, len(given), 2):
        request = pipeline.invoke(given[:length])
        if pipeline.telemetry().compactions:
            break
        assert pipeline.telemetry().estimated_tokens_saved == 0
    assert tokens(request) < tokens(given[:length]) and pipeline.telemetry().estimated_tokens_saved < 0
