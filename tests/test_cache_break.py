import logging

import pytest
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage

from langchain_context_eng import CacheBreakDetector, ContextEventCollector, ContextPipeline

from .promises import Driver
from .support import (
    TASK,
    Scripted,
    ask,
    build_agent,
    call,
    each_entry,
    history,
    job,
    prose,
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


def rag_requests(shape):
    """Each turn goes out with its passages, and enters the history without them."""
    past = [SystemMessage("You answer.")]
    for n in range(5):
        question, passages = HumanMessage(f"Question {n}?"), prose(1_500, n)
        yield [*past, *shape(passages, question)]
        past += [question, AIMessage(f"Answer {n}.")]


@each_entry
@pytest.mark.parametrize(
    "shape",
    [
        lambda passages, question: [HumanMessage(f"{passages}\n{question.text}")],
        lambda passages, question: [HumanMessage(passages), question],
        lambda passages, question: [SystemMessage(passages), question],
        lambda passages, question: [question, HumanMessage(passages)],
    ],
)
def test_passages_for_the_newest_turn_are_no_break(entry, shape):
    driver = Driver(entry, model_limit=100_000)
    for request in rag_requests(shape):
        assert "CacheBreakDetector" not in [
            each.check_name for each in driver.send(request).events.violations
        ]


def test_passages_ahead_of_the_history_are_a_break():
    requests = [[each[0], each[-1], *each[1:-1]] for each in rag_requests(lambda p, q: [q, HumanMessage(p)])]
    found = breaks(CacheBreakDetector(), *((each, thread()) for each in requests))
    assert [finding["code"] for finding in found] == ["CE204"] * 3


def test_a_turn_may_lose_its_passages_once_it_is_over_but_not_change_between_its_steps():
    steps, asked = history(4)[1:], HumanMessage(f"It is 09:00. {TASK}")
    next_turn = [HumanMessage(TASK), *steps, AIMessage("Done."), HumanMessage("Thanks.")]
    assert CacheBreakDetector().compare([asked, *steps], next_turn)["passed"]
    next_step = [HumanMessage(f"It is 09:01. {TASK}"), *history(5)[1:]]
    assert not CacheBreakDetector().compare([asked, *steps], next_step)["passed"]


@pytest.mark.parametrize("make", [CacheBreakDetector, lambda: ContextPipeline(100_000)])
@pytest.mark.parametrize("same_task", [False, True])
def test_sub_agents_that_share_a_thread_are_not_compared(make, same_task):
    def request(agent, steps):
        opening = [SystemMessage("Research."), HumanMessage(TASK)]
        messages = opening if same_task else [SystemMessage(f"Be {agent}."), HumanMessage(f"Task {agent}.")]
        for n in range(steps):
            name = f"{agent}{n}"
            messages += [call("read_file", name), ToolMessage(prose(900, n), tool_call_id=name)]
        return messages, thread()

    in_turn = [request(agent, steps) for agent in "ab" for steps in range(3)]
    at_once = [request(agent, steps) for steps in range(3) for agent in "ab"]
    assert breaks(make(), *in_turn) == breaks(make(), *at_once) == []
