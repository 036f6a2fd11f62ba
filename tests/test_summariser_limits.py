"""A slow, hung or rate-limited summariser costs little, and is shown what matters."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.output_parsers import StrOutputParser

from langchain_context_eng import ContextConfig, ContextEventCollector, ContextPipeline, recall_context

from .promises import Driver
from .support import Scripted, call, each_entry, numbered, prose, shown, summary, talk, thread


def errors(pipeline, messages, name="t"):
    events = ContextEventCollector()
    pipeline.invoke(messages, thread(name, callbacks=[events]))
    return [event.error for event in events.events if event.error]


@pytest.mark.parametrize(
    "make",
    [
        lambda hang: hang,
        lambda hang: Scripted(script=hang),
        lambda hang: Scripted(script=hang).with_retry() | StrOutputParser(),
    ],
    ids=["function", "model", "chain"],
)
async def test_a_hung_summariser_holds_none_of_the_loops_threads(make):
    release, calls = threading.Event(), []
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))

    def hang(prompt):
        calls.append(prompt)
        release.wait(20)
        return summary()

    pipeline = ContextPipeline(3_000, summarizer=make(hang), config=ContextConfig(summary_timeout=0.2))
    try:
        async with asyncio.timeout(10):
            for number in range(5):
                await pipeline.ainvoke(talk(30), thread(str(number)))
            assert await asyncio.to_thread(len, calls) < 5
    finally:
        release.set()


async def test_an_async_function_is_awaited():
    async def summarise(prompt):
        return "Awaited."

    assert "Awaited." in shown(await ContextPipeline(3_000, summarizer=summarise).ainvoke(talk(30)))


def test_the_parts_share_one_deadline_and_those_that_were_finished_are_kept():
    def slow(messages):
        time.sleep(0.3 * (len(summarizer.requests) > 1))
        return summary("So far.")

    summarizer = Scripted(script=slow, profile={"max_input_tokens": 2_000})
    pipeline = ContextPipeline(6_000, summarizer=summarizer, config=ContextConfig(summary_timeout=0.5))
    assert errors(pipeline, talk(80)) == ["the summariser did not answer in 0.5 s"]
    assert len(summarizer.requests) <= 3 and "So far." in shown(pipeline.invoke(talk(80), thread()))


@each_entry
def test_a_cold_start_takes_few_calls_and_shows_the_users_words_whole(entry):
    given, summarizer = talk(700, 250), numbered()
    given[6] = HumanMessage(wish := f"{prose(400)} Und bitte niemals am Freitag.")
    request = Driver(entry, model_limit=32_000, summarizer=summarizer, tools=[]).send(given).request
    read = "".join(map(shown, summarizer.requests))
    assert 1 < len(summarizer.requests) <= 4 and f"Edition {len(summarizer.requests)}." in shown(request)
    assert wish in read and all(f"Answer {n}." in read for n in range(500))
    assert "language that the user writes in" in summarizer.requests[0][0].text


def test_user_turns_beyond_a_few_calls_wait_for_the_next_summary():
    given, summarizer = talk(300), numbered()
    given[::2] = [HumanMessage(f"Turn {n}: {prose(600, n)}") for n in range(301)]
    ContextPipeline(32_000, summarizer=summarizer).invoke(given)
    read = "".join(map(shown, summarizer.requests))
    assert len(summarizer.requests) <= 4
    assert all((turn.text in read) == (turn.text[:10] in read) for turn in given[::2])
    assert given[0].text in read


def limited(words, times):
    def script(messages):
        times.append(time.monotonic())
        if len(times) == 1:
            raise RuntimeError(words)
        return summary("After the wait.")

    return Scripted(script=script)


@pytest.mark.parametrize(("words", "wait"), [("Rate limit: try again in 200ms", 0.2), ("Error 429", 0.5)])
def test_a_rate_limit_is_waited_out(words, wait):
    times = []
    request = ContextPipeline(3_000, summarizer=limited(words, times)).invoke(talk(30))
    assert times[1] - times[0] >= wait and "After the wait." in shown(request)


def test_a_wait_beyond_the_deadline_is_kept_by_every_thread_and_delays_none():
    times = []
    pipeline = ContextPipeline(3_000, summarizer=limited("429, retry after 300 seconds", times))
    assert "429" in errors(pipeline, talk(30), "a")[0] and "not asked" in errors(pipeline, talk(30), "b")[0]
    assert len(times) == 1


def test_threads_share_no_summary():
    pipeline = ContextPipeline(3_000, summarizer=numbered())
    first, second = (shown(pipeline.invoke(talk(30), thread(name))) for name in "ab")
    assert "Edition 1." in first and "Edition 2." in second


@pytest.mark.parametrize(
    "ending",
    [
        {"stopReason": "max_tokens"},
        {"stopReason": "guardrail_intervened"},
        {"stop_reason": "model_context_window_exceeded"},
        {"finish_reason": "MAX_TOKENS"},
        {"finish_reason": "RECITATION"},
        {"finish_reason": "model_length"},
        {"finish_reason": "stop", "native_finish_reason": "max_output_tokens"},
        {"done_reason": "length"},
        {"incomplete_details": {"reason": "max_output_tokens"}},
    ],
    ids=str,
)
def test_a_reply_that_did_not_end_by_itself_is_rejected(ending):
    summarizer = Scripted(script=lambda messages: AIMessage(summary("Junk"), response_metadata=ending))
    request = ContextPipeline(3_000, summarizer=summarizer).invoke(talk(30))
    assert len(summarizer.requests) == 2 and "Junk" not in shown(request)


def test_a_persons_answer_to_a_tool_is_shown_whole():
    given, summarizer = talk(40), numbered()
    answer = ToolMessage(f"{prose(80)} Never on a Friday.", tool_call_id="a")
    given[1:1] = [call("ask_user", "a", question="When?"), answer]
    ContextPipeline(4_000, tools=[recall_context], summarizer=summarizer).invoke(given)
    assert answer.text in shown(summarizer.requests[0])
