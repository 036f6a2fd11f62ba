"""What was redacted, removed or edited never reaches a model again, in any form."""

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_model_call
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, ToolMessage
from langchain_core.tools import ToolException, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph

from langchain_context_eng import (
    AnchoredSummaryScanner,
    CompactionScanner,
    ContextMiddleware,
    ContextState,
    ContextTelemetry,
    HandleScanner,
    ObservationMaskingScanner,
    Scanner,
    SummaryInjectionScanner,
    ToolOutputOffloadScanner,
    context_check,
    create_pre_model_hook,
    recall,
)

from .memory_support import calling, exchange, in_turn
from .support import (
    ENTRY_POINTS,
    HANDLE,
    TASK,
    Scripted,
    ask,
    assert_valid,
    build_agent,
    each_entry,
    history,
    prose,
    read_file,
    shown,
    summary,
    talk,
    thread,
    wire,
    without_passages,
    write_file,
)

SECRET = "key_7f3a91"
QUESTION = "Earlier you read the vault. Which deploy key did it hold?"
each_redactor = pytest.mark.parametrize("where", [*ENTRY_POINTS, "outer middleware"])


def by_pattern(message):
    if SECRET not in shown([message]):
        return message
    update = {"content": message.text.replace(SECRET, "[redacted]")}
    if calls := getattr(message, "tool_calls", None):
        update["tool_calls"] = [
            {**c, "args": {k: v.replace(SECRET, "[redacted]") for k, v in c["args"].items()}} for c in calls
        ]
    return message.model_copy(update=update)


def by_tool_name(message):
    return message.model_copy(update={"content": "[withheld]"}) if message.name == "vault" else message


class Redactor(Scanner):
    """It rewrites only when its rule matches, and the rule can be set later."""

    def __init__(self, rule=None):
        super().__init__()
        self.rule = rule

    def redacted(self, messages):
        return list(map(self.rule, messages)) if self.rule else messages

    def scan_messages(self, messages, tools=None):
        clean = self.redacted(messages)
        return {"passed": True, "rewritten_messages": None if clean == messages else clean}


def guarded(where, model, redactor, before=(), after=(), checkpointer=None, **options):
    if where != "outer middleware":
        scanners = [*before, redactor, *after]
        return build_agent(where, model, checkpointer=checkpointer, scanners=scanners, **options)

    @wrap_model_call
    def outer(request, handler):
        return handler(request.override(messages=redactor.redacted(request.messages)))

    ours = ContextMiddleware(scanners=[*before, *after], **options)
    saver = checkpointer or InMemorySaver()
    return create_agent(model, [read_file, write_file], middleware=[outer, ours], checkpointer=saver), ours


def vault(at="start"):
    line = f"The deploy key is {SECRET}."
    text = f"{line} {prose(400)}" if at == "start" else f"{prose(200)}. {line} {prose(200, 1)}"
    return exchange("vault", text, entry="deploy")


def holding(place, steps):
    """A job of that many steps, which begins with the secret."""
    task, *work = history(steps)
    held = {
        "result": vault(),
        "inside a result": vault("middle"),
        "arguments": exchange("write_file", "OK", path=f"keys/{SECRET}.pem", text=prose(150)),
        "reply": [
            AIMessage(f"The deploy key in the vault is {SECRET}. {prose(200)}"),
            HumanMessage("Go on."),
        ],
    }[place]
    return [task, *held, *work]


def echoing():
    """A summariser that repeats any secret that it is shown."""
    return Scripted(
        script=lambda m: summary(f"The key is {SECRET}." if SECRET in shown(m) else "All is well.")
    )


def pry(agent, model, config=None):
    """Asks after the secret and has the model look it up in every way. Returns all that the model is sent."""

    def read_first_listed(messages):
        return calling("recall_context", handle=HANDLE.findall(messages[-1].text)[2])

    model.script = in_turn(
        calling("recall_context", handle="index"),
        read_first_listed,
        calling("recall_context", query="deploy key vault pem"),
        "Done.",
    )
    model.requests.clear()
    ask(agent, QUESTION, config)
    for request in model.requests:
        assert_valid(request)
    return "\n".join(map(shown, model.requests))


