"""What is hidden to save money, and how soon."""

import pytest
from langchain_core.messages import HumanMessage, ToolMessage

from langchain_context_eng import (
    ContextConfig,
    ContextEventCollector,
    ContextPipeline,
    Prices,
    recall_context,
)

from .histories import request_points
from .promises import Driver
from .support import TASK, assert_valid, call, each_entry, history, prose, shown, wire

LOG = "\n".join(f"09:{n % 60:02}:00 worker {n % 7} handled {prose(8, n)}" for n in range(3_000))


def small_steps(count):
    pairs = (
        [call("read_file", f"s{n}", path=f"notes/{n}.txt"), ToolMessage(f"Note {n}.", tool_call_id=f"s{n}")]
        for n in range(count)
    )
    return [message for pair in pairs for message in pair]


def requests_for(driver, given):
    return [driver.send(given[:length]).request for length in request_points(given)]


@each_entry
def test_a_large_result_is_read_whole_and_leaves_within_a_few_rounds(entry):
    given = [
        HumanMessage(TASK),
        call("fetch_log", "log"),
        ToolMessage(LOG, tool_call_id="log"),
        *small_steps(10),
    ]
    carried = [LOG in shown(request) for request in requests_for(Driver(entry, model_limit=200_000), given)]
    assert carried[1] and carried[2] and not any(carried[6:])


def test_without_a_way_back_a_large_result_stays():
    given = [
        HumanMessage(TASK),
        call("fetch_log", "log"),
        ToolMessage(LOG, tool_call_id="log"),
        *small_steps(10),
    ]
    assert ContextPipeline(200_000).invoke(given) == given


def test_the_dearer_a_cache_read_the_less_is_carried():
    def carried(prices):
        pipeline = ContextPipeline(200_000, tools=[recall_context], config=ContextConfig(prices=prices))
        given = history(60)
        return sum(len(shown(pipeline.invoke(given[:length]))) for length in request_points(given))

    assert carried(Prices(1, 1)) < 0.7 * carried(Prices(0.1, 1.25)) < 0.7 * carried(Prices(0.02, 1.25))


@pytest.mark.parametrize("tools", [[recall_context], []], ids=["recall", "no recall"])
@pytest.mark.parametrize("window", [16_000, 400_000])
def test_a_new_pipeline_sends_the_same_request_however_long_the_history(window, tools):
    given, warm = history(130, words=2_400), ContextPipeline(window, tools=tools, scanners=[])
    compactions, last = 0, []
    for number, length in enumerate(request_points(given)):
        events = ContextEventCollector()
        request = warm.invoke(given[:length], {"callbacks": [events]})
        assert events.compactions or wire(request[: len(last)]) == wire(last)
        compactions, last = compactions + bool(events.compactions), request
        if number % 13 == 0:
            assert_valid(request)
            assert wire(ContextPipeline(window, tools=tools, scanners=[]).invoke(given[:length])) == wire(
                request
            )
    assert compactions < 130 / 2
