"""Explanations, checked against what real agents sent their models."""

import json

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ContextEditingMiddleware, PIIMiddleware, SummarizationMiddleware
from langchain.agents.middleware.context_editing import ClearToolUsesEdit
from langchain_core.load import dumps
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, trim_messages
from langgraph.checkpoint.memory import InMemorySaver

from langchain_context_eng import (
    ContextEventCollector,
    ContextMiddleware,
    Conversation,
    explain_context,
    load_conversation,
)

from .command import ESCAPES, context_eng, saved
from .providers import LangSmith
from .saved_files import stream
from .support import (
    Scripted,
    Shouting,
    ask,
    build_agent,
    call,
    contents_of,
    each_entry,
    history,
    job,
    prose,
    read_file,
    shown,
    thread,
    write_file,
)

MIDDLE = " ".join(contents_of("src/module_1.py").split()[200:215])
"""Of the second result, and so in no marker or record."""
PROBES = [MIDDLE, "src/module_0.py", "Step 2.", prose(150, 3)[-60:], contents_of("src/module_9.py")[-13:]]


def showing(text, model):
    return [number for number, request in enumerate(model.requests, 1) if text in shown(request)]


def traced(agent, *turns):
    with LangSmith() as server:
        for turn in turns:
            ask(agent, turn, thread(callbacks=[server.tracer()]))
        return load_conversation(stream(*(run.raw for run in server.runs())))


@pytest.mark.parametrize("entry", ["middleware", "hook"])
def test_a_live_thread_is_explained_as_it_was_sent(entry):
    model, events = Scripted(script=job(24)), ContextEventCollector()
    agent, _ = build_agent(entry, model, model_limit=5_000)
    ask(agent, "Go.", thread(callbacks=[events]))
    states = list(agent.get_state_history(thread()))
    for text in PROBES:
        assert explain_context(states, text).shown_in == showing(text, model)

    explained = explain_context(agent.get_state_history(thread()), MIDDLE.upper().replace(" ", "\n "))
    (holder,) = explained.holders
    whole, gone, *_ = holder.stages
    assert (explained.requests, explained.simulated_window, explained.notes) == (25, None, [])
    assert (holder.index, holder.source) == (4, "read_file src/module_1.py")
    assert (whole.state, whole.first, whole.last + 1) == ("whole", 3, gone.first)
    assert holder.handle in gone.stand_in and not gone.shows_text
    why = next(e.metadata["reason"] for e in events.compactions if holder.handle in e.metadata["hidden"])
    assert gone.reason == {"window": "to fit the window", "cost": "to lower the bill"}[why]
    assert f"It was gone from request {gone.first} on." in str(explained)


@each_entry
def test_a_trace_and_a_simulation_agree_with_the_agent(entry):
    model = Scripted(script=job(16))
    agent, _ = build_agent(entry, model, model_limit=4_000)
    conversation = traced(agent, "Go.")
    for text in PROBES:
        assert explain_context(conversation, text).shown_in == showing(text, model)
        assert explain_context(conversation, text, model_limit=4_000).shown_in == showing(text, model)
    recorded, simulated = (explain_context(conversation, MIDDLE, model_limit=n) for n in (None, 4_000))
    assert recorded.holders == simulated.holders and recorded.holders[0].stages[1].reason


def test_saved_states_say_what_the_live_thread_says(tmp_path):
    agent, _ = build_agent("middleware", Scripted(script=job(12)), model_limit=3_000)
    ask(agent, "Go.")
    states, path = list(agent.get_state_history(thread())), tmp_path / "states.json"
    path.write_text(dumps(states))
    status, out, err = context_eng("explain", path, MIDDLE)
    assert (status, out) == (0, f"{explain_context(states, MIDDLE)}\n") and "as a LangGraph thread" in err
    latest = explain_context(agent.get_state(thread()), MIDDLE)
    assert latest.shown_in == [] and latest.notes == ["only 1 of the 13 requests were recorded"]


@pytest.mark.parametrize("entry", ["middleware", "hook"])
def test_text_that_comes_back_counts_as_shown(entry):
    fact = "The replica listens on the usual port since the move."

    def script(messages):
        if messages[-1].text.startswith("Look"):
            return call("recall_context", "r", query="replica port")
        number = len(model.requests)
        return f"{prose(45, number)}. {fact * (number == 2)} {prose(45, -number)}."

    model = Scripted(script=script)
    agent, _ = build_agent(entry, model, model_limit=3_000)
    for turn in [*["Go on."] * 60, "Which port does the replica use?", "Go on.", "Look it up."]:
        messages = ask(agent, turn)
    explained = explain_context(agent.get_state_history(thread()), fact)
    assert explained.shown_in == showing(fact, model) and not explained.notes
    assert 60 not in explained.shown_in and {61, 64} <= set(explained.shown_in)
    assert [holder.index for holder in explained.holders if holder.index] == [3, len(messages) - 2]
    assert any(each.index is None and each.stages[0].first == 61 for each in explained.holders)


