"""Reading back what has left the view, and what happens to things too large for it."""

import json
import re

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import tool

from langchain_context_eng import ContextDoesNotFit, ContextPipeline, pin, recall, recall_context

from .promises import MORE, Driver, read_back
from .support import (
    HANDLE,
    TASK,
    Scripted,
    ask,
    assert_valid,
    build_agent,
    call,
    contents_of,
    each_entry,
    history,
    prose,
    shown,
    thread,
    tokens,
    wire,
)

ONE_LINE = json.dumps(
    [{"id": n, "name": f"发票 {n}", "note": prose(6, n)} for n in range(400)], ensure_ascii=False
)


@tool
def export() -> str:
    """Returns every invoice."""
    return ONE_LINE


@each_entry
@pytest.mark.parametrize("mode", ["sync", "async"])
def test_a_model_pages_through_one_line_of_json_larger_than_its_window(entry, mode):
    pages, handles = [], []

    def script(messages):
        last, id = messages[-1], f"c{len(model.requests)}"
        if last.type == "human":
            return call("export", id)
        if not handles:
            handles.extend(HANDLE.findall(last.text))
            return call("recall_context", id, handle=handles[0])
        pages.append(MORE.sub("", last.text))
        more = MORE.search(last.text)
        return call("recall_context", id, handle=handles[0], offset=int(more[1])) if more else "Done."

    model = Scripted(script=script)
    agent, ours = build_agent(entry, model, tools=[export], model_limit=4_000)
    ask(agent, TASK, mode=mode)
    assert "".join(pages) == ONE_LINE
    assert len(pages) > 2 and ours.telemetry("t").recalls == len(pages)
    assert max(map(tokens, model.requests, model.bound)) <= 3_500


def test_a_marker_says_what_was_there_and_its_handle_reads_it_back():
    given = history(12)
    request = ContextPipeline(4_000, tools=[recall_context]).invoke(given)
    marker = next(message.text for message in request if message.type == "tool" and "masked" in message.text)
    size, path, handle = re.search(
        r"(\d+) tokens; read_file (\S+); handle (\w+)\. Begins: # ", marker
    ).groups()
    assert recall(given, handle) == contents_of(path)
    assert int(size) == tokens([ToolMessage(contents_of(path), tool_call_id="c")])
    assert len(marker) < 200


def test_a_reply_reads_back_with_its_arguments_and_a_screenshot_as_an_image():
    image = {"type": "image", "url": "https://example.com/a.png"}
    given = [
        HumanMessage(TASK),
        call("shoot", "c", "Looking.", area="all"),
        ToolMessage([image], tool_call_id="c"),
    ]
    _, reply, result = HANDLE.findall(recall(given, "index"))
    assert recall(given, reply) == 'Looking.\nshoot {"area":"all"}'
    assert recall(given, result) == [image]


@each_entry
def test_a_handle_from_another_thread_reads_nothing(entry):
    secret = [HumanMessage("The code is 7391."), AIMessage("Noted."), HumanMessage("Good.")]
    handle = HANDLE.search(recall(secret, "index"))[0]
    model = Scripted(
        script=lambda messages: (
            call("recall_context", "c", handle=handle) if messages[-1].type == "human" else "Done."
        )
    )
    agent, _ = build_agent(entry, model, model_limit=8_000)
    ask(agent, secret, thread("a"))
    assert model.requests[-1][-1].text == "The code is 7391."
    ask(agent, "What is the code?", thread("b"))
    refusal = model.requests[-1][-1]
    assert refusal.status == "error" and "7391" not in refusal.text and '"index"' in refusal.text


@each_entry
def test_a_fresh_batch_is_shown_whole_while_older_results_make_room(entry):
    calls = [{"name": "read_file", "args": {"path": f"f{n}"}, "id": f"p{n}"} for n in range(5)]
    results = [ToolMessage(prose(450, n), tool_call_id=f"p{n}") for n in range(5)]
    sent = Driver(entry, model_limit=4_000).send([*history(6), AIMessage("", tool_calls=calls), *results])
    assert sent.events.compactions and wire(sent.request[-5:]) == wire(results)