class Prying(Scripted):
    """Its script can be changed after an agent has bound its tools."""

    def bind_tools(self, tools, **kwargs):
        return self


RULES = [
    (by_pattern, "result"),
    (by_pattern, "inside a result"),
    (by_pattern, "arguments"),
    (by_pattern, "reply"),
    (by_tool_name, "result"),
]


@each_redactor
@pytest.mark.parametrize("steps", [6, 24], ids=["masked", "folded"])
@pytest.mark.parametrize(("rule", "place"), RULES)
def test_a_rule_that_is_added_later_reaches_what_is_already_hidden(where, steps, rule, place):
    model, redactor, summarizer = Prying(), Redactor(), echoing()
    agent, _ = guarded(where, model, redactor, model_limit=3_500, summarizer=summarizer)
    ask(agent, holding(place, steps))
    assert SECRET in pry(agent, model)
    redactor.rule = rule
    summarizer.requests.clear()
    assert SECRET not in pry(agent, model)
    assert not any(SECRET in shown(request) for request in summarizer.requests)


@each_redactor
@pytest.mark.parametrize("rule", [by_pattern, by_tool_name])
@pytest.mark.parametrize("steps", [6, 24], ids=["masked", "folded"])
def test_a_new_rule_holds_from_the_first_request_of_a_new_worker(where, rule, steps):
    saver, model = InMemorySaver(), Prying()
    agent, _ = guarded(where, model, Redactor(), checkpointer=saver, model_limit=3_500)
    ask(agent, holding("inside a result", steps))
    assert SECRET in shown(model.requests[-1]) or steps > 6
    agent, _ = guarded(where, model, Redactor(rule), checkpointer=saver, model_limit=3_500)
    assert SECRET not in pry(agent, model)


def test_a_decorated_check_is_tried_on_hidden_text_only_if_it_can_rewrite():
    redactor, lengths = Redactor(), []

    @context_check
    def redacting(messages):
        return redactor.scan_messages(messages)

    @context_check
    def blocking(messages):
        lengths.append(len(messages))
        return False

    agent, _ = build_agent("middleware", model := Prying(), scanners=[redacting, blocking], model_limit=3_500)
    ask(agent, holding("result", 24))
    redactor.rule = by_tool_name
    assert SECRET not in pry(agent, model)
    assert len(lengths) == 1 + len(model.requests)


COMPACTORS = {
    "masking": lambda folder: ObservationMaskingScanner(keep_last_n=2),
    "folding": lambda folder: CompactionScanner(0.5, 0.3),
    "summary": lambda folder: AnchoredSummaryScanner(echoing(), trigger_utilization=0.5),
    "offload": lambda folder: ToolOutputOffloadScanner(300, folder),
    "preface": lambda folder: SummaryInjectionScanner(4),
    "labels": lambda folder: HandleScanner(300),
}


@each_entry
@pytest.mark.parametrize("order", ["before", "after"])
@pytest.mark.parametrize("kind", COMPACTORS)
def test_a_redactor_holds_on_either_side_of_a_compactor(entry, order, kind, tmp_path):
    model, compactors = Prying(), {order: [COMPACTORS[kind](tmp_path)]}
    agent, _ = guarded(entry, model, Redactor(by_tool_name), **compactors, model_limit=6_000)
    ask(agent, holding("inside a result", 12))
    assert SECRET not in shown(model.requests[0]) + pry(agent, model)


@each_redactor
def test_a_marker_does_not_point_to_a_file_that_holds_redacted_text(where, tmp_path):
    model, redactor = Prying(), Redactor()
    agent, _ = guarded(
        where, model, redactor, after=[ToolOutputOffloadScanner(300, tmp_path)], model_limit=9_000
    )
    ask(agent, holding("inside a result", 2))
    redactor.rule = by_pattern
    text = pry(agent, model)
    named = [path.read_text() for path in tmp_path.rglob("*") if path.is_file() and str(path) in text]
    assert "[redacted]" in "".join(named) and SECRET not in "".join(named) + text


