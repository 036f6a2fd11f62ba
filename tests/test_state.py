"""Decisions in a graph's state: time travel, edits, interrupts, subgraphs, and many threads at once."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, ToolMessage, messages_from_dict
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

from langchain_context_eng import (
    ContextConfig,
    ContextMiddleware,
    ContextTelemetry,
    HandleScanner,
    SelectionScanner,
    create_pre_model_hook,
    recall,
)

from .promises import Driver, assert_nothing_lost
from .support import (
    HANDLE,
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


def long_thread(entry, saver):
    model = Scripted(script=job(40))
    agent, _ = build_agent(entry, model, checkpointer=saver, model_limit=4_000)
    return model, agent, ask(agent, TASK)


@each_entry
def test_rewinding_sends_what_was_sent_then_and_a_fork_knows_nothing_of_the_future(entry, saver):
    model, agent, _ = long_thread(entry, saver)
    past = [state for state in agent.get_state_history(thread()) if len(state.values["messages"]) == 41]
    fresh = Scripted()
    other, _ = build_agent(entry, fresh, checkpointer=saver, model_limit=4_000)
    other.invoke(None, past[-1].config)
    assert wire(fresh.requests[0]) == wire(model.requests[20])
    other.invoke({"messages": ["Stop there."]}, past[-1].config)
    assert_valid(fresh.requests[1])
    assert "part_19" in shown(fresh.requests[1]) and "part_23" not in shown(fresh.requests[1])


@each_entry
def test_a_removed_or_edited_message_leaves_no_trace_in_the_digest(entry, saver):
    model, agent, stored = long_thread(entry, saver)
    assert "out/part_3.py" in shown(model.requests[-1]) and "out/part_7.py" in shown(model.requests[-1])
    renamed = call("write_file", "c7", path="out/renamed.py", text="x").model_copy(
        update={"id": stored[15].id}
    )
    ask(agent, [RemoveMessage(stored[7].id), RemoveMessage(stored[8].id), renamed, HumanMessage("Go on.")])
    text = shown(model.requests[-1])
    assert "part_3.py" not in text and "part_7.py" not in text and "out/renamed.py" in text
    assert_valid(model.requests[-1])
    assert tokens(model.requests[-1]) < 4_000


@pytest.mark.parametrize("entry", ["middleware", "hook"])
def test_removing_one_of_two_equal_results_leaves_the_other_as_it_was(entry):
    def read(id):
        return [call("read_file", id, path=id), ToolMessage(prose(1_800), tool_call_id=id)]

    driver = Driver(entry, model_limit=4_000)
    given = [HumanMessage(TASK), *read("a"), *read("b")]
    assert ["masked" in m.text for m in driver.send(given).request[2::2]] == [True, False]
    assert driver.send([given[0], *given[3:]]).request[-1].text == prose(1_800)


def test_human_approval_pauses_and_resumes_without_breaking_the_prefix(saver):
    def build():
        approval = HumanInTheLoopMiddleware({"write_file": True})
        ours = ContextMiddleware(model_limit=4_000)
        return create_agent(model, [read_file, write_file], middleware=[approval, ours], checkpointer=saver)

    model, plain = Scripted(script=job(20)), Scripted(script=job(20))
    result = build().invoke({"messages": [TASK]}, thread())
    while "__interrupt__" in result:
        result = build().invoke(Command(resume={"decisions": [{"type": "approve"}]}), thread())
    ask(build_agent("middleware", plain, model_limit=4_000)[0], TASK)
    assert list(map(wire, model.requests)) == list(map(wire, plain.requests))


@each_entry
def test_an_agent_works_as_a_subgraph(entry, saver):
    model = Scripted(script=job(30))
    inner, _ = build_agent(entry, model, checkpointer=True, model_limit=4_000)
    outer = (
        StateGraph(MessagesState)
        .add_node("inner", inner)
        .add_edge(START, "inner")
        .compile(checkpointer=saver)
    )
    assert wire(ask(outer, TASK)[:-1]) == wire(history(30))
    ask(outer, "Thanks.")
    assert wire(model.requests[-1][:-2]) == wire(model.requests[-2])
    assert max(map(tokens, model.requests)) < 4_000


@each_entry
@pytest.mark.parametrize("mode", ["threads", "asyncio"])
def test_nothing_crosses_between_conversations_on_one_object(entry, mode):
    def conversation(number):
        """Alike but for the first result, and the file that one step writes."""
        given = history(16)
        given[2] = ToolMessage(f"secret_{number}_ {prose(400)}", tool_call_id="c0")
        given[7].tool_calls[0]["args"]["path"] = f"secret_{number}_.py"
        return given

    model = Scripted(script=lambda messages: shown(messages))
    agent, _ = build_agent(entry, model, model_limit=3_000)
    inputs = [({"messages": conversation(number)}, thread(str(number))) for number in range(24)]

    async def together():
        return await asyncio.gather(*(agent.ainvoke(*each) for each in inputs))

    with ThreadPoolExecutor(12) as pool:
        results = (
            asyncio.run(together())
            if mode == "asyncio"
            else list(pool.map(lambda e: agent.invoke(*e), inputs))
        )
    for number, result in enumerate(results):
        seen = result["messages"][-1].text
        assert seen.count("secret_") == seen.count(f"secret_{number}_") > 0


STORED = sorted((Path(__file__).parent / "stored").glob("*.json"))


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.stem)
def test_state_stored_by_a_release_still_opens(path):
    """Add a file to `stored/` with each new format, and never change one that is there."""
    sample = json.loads(path.read_text())
    state = {**sample["state"], "messages": messages_from_dict(sample["state"]["messages"])}
    update = create_pre_model_hook(sample["window"], config=ContextConfig(strategy="none"), scanners=[])(
        state
    )
    text = shown(update["llm_input_messages"])
    assert [phrase for phrase in sample["shown"] if phrase not in text] == []
    assert_valid(update["llm_input_messages"])
    assert tokens(update["llm_input_messages"]) < sample["window"]
    assert {handle: recall(state["messages"], handle) for handle in sample["recalled"]} == sample["recalled"]
    shown_back = {recall(state["messages"], handle) for handle in HANDLE.findall(text)}
    assert shown_back == set(sample["recalled"].values())
    assert ContextTelemetry.from_state(state).requests == sample["requests"]


def test_state_from_a_later_release_is_refused_by_name():
    state = {"messages": history(1), "context_progress": {"PreModelHook": {"version": 99}}}
    with pytest.raises(ValueError, match=r"format 99.*Upgrade"):
        create_pre_model_hook(8_000)(state)


def test_a_result_comes_back_when_the_one_that_superseded_it_is_removed():
    def read(id, words):
        return [call("read_file", id, path=id), ToolMessage(prose(words), tool_call_id=id)]

    driver = Driver("middleware", model_limit=4_000)
    given = [HumanMessage(TASK), *read("a", 1_800), *read("b", 10), *read("c", 1_800)]
    assert "Superseded" in driver.send(given).request[2].text
    assert wire(driver.send(given[:-2]).request) == wire(given[:-2])


def test_a_folded_reply_is_unfolded_when_a_removal_makes_it_the_latest():
    driver, given = Driver("middleware", model_limit=3_000), history(7)
    for length in range(1, len(given) + 1, 2):
        request = driver.send(given[:length]).request
        if "context_record" in shown(request):
            break
    first_shown = next(message for message in request if message.type == "ai" and message.text)
    place = [message.text for message in given].index(first_shown.text)
    assert given[place - 1].text in shown(driver.send([*given[:place], given[place + 1]]).request[-2:-1])


@pytest.mark.parametrize("entry", ["middleware", "hook"])
def test_a_compacted_thread_can_be_cleared_and_begun_again(entry):
    driver = Driver(entry, model_limit=3_000)
    assert driver.send(history(20)).events.compactions
    assert [message.text for message in driver.send([HumanMessage("Start over.")]).request] == ["Start over."]


@each_entry
def test_what_was_quoted_or_labelled_goes_when_its_message_is_edited(entry):
    driver = Driver(entry, model_limit=3_000, scanners=[SelectionScanner(), HandleScanner(300)])
    given = history(20)
    given[2] = ToolMessage(f"The gate code is 7391. {prose(400)}", tool_call_id="c0")
    driver.send(given)
    given += [AIMessage("Done."), HumanMessage("Which gate code was it?")]
    assert "code is 7391" in shown(driver.send(given).request)
    for place in (2, -5):
        given[place] = given[place].model_copy(update={"content": "Withdrawn."})
    sent = driver.send(given)
    assert "7391" not in shown(sent.request)
    assert_nothing_lost(sent)


def test_the_record_says_that_a_call_got_no_result():
    task, *steps = history(30)
    given = [task, call("deploy", "d", target="staging"), HumanMessage("Skip that."), *steps]
    sent = Driver("middleware", model_limit=3_000, scanners=[Shouting()]).send(given)
    assert "deploy target=staging -> no result was recorded" in shown(sent.request)
