"""The promises, as properties of generated histories."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from langchain_context_eng import ContextPipeline, recall_context

from .histories import QUICK, conversations, histories, request_points
from .promises import (
    Driver,
    assert_kept,
    assert_no_stale_thinking,
    assert_stable_prefix,
    assert_standing_stays,
)
from .support import Scripted, assert_valid, each_entry, read_file, tokens, wire

windows = st.sampled_from([2_500, 4_000, 9_000, 60_000])


@pytest.mark.parametrize("mode", ["sync", "async"])
@each_entry
@QUICK
@given(history=histories(), window=windows, tools=st.sampled_from([[read_file], []]))
def test_every_request_keeps_the_promises(entry, mode, history, window, tools):
    driver = Driver(entry, mode, model_limit=window, tools=tools, system="You are an engineer.")
    earlier, signed_under = None, {}
    for length in request_points(history):
        sent = driver.send(history[:length])
        assert_kept(sent, window)
        assert_no_stale_thinking(sent, signed_under)
        if earlier:
            assert_stable_prefix(earlier, sent)
        for message in history[length : length + 1]:
            for block in message.content if isinstance(message.content, list) else ():
                signed_under[block.get("signature", "")] = wire(sent.request)
        earlier = sent


@each_entry
@QUICK
@given(
    history=conversations(),
    window=st.sampled_from([3_000, 6_000, 9_000]),
    tools=st.sampled_from([[read_file], []]),
)
def test_a_sound_conversation_stays_in_turn_and_keeps_its_standing_context(entry, history, window, tools):
    driver = Driver(entry, model_limit=window + 2_000, tools=tools)
    for length in request_points(history)[::-3][::-1]:
        sent = driver.send(history[:length])
        assert_kept(sent, window + 2_000)
        assert_standing_stays(sent, window + 2_000)


@each_entry
@QUICK
@given(history=histories(most=60), window=windows)
def test_a_long_history_met_for_the_first_time_keeps_them(entry, history, window):
    driver = Driver(entry, model_limit=window + 1_500)
    first = driver.send(history)
    assert_kept(first, window + 1_500)
    again = driver.send(history)
    assert not again.events.compactions, "compaction loops"
    assert wire(again.request) == wire(first.request)


@each_entry
@QUICK
@given(history=histories(broken=False))
def test_without_recall_a_history_that_fits_is_left_alone(entry, history):
    window = 2 * tokens(history) + 1_000
    assert wire(Driver(entry, model_limit=window, tools=[]).send(history).request) == wire(history)


@each_entry
@QUICK
@given(history=histories(most=40))
def test_a_failing_summariser_is_never_passed_off_and_ends_nothing(entry, history):
    summarizer = Scripted(script=lambda messages: "I'm sorry, I can't summarise that.")
    sent = Driver(entry, model_limit=4_000, summarizer=summarizer).send(history)
    assert_valid(sent.request)
    assert not any("sorry" in message.text for message in sent.request)
    assert any(event.error for event in sent.events.events) == bool(summarizer.requests)


@QUICK
@given(history=histories(broken=False, most=50), window=windows)
def test_a_new_pipeline_sends_what_one_that_saw_every_step_sends(history, window):
    warm, cold = (ContextPipeline(window + 1_000, tools=[recall_context]) for _ in range(2))
    for length in request_points(history):
        request = warm.invoke(history[:length])
    assert wire(cold.invoke(history)) == wire(request)
