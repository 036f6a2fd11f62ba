"""Notes, evidence and the gate, and a research agent that uses every memory feature."""

import re

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, MessagesState, StateGraph
from pydantic import BaseModel

from langchain_context_eng import (
    ContextEventCollector,
    ContextMiddleware,
    EvidenceMiddleware,
    HandleScanner,
    LifetimeScanner,
    ReferenceMiddleware,
    Scanner,
    SearchScanner,
    SelectionScanner,
    SynthesisMiddleware,
    edit_text,
    recall,
    write_note,
)

from .memory_support import Bench, calling, exchange, in_turn, text_in
from .providers import Provider, Reply
from .support import (
    HANDLE,
    Scripted,
    ask,
    build_agent,
    each_entry,
    history,
    job_step,
    prose,
    read_file,
    thread,
    tokens,
    write_file,
)

FOUND = [HumanMessage("Go."), *exchange("web", "Revenue rose\n  12% in 2024.", query="revenue")]


@each_entry
def test_the_newest_notes_survive_compaction(entry):
    notes = [
        ("plan", "first plan"),
        ("key", "port is 8431"),
        ("plan", "second plan"),
        ("old", "x9"),
        ("old", ""),
    ]
    writes = [calling("write_note", title=title, text=text) for title, text in notes]
    model = Scripted(script=in_turn(*writes, *map(job_step, range(30)), "Done."))
    agent, _ = build_agent(entry, model, [read_file, write_file, write_note], model_limit=3_000)
    messages = ask(agent, "Go.")
    kept = [m.text for m in model.requests[-1] if m.name == "write_note"]
    assert kept == ["Note 'key': port is 8431", "Note 'plan': second plan", "Note 'old' is deleted."]
    assert EvidenceMiddleware().report(messages).notes == {"plan": "second plan", "key": "port is 8431"}


def test_notes_are_bounded_even_when_written_together():
    tools = Bench([write_note], FOUND)
    tools.use("write_note", title="gone", text="x")
    tools.use("write_note", title="gone", text="")
    results = tools.together(*(("write_note", {"title": title, "text": prose(1500)}) for title in "abc"))
    assert [result.status for result in results] == ["success", "success", "error"]
    assert list(EvidenceMiddleware().report(tools.messages).notes) == ["a", "b"]


def test_a_quotation_must_occur_in_a_source_that_is_not_the_agent():
    evidence = EvidenceMiddleware()
    tools = Bench([*evidence.tools, write_note], [*FOUND, AIMessage("Profit doubled."), HumanMessage("On.")])
    user, _, source, reply, _ = HANDLE.findall(recall(tools.messages, "index"))
    tools.use("write_note", title="n", text="Profit doubled.")

    def record(quote, **more):
        return tools.use("record_evidence", claim="Growth", tags=["Money"], quote=quote, **more).status

    assert record("") == "success" and len(evidence.report(tools.messages).gaps) == 1
    assert record("rose 21%") == record("Profit doubled") == record("rose 12%", source=user) == "error"
    assert record("Profit doubled", source=reply) == record("rose", source="h1") == "error"
    assert record("rose 12%") == record("rose 12%", source=source) == "success"
    report = evidence.report(tools.messages)
    assert report.evidence == [("Growth", source, "rose\n  12%", ("money",), False)] and not report.gaps
    assert tools.use("read_evidence").text == f'- [money] Growth ({source}: "rose 12%")'


def test_chosen_tools_are_promoted_and_a_long_dossier_comes_in_pages():
    evidence = EvidenceMiddleware(promote={"web": ["news"]})
    failed = exchange("web", "Timed out.", query="x")
    failed[1].status = "error"
    found = [m for n in range(90) for m in exchange("web", prose(60, n), query=f"q{n}")]
    tools = Bench(evidence.tools, [*history(2), *failed, *found])
    first = tools.use("read_evidence").text
    rest = tools.use("read_evidence", skip=int(re.search(r"skip=(\d+)", first)[1])).text
    assert re.findall(r"\[news] web (\w+)", first + rest) == [f"q{n}" for n in range(90)]


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_the_gate_sends_the_agent_back_until_it_has_evidence(mode):
    evidence, events = EvidenceMiddleware(evidence_gate_required_tags=["money"]), ContextEventCollector()
    cite = calling("record_evidence", claim="Growth", tags=["money"], quote="12% in 2024")
    model = Scripted(script=in_turn("Too soon.", cite, "Answer."))
    agent = create_agent(model, middleware=[evidence], checkpointer=InMemorySaver())
    assert ask(agent, FOUND, thread(callbacks=[events]), mode)[-1].text == "Answer."
    assert "missing for: money" in model.requests[1][-1].text
    report = evidence.report(agent.get_state(thread()))
    assert (report.gate, report.send_backs, report.phase) == ("passed", 1, "done")
    assert report.model_calls == {"research": 2, "revision": 2}
    assert [event.metadata["gate"] for event in events.events] == ["open", "passed"]


def test_the_gate_gives_up_loudly_and_starts_afresh_on_each_user_turn(caplog):
    evidence, model = EvidenceMiddleware(evidence_gate_required_tags=["money"]), Scripted()
    agent = create_agent(model, middleware=[evidence], checkpointer=InMemorySaver())
    report = evidence.report(ask(agent, "Go."))
    assert (len(model.requests), report.gate, report.missing_tags) == (3, "exhausted", ["money"])
    assert "without evidence for: money" in caplog.text
    ask(agent, "Again.")
    assert len(model.requests) == 6


