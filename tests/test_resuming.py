"""A run that stops just before its model call, and goes on in another process."""

from itertools import permutations
from typing import Annotated, TypedDict, get_type_hints

import pytest
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph, add_messages
from langgraph.prebuilt import create_react_agent

from langchain_context_eng import ContextOutdated, ContextState, context_check, create_pre_model_hook

from .support import (
    TASK,
    Scripted,
    Shouting,
    ask,
    assert_valid,
    build_agent,
    each_entry,
    history,
    job,
    prose,
    rate_limited,
    read_file,
    shown,
    thread,
    tokens,
    wire,
)


class Redeclared(ContextState):
    messages: Annotated[list, add_messages]


class Mixed(MessagesState, ContextState):
    pass


def own_graph(schema, model, saver):
    def call_model(state):
        return {"messages": [model.invoke(state["llm_input_messages"])]}

    nodes = [("shout", Shouting().as_node()), ("fit", create_pre_model_hook(3_000)), ("model", call_model)]
    return StateGraph(schema).add_sequence(nodes).add_edge(START, "shout").compile(checkpointer=saver)


@each_entry
@pytest.mark.parametrize("failing", [1, 9, 25])
def test_a_failed_call_is_sent_again_as_it_was(entry, failing, saver):
    script = job(30)
    model = Scripted(script=lambda m: rate_limited(m) if len(model.requests) == failing else script(m))
    with pytest.raises(ConnectionError):
        ask(build_agent(entry, model, checkpointer=saver, model_limit=3_000)[0], TASK)
    other, _ = build_agent(entry, model, checkpointer=saver, model_limit=3_000)
    assert wire(other.invoke(None, thread())["messages"][:-1]) == wire(history(30))
    assert wire(model.requests[failing]) == wire(model.requests[failing - 1])
    assert max(map(tokens, model.requests)) < 3_000


@pytest.mark.parametrize("schema", [ContextState, Redeclared, Mixed])
@pytest.mark.parametrize("node", ["fit", "model"])
@pytest.mark.parametrize(
    "given",
    [history(1), [*history(1), ("system", "Be brief.")], history(30), [*history(30), ("ai", "A draft.")]],
    ids=len,
)
def test_a_pause_between_nodes_changes_nothing(schema, node, given, saver):
    calm, paused = Scripted(), Scripted()
    own_graph(schema, calm, None).invoke({"messages": given})
    own_graph(schema, paused, saver).invoke({"messages": given}, thread(), interrupt_before=[node])
    own_graph(schema, paused, saver).invoke(None, thread())
    assert wire(paused.requests[0]) == wire(calm.requests[0])
    assert paused.requests[0][0].text == f"{TASK.upper()}!"


async def test_what_is_edited_or_added_during_a_pause_reaches_the_model():
    agent, _ = build_agent("hook", model := Scripted(), model_limit=3_000)
    paused = await agent.ainvoke({"messages": history(30)}, thread(), interrupt_before=["agent"])
    edited = paused["messages"][-1].model_copy(update={"content": "Edited."})
    await agent.aupdate_state(thread(), {"messages": [edited, "Added."]})
    await agent.ainvoke(None, thread())
    (request,) = model.requests
    assert_valid(request)
    assert [message.text for message in request[-2:]] == ["Edited.", "Added."] and tokens(request) < 3_000


def test_paused_threads_each_resume_with_their_own_view():
    agent, _ = build_agent("hook", model := Scripted(), model_limit=3_000)
    for name in "ab":
        given = {"messages": [f"Task {name}.", *history(30)[1:]]}
        agent.invoke(given, thread(name), interrupt_before=["agent"])
    for name in "ab":
        agent.invoke(None, thread(name))
    assert [request[0].text for request in model.requests] == ["Task a.", "Task b."]


def test_a_finished_thread_holds_no_view():
    agent, _ = build_agent("hook", Scripted(), model_limit=3_000)
    ask(agent, history(30))
    assert not {"llm_input_messages", "context_layout"} & agent.get_state(thread()).values.keys()
    assert "llm_input_messages" not in agent.checkpointer.get(thread())["channel_values"]


def test_a_thread_paused_under_format_1_still_resumes():
    """Never change this sample. A new format gets one of its own."""
    stored = [HumanMessage(text, id=text) for text in ("task", "folded", "newest")]
    layout = {"version": 1, "head": ["task", HumanMessage("digest")], "after": "folded", "last_reply": None}
    agent, _ = build_agent("hook", model := Scripted(), model_limit=3_000)
    agent.update_state(thread(), {"messages": stored, "context_layout": layout}, as_node="pre_model_hook")
    agent.invoke(None, thread())
    assert [message.text for message in model.requests[0]] == ["task", "digest", "newest"]