def test_a_compaction_on_demand_is_named():
    agent, ours = build_agent("middleware", Scripted(script=job(4)), model_limit=100_000)
    ask(agent, "Go.")
    ours.compact(agent, thread())
    ask(agent, "And now?")
    *_, last = explain_context(agent.get_state_history(thread()), MIDDLE).holders[0].stages
    assert (last.first, last.reason) == (6, "because compaction was asked for")


def test_other_peoples_middleware_is_explained_too():
    def run(middleware):
        model = Scripted(script=job(12))
        return model, create_agent(
            model, [read_file, write_file], middleware=[middleware], checkpointer=InMemorySaver()
        )

    model, agent = run(ContextEditingMiddleware(edits=[ClearToolUsesEdit(trigger=2_000, keep=1)]))
    explained = explain_context(traced(agent, "Go."), MIDDLE)
    assert explained.shown_in == showing(MIDDLE, model)
    assert explained.holders[0].stages[-1].stand_in == "[cleared]"

    model, agent = run(SummarizationMiddleware(Scripted(), trigger=("messages", 10), keep=("messages", 2)))
    ask(agent, "Go.")
    explained = explain_context(agent.get_state_history(thread()), MIDDLE)
    assert explained.shown_in == showing(MIDDLE, model) != []
    assert explained.holders[0].stages[-1].state == "left out"


def test_equal_turns_have_lives_of_their_own():
    messages = [m for n in range(5) for m in (HumanMessage("Yes."), AIMessage(f"Reply {n}."))]
    runs = [
        {
            "run_type": "llm",
            "trace_id": "t",
            "inputs": {
                "messages": [
                    [m.type, m.text] for m in trim_messages(messages[:n], max_tokens=3, token_counter=len)
                ]
            },
            "outputs": {"output": messages[n].text},
        }
        for n in range(1, 10, 2)
    ]
    holders = explain_context(load_conversation(stream(*runs)), "yes").holders
    assert [(h.stages[0].first, h.stages[0].last) for h in holders] == [
        (1, 2),
        (2, 3),
        (3, 4),
        (4, 5),
        (5, 5),
    ]


def test_a_rewritten_history_is_not_passed_off_as_exact():
    agent, _ = build_agent("middleware", Scripted(script=job(12)), model_limit=3_000, scanners=[Shouting()])
    ask(agent, "Go.")
    assert "could not be rebuilt exactly" in explain_context(agent.get_state_history(thread()), "go").notes[0]


def test_text_that_was_redacted_from_the_state_is_not_reported_as_shown():
    middleware = [PIIMiddleware("email"), ContextMiddleware(model_limit=9_000)]
    agent = create_agent(Scripted(), middleware=middleware, checkpointer=InMemorySaver())
    ask(agent, "Write to ops@example.com.")
    assert explain_context(agent.get_state_history(thread()), "ops@example.com").shown_in == []


def test_a_request_that_cannot_fit_shows_nothing():
    explained = explain_context([SystemMessage(prose(2_000)), *history(2)], "billing", model_limit=1_000)
    assert explained.shown_in == [] and "could not be sent" in explained.notes[0]


def test_bad_arguments_are_named():
    agent, _ = build_agent("middleware", Scripted(), model_limit=9_000)
    for arguments, named in [
        ((history(1), " "), "text must be"),
        ((Conversation([]), "a"), "no messages"),
        ((agent.get_state_history(thread("unknown")), "a"), "thread_id"),
    ]:
        with pytest.raises(ValueError, match=named):
            explain_context(*arguments)


def test_the_command(tmp_path):
    path = saved(tmp_path / "run.json", [HumanMessage(f"Use port 5433 {ESCAPES} (a+b)."), *history(20)[1:]])
    status, out, _ = context_eng("explain", path, "PORT 5433", "--model-limit", "4k")
    assert status == 0 and "simulated" in out and "The last request showed it." in out and "\x1b" not in out
    (found,) = json.loads(context_eng("explain", path, "(a+b)", "--format", "json").out)
    assert found["shown_in"] == list(range(1, 22)) and found["holders"][0]["index"] == 0
    status, out, _ = context_eng("explain", path, "port 9")
    assert status == 1 and out.startswith("No message and no request holds")
    assert "more messages between these" in context_eng("explain", path, "Step").out
