import logging

import pytest
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage

from langchain_context_eng import CacheBreakDetector, ContextEventCollector, ContextPipeline

from .support import (
    TASK,
    Scripted,
    ask,
    build_agent,
    call,
    history,
    job,
    read_file,
    thread,
    tokens,
    write_file,
)

BEFORE = [SystemMessage("You are a coder."), *history(6)]
AFTER = [*BEFORE, AIMessage("Done."), HumanMessage("Thanks.")]


def at_time(time, messages):
    return [SystemMessage(f"You are a coder. It is {time}."), *messages]


def breaks(runnable, *requests):
    events = ContextEventCollector()
    for messages, config in requests:
        runnable.invoke(messages, {**config, "callbacks": [events]})
    return [each.findings[0] for each in events.violations if each.check_name == "CacheBreakDetector"]


def test_extending_rewinding_and_moving_a_breakpoint_break_nothing():
    marked = HumanMessage([{"type": "text", "text": TASK, "cache_control": {"type": "ephemeral"}}], id="new")
    for later in (AFTER, BEFORE[:4], [BEFORE[0], marked, *AFTER[2:]]):
        assert CacheBreakDetector().compare(BEFORE, later)["passed"]


def test_an_edit_is_named_with_its_text_and_its_cost():
    edited = ToolMessage(BEFORE[5].text.replace("module_1", "module_X"), tool_call_id="c1")
    result = CacheBreakDetector().compare(BEFORE, [*AFTER[:5], edited, *AFTER[6:]])
    (finding,), metadata = result["findings"], result["metadata"]
    assert (finding.code, finding.severity, finding.place) == ("CE204", "warning", "messages[5] (tool)")
    assert (metadata["offset"], metadata["tokens_forfeited"]) == (13, tokens(BEFORE[5:]))
    assert "was '# src/module_1.py" in finding.message
    assert "now '# src/module_X.py" in finding.message


@pytest.mark.parametrize(
    ("later", "words"),
    [
        ([*AFTER[:2], *AFTER[4:]], "were removed"),
        ([*AFTER[:2], HumanMessage("A note."), *AFTER[2:]], "was inserted"),
        ([*AFTER[:2], call("read_file", "c0", AFTER[2].text, path="other.py"), *AFTER[3:]], "other.py"),
    ],
)
def test_kinds_of_change(later, words):
    (finding,) = CacheBreakDetector().compare(BEFORE, later)["findings"]
    assert finding.index == 2
    assert words in finding.message


@pytest.mark.parametrize(
    ("tools", "name", "words"),
    [
        ([write_file, read_file], "write_file", "reordered"),
        ([write_file], "read_file", "removed"),
        ([read_file, write_file, {"name": "run"}], "run", "added"),
        ([read_file, write_file.model_copy(update={"description": "Saves."})], "write_file", "Saves."),
    ],
)
def test_changed_tools(tools, name, words):
    (finding,) = CacheBreakDetector().compare(BEFORE, AFTER, [read_file, write_file], tools)["findings"]
    assert (finding.code, finding.tool_name) == ("CE202", name)
    assert words in finding.message
    assert finding.metadata["tokens_forfeited"] > tokens(BEFORE)


@pytest.mark.parametrize("make", [CacheBreakDetector, lambda: ContextPipeline(100_000)])
class TestBetweenCalls:
    def test_each_thread_is_compared_with_itself(self, make):
        (finding,) = breaks(
            make(),
            (at_time("09:00", history(4)), thread("a")),
            (at_time("17:00", history(4)), thread("b")),
            (at_time("09:05", history(5)), thread("a")),
            (at_time("17:00", history(5)), thread("b")),
        )
        assert finding["code"] == "CE203"
        assert "09:00" in finding["message"]
        assert "09:05" in finding["message"]

    def test_without_a_thread_the_earlier_text_is_never_quoted(self, make):
        (finding,) = breaks(
            make(),
            (at_time("09:00", history(4)), {}),
            (at_time("12:00", [HumanMessage("Another conversation.")]), {}),
            (at_time("09:05", history(5)), {}),
        )
        assert "09:05" in finding["message"]
        assert "09:00" not in str(finding)

    def test_a_sliding_window_is_caught_without_a_thread_and_logged_once(self, make, caplog):
        windows = [([HumanMessage(TASK), *history(steps)[-12:]], {}) for steps in range(6, 10)]
        with caplog.at_level(logging.WARNING, "langchain_context_eng"):
            assert len(breaks(make(), *windows)) == 3
        assert [record.getMessage()[:5] for record in caplog.records] == ["CE204"]


def test_compacting_on_demand_is_no_break():
    agent, middleware = build_agent("middleware", Scripted(script=job(8)), system="Code.", model_limit=99_000)
    ask(agent, TASK)
    middleware.compact(agent, thread())
    assert not breaks(agent, ({"messages": ["Go on."]}, thread()))
