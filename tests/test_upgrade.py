"""Threads that any release stored go on. Never change a sample: a new format gets its own."""

import json

import pytest
from langchain_core.messages import HumanMessage, messages_from_dict

from langchain_context_eng import ContextTelemetry, HandleScanner, SearchScanner, SelectionScanner, recall
from langchain_context_eng.history.decisions import FORMAT

from .memory_support import calling, in_turn
from .stored_threads import FOLDER, SECRET, SETUPS, SUMMARISED, WINDOW, Scrubbing, agent_for, summarizer
from .support import HANDLE, Scripted, ask, assert_valid, job_step, shown, thread, tokens

each_format = pytest.mark.parametrize("version", range(1, FORMAT + 1))


def restored(kind, version, model, **changes):
    sample = json.loads((FOLDER / f"{kind}.{version}.json").read_text())
    state = {**sample["state"], "messages": messages_from_dict(sample["state"]["messages"])}
    agent = agent_for(kind, model, **changes)
    model_node = "agent" if SETUPS[kind].entry == "hook" else "model"
    agent.update_state(thread(), state, as_node="tools" if kind == "thinking" else model_node)
    return agent, sample


@each_format
@pytest.mark.parametrize("kind", SETUPS)
def test_a_stored_thread_goes_on_and_its_handles_read_back(kind, version):
    work = [job_step(number) for number in range(100, 104)] if SETUPS[kind].steps else []
    model = Scripted(script=in_turn(*work, "Done."))
    agent, sample = restored(kind, version, model)
    ask(agent, "Carry on with the deploy key.")
    stored = ask(agent, "Thanks.")
    for request, tools in zip(model.requests, model.bound, strict=True):
        assert_valid(request)
        assert tokens(request, tools) <= WINDOW - WINDOW // 8
        assert all(recall(stored, handle) for handle in HANDLE.findall(shown(request)))
        assert kind not in ("rewriter", "outer-redactor") or SECRET not in shown(request)
    assert {handle: recall(stored, handle)[:60] for handle in sample["openings"]} == sample["openings"]
    telemetry = ContextTelemetry.from_state(agent.get_state(thread()))
    assert telemetry.requests == sample["requests"] + len(model.requests)


@each_format
@pytest.mark.parametrize("kind", ["passages", "rewriter", "outer-redactor"])
def test_the_model_reads_back_a_stored_handle_as_it_may_be_shown(kind, version):
    model = Scripted(
        script=lambda m: "Done." if m[-1].type == "tool" else calling("recall_context", handle=handle)
    )
    agent, sample = restored(kind, version, model)
    original = sample["state"]["messages"][2]["data"]["content"]
    (handle,) = (handle for handle, opening in sample["openings"].items() if original.startswith(opening))
    ask(agent, "Read it again.")
    assert f"key is {SECRET if kind == 'passages' else '[redacted]'}" in model.requests[-1][-1].text


@each_format
def test_a_stored_summary_is_not_paid_for_again(version):
    agent, _ = restored("chat", version, model := Scripted(), summarizer=(writer := summarizer()))
    ask(agent, "Go on.")
    assert SUMMARISED in shown(model.requests[0])
    assert not any("Answer 3." in shown(request) for request in writer.requests)


@each_format
def test_a_new_redactor_reaches_what_was_quoted_before_the_upgrade(version):
    scanners = [Scrubbing(), SelectionScanner(), HandleScanner(300)]
    agent, _ = restored("passages", version, model := Scripted(), scanners=scanners, model_limit=2_800)
    ask(agent, "Go on.")
    assert SECRET not in shown(model.requests[0])


def test_thinking_that_was_signed_under_the_old_view_is_not_sent():
    agent, _ = restored("thinking", 1, model := Scripted())
    agent.invoke(None, thread())
    assert_valid(model.requests[0])
    assert "Step 8." in shown(model.requests[0]) and "stored_" not in repr(model.requests[0])


@each_format
def test_a_search_that_was_waiting_at_the_upgrade_is_answered(version):
    agent, _ = restored("chat", version, model := Scripted(), scanners=[SearchScanner()])
    waiting = [HumanMessage("Find it."), calling("search_context", query="Answer 3.")]
    agent.update_state(thread(), {"messages": waiting}, as_node="model")
    agent.invoke(None, thread())
    result = model.requests[0][-1]
    assert (result.type, result.status) == ("tool", "success") and "Answer 3." in result.text