def test_the_gate_holds_a_structured_answer_and_works_in_any_graph():
    class Answer(BaseModel):
        text: str

    evidence = EvidenceMiddleware(evidence_gate_required_tags=["money"], max_send_backs=1)
    model = Scripted(script=in_turn(calling("Answer", text="one"), calling("Answer", text="two")))
    agent = create_agent(model, middleware=[evidence], response_format=Answer)
    assert agent.invoke({"messages": "Go."})["structured_response"].text == "two"

    graph = StateGraph(MessagesState).add_node("model", lambda state: {"messages": AIMessage("So.")})
    graph.add_node("gate", evidence.gate).add_edge(START, "model").add_edge("model", "gate")
    graph.add_conditional_edges("gate", lambda state: END if state["messages"][-1].type == "ai" else "model")
    assert [m.type for m in graph.compile().invoke({"messages": "Go."})["messages"]] == ["human", "ai"] * 2


def test_a_blocked_request_is_neither_sent_back_nor_synthesised():
    class Refuse(Scanner):
        outcome = "active"

        def scan_messages(self, messages, tools=None):
            return {"passed": False}

    model, guard = Scripted(), ContextMiddleware(scanners=[Refuse()], model_limit=9_000)
    evidence = EvidenceMiddleware(evidence_gate_required_tags=["money"])
    agent = create_agent(model, middleware=[evidence, SynthesisMiddleware(), guard])
    assert len(agent.invoke({"messages": history(3)})["messages"]) == 8 and not model.requests


@pytest.mark.parametrize("kind", ["openai", "responses", "anthropic"])
def test_a_research_agent_carries_an_early_fact_through_five_windows(kind):
    window, fact, published = 8_000, "The Tarn reactor yields 412 megawatts.", []
    aside = "Its cooling pond freezes in January."  # never cited, noted or searched for

    @tool
    def fetch_page(number: int) -> str:
        """Returns a page."""
        return (
            f"Page {number}. {prose(400, number)} {f'{fact} {aside}' * (number == 3)} {prose(400, -number)}"
        )

    @tool
    def publish(text: str) -> str:
        """Returns a receipt."""
        published.append(text)
        return "Published."

    def use(name, **args):
        return Reply(calls=[(name, args)])

    def after(pattern, body):
        return re.findall(pattern, text_in(body))[-1]

    rename = [{"op": "replace", "id": 1, "text": "Exhibit"}]
    script = [
        *(use("fetch_page", number=n) for n in (1, 2, 3)),
        use("write_note", title="plan", text="Read all fifty pages."),
        *(use("fetch_page", number=n) for n in range(4, 51)),
        "I think that is all.",
        use("search_context", query="reactor megawatts"),
        use("record_evidence", claim="Output", tags=["power"], quote="yields 412 megawatts"),
        lambda body: use("edit_text", handle=after(r"from (h\d+)", body), edits=rename),
        lambda body: use("publish", text="{{ref:" + after(r"has the handle (h\d+)", body) + "}}"),
        "Draft.",
        "Report.",
        "In January.",
    ]
    evidence = EvidenceMiddleware(
        evidence_gate_required_tags=["power", "web"], promote={"fetch_page": ["web"]}
    )
    scanners = [SearchScanner(), LifetimeScanner(retrieved=3), SelectionScanner(), HandleScanner()]
    middleware = [
        ReferenceMiddleware(),
        evidence,
        ContextMiddleware(scanners=scanners),
        SynthesisMiddleware(evidence=evidence),
    ]
    with Provider(kind, window=window, script=script, thinking=kind != "openai") as p:
        tools = [fetch_page, publish, write_note, edit_text]
        model = p.model(max_tokens=1_100)
        agent = create_agent(model, tools, middleware=middleware, checkpointer=InMemorySaver())
        messages = ask(agent, "Report on the plant.", mode="async" if kind == "responses" else "sync")
        report = evidence.report(messages)
        ask(agent, "When does the pond freeze?")
    assert not p.rejections
    assert tokens(messages) > 5 * window and messages[-1].text == "Report."
    hidden, final, follow_up = (text_in(p.requests[n]) for n in (51, -2, -1))
    assert fact not in hidden and aside not in hidden and "Read all fifty pages." in hidden
    assert fact in final and aside in final and "Read all fifty pages." in final
    assert not p.requests[-2].get("tools")
    assert aside in follow_up.rpartition("When does the pond freeze?")[2]
    assert published == [messages[6].text.replace("Page", "Exhibit")]
    assert (report.gate, report.model_calls) == ("passed", {"research": 52, "revision": 5, "synthesis": 1})


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (lambda: EvidenceMiddleware(evidence_gate_required_tags="money"), "evidence_gate_required_tags"),
        (lambda: EvidenceMiddleware(promote=["web"]), "promote"),
        (lambda: SynthesisMiddleware(min_rounds=0), "min_rounds"),
        (lambda: SynthesisMiddleware().prepare("Go."), "model_limit"),
    ],
)
def test_bad_options_are_named(make, name):
    with pytest.raises((TypeError, ValueError), match=name):
        make()