def test_resuming_from_the_node_before_the_hook_fits_what_was_added():
    agent, _ = build_agent("hook", model := Scripted(), model_limit=3_000)
    agent.invoke({"messages": history(30)}, thread(), interrupt_before=["agent"])
    agent.update_state(thread(), {"messages": [prose(5_000)]}, as_node="tools")
    agent.invoke(None, thread())
    assert "Shortened" in model.requests[0][-1].text and tokens(model.requests[0]) < 3_000


SECRET = "sk_live_51Hq9"
EDITS = {
    "redacted": lambda stored: [stored[1].model_copy(update={"content": "Step 0."})],
    "redacted to the same length": lambda stored: [
        stored[1].model_copy(update={"content": stored[1].text.replace(SECRET, "x" * len(SECRET))})
    ],
    "large turn added": lambda stored: [HumanMessage(prose(9_000))],
    "reply added": lambda stored: [AIMessage("A draft.")],
    "all but the ends removed": lambda stored: [RemoveMessage(each.id) for each in stored[1:-20]],
    "last result removed": lambda stored: [RemoveMessage(stored[-1].id)],
}


def paused_and_edited(edit, **options):
    """Edited through one agent, and resumed by another."""
    given, model = history(30), Scripted()
    given[1].content = f"The key is {SECRET}."
    agent, _ = build_agent("hook", model, model_limit=3_000, **options)
    stored = agent.invoke({"messages": given}, thread(), interrupt_before=["agent"])["messages"]
    agent.update_state(thread(), {"messages": edit(stored)}, as_node="pre_model_hook")
    return build_agent("hook", model, checkpointer=agent.checkpointer, model_limit=3_000, **options)[0], model


@pytest.mark.parametrize("mode", ["sync", "async"])
@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
async def test_a_request_edited_in_a_pause_is_current_and_fits(edit, mode):
    agent, model = paused_and_edited(edit)
    now = agent.get_state(thread()).values["messages"]
    done = await agent.ainvoke(None, thread()) if mode == "async" else agent.invoke(None, thread())
    (request,) = model.requests
    assert_valid(request)
    assert tokens(request) < 3_000 and (SECRET in shown(now) or SECRET not in shown(request))
    assert now[-1].text[:30] in shown(request[-2:]) and "llm_input_messages" not in done


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_an_edit_that_the_users_checks_have_not_seen_stops_the_run_until_they_have(edit):
    seen = []
    agent, model = paused_and_edited(edit, scanners=[context_check(lambda m: bool(seen.append(m)))])
    assert list(agent.get_state(thread()).values["llm_input_messages"]) == []
    with pytest.raises(ContextOutdated, match="__start__"):
        agent.invoke(None, thread())
    assert not model.requests and len(seen) == 1
    agent.update_state(thread(), {"messages": []}, as_node="__start__")
    assert agent.invoke(None, thread())["messages"][-1].text == "Done." and len(seen) == 2


def test_an_edit_between_two_nodes_is_not_hidden_from_the_first(saver):
    graph = own_graph(ContextState, Scripted(), saver)
    (task,) = graph.invoke({"messages": "one"}, thread(), interrupt_before=["fit"])["messages"]
    graph.update_state(thread(), {"messages": HumanMessage("two", id=task.id)})
    with pytest.raises(ContextOutdated):
        graph.invoke(None, thread())


@pytest.mark.parametrize("keys", [*permutations(["messages", "llm_input_messages", "context_layout"])])
def test_the_order_of_the_schema_does_not_matter(keys):
    hints = get_type_hints(ContextState, include_extras=True)
    schema = TypedDict("Shuffled", {key: hints[key] for key in ("context_receipt", *keys)})
    calm, paused, saver = Scripted(), Scripted(), InMemorySaver()
    own_graph(schema, calm, None).invoke({"messages": history(30)})
    own_graph(schema, paused, saver).invoke({"messages": history(30)}, thread(), interrupt_before=["model"])
    other = own_graph(Redeclared, Scripted(), saver)
    other.invoke({"messages": "Another graph, with only some of the channels."}, thread("other"))
    own_graph(schema, paused, saver).invoke(None, thread())
    assert wire(paused.requests[0]) == wire(calm.requests[0])


@pytest.mark.parametrize("nested", [False, True])
def test_a_pause_before_tools_is_no_edit(nested, caplog):
    check = context_check(lambda messages: False)
    hook = create_pre_model_hook(3_000, scanners=[check])
    options = {"pre_model_hook": hook, "state_schema": ContextState, "interrupt_before": ["tools"]}
    graph = create_react_agent(model := Scripted(script=job(2)), [read_file], **options)
    builder = StateGraph(MessagesState).add_node("inner", graph).add_edge(START, "inner")
    graph = builder.compile(InMemorySaver()) if nested else graph.copy({"checkpointer": InMemorySaver()})
    for given in ({"messages": TASK}, None, None):
        list(graph.stream(given, thread(), stream_mode=["messages", "values"], subgraphs=True))
        assert "llm_input_messages" not in graph.get_state(thread()).values
    assert len(model.requests) == 3 and not caplog.text