@each_entry
def test_a_user_message_larger_than_the_window_keeps_its_ends_and_a_handle(entry):
    text = f"Review this. {prose(20_000)} Be strict."
    given = [HumanMessage(TASK), AIMessage("Ready."), HumanMessage(text)]
    request = Driver(entry, model_limit=4_000).send(given).request
    assert request[0].text == TASK and tokens(request) < 3_500
    assert request[-1].text.startswith("Review this.") and request[-1].text.endswith("Be strict.")
    assert read_back(given, HANDLE.search(request[-1].text)[0]) == text


@each_entry
def test_long_turns_are_shortened_before_any_short_one_goes(entry):
    short = [f"Rule {n}: {prose(10, n)}." for n in range(12)]
    given = []
    for n, rule in enumerate(short):
        given += [HumanMessage(rule), AIMessage("Noted."), HumanMessage(prose(900, n)), AIMessage("Read.")]
    text = shown(Driver(entry, model_limit=5_000).send([*given, HumanMessage("Now go.")]).request)
    assert all(rule in text for rule in short) and "Shortened" in text


@each_entry
def test_when_short_turns_fill_the_window_the_first_the_pinned_and_the_newest_stay(entry):
    driver, given, compactions = Driver(entry, model_limit=2_000, tools=[]), [], 0
    for n in range(70):
        turn = HumanMessage(f"Turn {n}: {prose(60, n)}")
        given.append(pin(turn) if n == 3 else turn)
        sent = driver.send(given[:])
        compactions += len(sent.events.compactions)
        given.append(AIMessage("Yes."))
    text = shown(sent.request)
    assert all(f"Turn {n}:" in text for n in (0, 3, 68, 69)) and "Turn 4:" not in text
    assert compactions < 20


def test_only_the_newest_message_of_a_slot_is_held():
    def plan(n):
        return [
            call("plan", f"n{n}"),
            pin(ToolMessage(f"Plan {n}. {prose(200, n)}", tool_call_id=f"n{n}"), slot="plan"),
        ]

    task, *steps = history(30)
    text = shown(ContextPipeline(3_000).invoke([task, *plan(1), *plan(2), *steps]))
    assert plan(2)[1].text in text and plan(1)[1].text not in text


@each_entry
def test_what_cannot_shrink_is_itemised(entry):
    driver = Driver(entry, model_limit=2_000, system=prose(1_200))
    with pytest.raises(
        ContextDoesNotFit, match=r"system messages 1,\d+, pinned messages \d+.*tool schemas"
    ) as caught:
        driver.send([pin(HumanMessage(prose(600))), *history(3)])
    assert sum(caught.value.items.values()) > caught.value.limit == 2_000
    assert not driver.model.requests


@each_entry
def test_a_fixed_part_that_nearly_fills_the_window_does_not_compact_on_every_step(entry):
    driver, given = Driver(entry, model_limit=8_000, system=prose(5_000)), history(40, words=30)
    sent = [driver.send(given[:length]) for length in range(1, len(given) + 1, 2)]
    assert 0 < sum(len(each.events.compactions) for each in sent) <= len(sent) // 4
    assert_valid(sent[-1].request)


def test_a_result_that_a_later_one_repeats_goes_first_and_points_to_it():
    text = contents_of("a.py", 1_000)
    given = [HumanMessage(TASK)]
    for n, path in enumerate(["b.py", "a.py", "a.py"]):
        given += [
            call("read_file", f"r{n}", path=path),
            ToolMessage(contents_of(path, 1_000), tool_call_id=f"r{n}"),
        ]
    request = ContextPipeline(3_600).invoke(given)
    assert request[-1].text == text
    assert recall(given, re.search(r"Superseded by (\w+)", request[4].text)[1]) == text
