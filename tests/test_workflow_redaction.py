"""What a middleware or a scanner has removed does not come back through a workflow."""

import re

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_model_call
from langchain.agents.structured_output import ToolStrategy
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import BaseModel

from langchain_context_eng import (
    ContextMiddleware,
    EvidenceMiddleware,
    HandleScanner,
    ReferenceMiddleware,
    SynthesisMiddleware,
    context_check,
    edit_text,
)
from langchain_context_eng.engine import showing
from langchain_context_eng.memo import MEGABYTE, Memo

from .memory_support import calling, in_turn
from .support import HANDLE, Scripted, ask, build_agent, each_entry, prose, shown, thread


def fetch(page: int) -> str:
    """Returns a page."""
    return f"The card is 4111 1111 1111 1234 for Ada. {prose(300, page)}"


def redacted(messages):
    """Only in that tool's results, so that any copy gets past it."""
    return [
        m.model_copy(update={"content": re.sub(r"4111[ \d]{15}", "[CARD]", m.text)})
        if m.name == "fetch"
        else m
        for m in messages
    ]


outer = wrap_model_call(
    lambda request, handler: handler(request.override(messages=redacted(request.messages)))
)
scanner = context_check(lambda messages: {"passed": True, "rewritten_messages": redacted(messages)})
LINEUPS = {
    "outer middleware": lambda: [outer, ContextMiddleware(model_limit=9_000)],
    "scanner": lambda: [ContextMiddleware(scanners=[scanner], model_limit=9_000)],
    "inner middleware": lambda: [ContextMiddleware(model_limit=9_000), outer],
    "no engine": lambda: [outer],
}


def lineups(*names):
    return pytest.mark.parametrize(
        "lineup", [LINEUPS[name] for name in names or LINEUPS], ids=names or LINEUPS
    )


def labelled(messages):
    return re.findall(rf"({HANDLE.pattern}) is the result", shown(messages))[0]


def assert_unseen(model):
    assert "4111" not in "".join(map(shown, model.requests))


def finding(messages):
    return calling("edit_text", handle=labelled(messages), find=["card is"])


@lineups()
def test_synthesis(lineup):
    model = Scripted(script=in_turn(calling("fetch", page=1), calling("fetch", page=2), "Draft.", "Final."))
    evidence = EvidenceMiddleware(promote={"fetch": ["web"]})
    middleware = [evidence, *lineup(), SynthesisMiddleware(evidence=evidence, model_limit=9_000)]
    assert ask(create_agent(model, [fetch], middleware=middleware), "Go.")[-1].text == "Final."
    assert "[CARD] for Ada" in model.requests[-1][-1].text
    assert_unseen(model)


@lineups()
@pytest.mark.parametrize("first", [True, False])
def test_a_reference_in_an_answer(lineup, first):
    model = Scripted(script=in_turn(calling("fetch", page=1), lambda m: f"{{{{ref:{labelled(m)}}}}}", "Yes."))
    middleware = [ReferenceMiddleware(), *lineup()] if first else [*lineup(), ReferenceMiddleware()]
    agent = create_agent(model, [fetch], middleware=middleware, checkpointer=InMemorySaver())
    assert ask(agent, "Go.")[-1].text == f"The card is [CARD] for Ada. {prose(300, 1)}"
    ask(agent, "Sure?")
    assert_unseen(model)


@lineups("outer middleware", "scanner", "no engine")
def test_edit_text(lineup):
    model = Scripted(script=in_turn(calling("fetch", page=1), finding, "Done."))
    ask(create_agent(model, [fetch, edit_text], middleware=[*lineup(), ReferenceMiddleware()]), "Go.")
    assert "CARD[" in model.requests[-1][-1].text
    assert_unseen(model)


@each_entry
def test_edit_text_behind_each_entry_point(entry):
    model = Scripted(script=in_turn(calling("fetch", page=1), finding, "Done."))
    scanners = [scanner, HandleScanner()]
    ask(build_agent(entry, model, [fetch, edit_text], scanners=scanners, model_limit=9_000)[0], "Go.")
    assert "CARD[" in model.requests[-1][-1].text
    assert_unseen(model)


def test_a_worker_that_did_not_make_the_call_asks_for_it_again(monkeypatch):
    model = Scripted(script=in_turn(calling("fetch", page=1), finding, finding, "Done."))
    agent, _ = build_agent("middleware", model, [fetch, edit_text], scanners=[scanner, HandleScanner()])
    agent.invoke({"messages": "Go."}, thread(), interrupt_before=["tools"])
    agent.invoke(None, thread(), interrupt_before=["tools"])
    monkeypatch.setattr(showing, "_rewritten", Memo(MEGABYTE))
    *_, refused, _, found, _ = agent.invoke(None, thread())["messages"]
    assert "same call again" in refused.text and "CARD[" in found.text
    assert_unseen(model)


@lineups("outer middleware", "scanner")
def test_evidence(lineup):
    def recording(quote):
        return calling("record_evidence", claim="Ada has a card.", tags=["card"], quote=quote)

    steps = (
        calling("fetch", page=1),
        recording("card is 41"),
        recording("[CARD] for Ada"),
        calling("read_evidence"),
    )
    model = Scripted(script=in_turn(*steps, "Done."))
    middleware = [EvidenceMiddleware(promote={"fetch": ["web"]}), *lineup()]
    _, guess, quote, dossier = (
        m for m in ask(create_agent(model, [fetch], middleware=middleware), "Go.") if m.type == "tool"
    )
    assert (guess.status, quote.status) == ("error", "success") and dossier.text.count("[CARD]") == 2
    assert_unseen(model)


def test_the_gate_puts_no_user_turn_after_a_structured_answer():
    class Answer(BaseModel):
        price: int

    model = Scripted(script=lambda messages: calling("Answer", price=3))
    evidence = EvidenceMiddleware(evidence_gate_required_tags=["price"], max_send_backs=1)
    state = create_agent(model, middleware=[evidence], response_format=ToolStrategy(Answer)).invoke(
        {"messages": "How much?"}
    )
    assert [m.type for m in model.requests[-1]] == ["human", "ai", "tool", "ai", "human"]
    assert evidence.report(state).model_calls == {"research": 1, "revision": 1}