@pytest.mark.parametrize("order", ["redactor first", "hook first"])
@pytest.mark.parametrize("later", [False, True])
def test_chained_nodes(order, later):
    redactor, requests = Redactor(None if later else by_pattern), []
    nodes = [("redact", redactor.as_node()), ("fit", create_pre_model_hook(3_500, summarizer=echoing()))]

    def answer(state):
        requests.append(state["llm_input_messages"])
        return {"messages": [AIMessage("Done.")]}

    nodes = [*(nodes if order == "redactor first" else reversed(nodes)), ("answer", answer)]
    graph = StateGraph(ContextState).add_sequence(nodes).add_edge(START, nodes[0][0])
    agent = graph.compile(checkpointer=InMemorySaver())
    ask(agent, holding("result", 24))
    redactor.rule = by_pattern
    ask(agent, QUESTION)
    assert not any(SECRET in shown(request) for request in requests[later:])


@each_entry
@pytest.mark.parametrize("change", ["removed", "replaced"])
@pytest.mark.parametrize("place", ["result", "arguments", "reply"])
def test_what_is_taken_out_of_the_state_is_gone(entry, change, place):
    agent, _ = build_agent(entry, model := Prying(), model_limit=3_500, summarizer=echoing())
    stored = ask(agent, holding(place, 24))
    assert SECRET in pry(agent, model)
    (source,) = (message for message in stored if SECRET in shown([message]))
    agent.update_state(
        thread(), {"messages": [RemoveMessage(source.id) if change == "removed" else by_pattern(source)]}
    )
    assert SECRET not in pry(agent, model)


def edit_text(given):
    given[2].content = "Nothing."


def edit_block(given):
    given[2].content[0]["text"] = "Nothing."


def edit_arguments(given):
    given[1].tool_calls[0]["args"]["path"] = "keys/none.pem"


@each_entry
@pytest.mark.parametrize("steps", [1, 6, 40])
@pytest.mark.parametrize("edit", [edit_text, edit_block, edit_arguments])
def test_an_edit_in_place_is_seen_at_any_depth(entry, steps, edit):
    agent, _ = build_agent(entry, model := Prying(), checkpointer=False, model_limit=3_500)
    given = holding("arguments" if edit is edit_arguments else "result", steps)
    if edit is edit_block:
        given[2].content = [{"type": "text", "text": given[2].content}]
    given += [
        AIMessage("Done."),
        HumanMessage(QUESTION),
        *exchange("recall_context", "", query="deploy key pem")[:1],
    ]
    given.append(
        ToolMessage(recall(given, query="deploy key pem"), tool_call_id=given[-1].tool_calls[0]["id"])
    )
    ask(agent, given)
    edit(given)
    ask(agent, given)
    assert [SECRET in shown(request) for request in model.requests] == [True, False]


@each_redactor
def test_no_thread_gets_what_was_made_from_another_threads_text(where):
    model, redactor, summarizer = Prying(), Redactor(), echoing()
    agent, _ = guarded(where, model, redactor, model_limit=2_500, summarizer=summarizer)
    given = [HumanMessage(TASK), AIMessage(f"The deploy key is {SECRET}. {prose(300)}"), *talk(60)]
    ask(agent, given, thread("admin"))
    assert f"The key is {SECRET}" in shown(model.requests[-1])
    redactor.rule = by_pattern
    ask(agent, given, thread("guest"))
    assert "All is well." in shown(model.requests[-1])
    assert SECRET not in shown(model.requests[-1]) + pry(agent, model, thread("guest"))


@pytest.mark.parametrize("where", ["middleware", "hook", "outer middleware"])
def test_after_a_rewrite_another_worker_pays_nothing_more_and_sends_the_same(where):
    def run(workers):
        saver, model, summarizer = InMemorySaver(), Prying(), echoing()
        options = {"checkpointer": saver, "model_limit": 4_000, "summarizer": summarizer}
        agents = [guarded(where, model, Redactor(by_pattern), **options)[0] for _ in range(workers)]
        opening = [HumanMessage(TASK), AIMessage(f"The deploy key is {SECRET}. {prose(300)}"), *talk(60)]
        for number, turn in enumerate([opening, "Thanks.", "Thanks again."]):
            ask(agents[number % workers], turn)
        return [wire(without_passages(request)) for request in model.requests], len(summarizer.requests)

    requests, paid = run(3)
    assert (requests, paid) == run(1) and paid > 0
    assert requests[2][: len(requests[1])] == requests[1]


@pytest.mark.parametrize("where", ["middleware", "hook", "outer middleware"])
def test_compacting_on_demand_shows_the_summariser_no_redacted_text(where):
    model, summarizer = Prying(), echoing()
    agent, ours = guarded(where, model, Redactor(by_pattern), model_limit=200_000, summarizer=summarizer)
    ask(agent, holding("reply", 8))
    ours.compact(agent, thread())
    ask(agent, "Next task.")
    ask(agent, "And the next.")
    before, after, last = model.requests
    assert 2 * len(shown(after)) < len(shown(before)) and wire(last[:-3]) == wire(after[:-1])
    assert summarizer.requests and SECRET not in "".join(map(shown, [*summarizer.requests, after]))


@each_entry
def test_a_stored_rewriter_is_not_mistaken_for_the_scanner_now_in_its_place(entry):
    saver, model = InMemorySaver(), Prying()
    ask(
        guarded(entry, model, Redactor(by_pattern), checkpointer=saver, model_limit=99_000)[0],
        holding("result", 6),
    )
    masking = [ObservationMaskingScanner(keep_last_n=2)]
    ask(
        guarded(entry, model, Redactor(by_pattern), masking, checkpointer=saver, model_limit=99_000)[0],
        "More.",
    )
    assert "masked" in shown(model.requests[-1]) and SECRET not in shown(model.requests[-1])


@each_redactor
def test_a_handle_never_comes_to_mean_another_message(where):
    model, redactor = Prying(), Redactor()
    agent, _ = guarded(where, model, redactor, model_limit=3_500)
    twins = [AIMessage("Noted."), HumanMessage("Go on.")] * 3
    stored = ask(agent, [*holding("result", 12), *(twin.model_copy(update={"id": None}) for twin in twins)])
    meant = {handle: recall(stored, handle) for handle in HANDLE.findall(recall(stored, "index"))}
    redactor.rule = by_pattern
    gone = [stored[3], stored[4], stored[-6], stored[-5]]
    stored = ask(agent, [*(RemoveMessage(message.id) for message in gone), HumanMessage("More.")])
    unknown = []
    for handle in {*meant, *HANDLE.findall(shown(model.requests[-1]))}:
        try:
            assert recall(stored, handle) == meant.get(handle, recall(stored, handle))
        except ToolException:
            unknown.append(meant[handle])
    assert len(unknown) == 2 and stored[2].text in meant.values() and gone[1].text in unknown


@each_entry
def test_a_sub_agent_that_shares_the_thread_keeps_its_own_history_and_adds_up_its_telemetry(entry):
    inner_model = Prying()
    inner, ours = build_agent(entry, inner_model, checkpointer=False, model_limit=3_500)

    @tool
    def delegate(secret: bool) -> str:
        """Has another agent do a job."""
        return inner.invoke({"messages": holding("result", 24) if secret else history(24)})["messages"][
            -1
        ].text

    script = in_turn(calling("delegate", secret=True), calling("delegate", secret=False), "Done.")
    outer, theirs = build_agent(entry, Scripted(script=script), [delegate], model_limit=3_500)
    ask(outer, TASK)
    assert [SECRET in shown(request) for request in inner_model.requests] == [True, False]
    assert (ours.telemetry("t").requests, theirs.telemetry("t").requests) == (2, 3)


@pytest.mark.parametrize("entry", ["middleware", "hook"])
def test_telemetry_is_not_read_as_zero_from_an_agents_output(entry):
    agent, _ = build_agent(entry, Scripted(), model_limit=3_500)
    with pytest.raises(ValueError, match="get_state"):
        ContextTelemetry.from_state(agent.invoke({"messages": [TASK]}, thread()))
    assert ContextTelemetry.from_state(agent.get_state(thread())).requests == 1
