"""Searching the history and the user's documents."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.documents import Document
from langchain_core.messages import HumanMessage, ToolMessage
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.store.memory import InMemoryStore

from langchain_context_eng import (
    EvidenceMiddleware,
    SearchScanner,
    ToolDescriptionLinter,
    annotate,
    edit_text,
    recall,
    recall_context,
    write_note,
)

from .memory_support import Bench, calling, exchange, in_turn
from .support import (
    HANDLE,
    Scripted,
    ask,
    build_agent,
    call,
    each_entry,
    history,
    job_step,
    prose,
    read_file,
    shown,
    tokens,
    write_file,
)

FACTS = {
    "code": "def fetchUserProfile(user_id): return HTTPServerPool.get_conn('db-7f3a')",
    "chinese": "我们下周三去杭州西湖开会，预算是五万元。",
    "french": "Le café de la gare était fermé.",
    "english": "The auditors were running late \ud83d because of \0 invoices.",
}
HISTORY = history(8)
for kind, fact in FACTS.items():
    HISTORY += exchange("look", f"{prose(900, kind)} {fact} {prose(300)}", topic=len(kind))


@pytest.mark.parametrize(
    ("query", "kind"),
    [
        *((q, "code") for q in ("fetchUserProfile", "user profile", "get_conn", "server pool", "db-7f3a")),
        *((q, "chinese") for q in ("杭州", "湖", "元", "西湖的预算是多少？", "杭州 budget")),
        ("CAFE", "french"),
        ("why did the auditor run late?", "english"),
    ],
)
def test_the_best_hit_shows_the_match_and_says_where_to_read_on(query, kind):
    best = SearchScanner().search(HISTORY, query)[0]
    assert FACTS[kind] in best.snippet
    assert recall(HISTORY, best.handle, best.offset).startswith(best.snippet)


def test_a_literal_match_and_its_first_appearance_outrank_lookalikes():
    messages = [HumanMessage("Go."), *exchange("read", f"{prose(300)} max_retry = 3", path="first")]
    for number in range(8):
        messages += exchange("read", "max retry, Max-Retries " * 5, path=f"alike{number}")
        messages += exchange("read", "max_retry max_retry", path=f"later{number}")
    hits = SearchScanner().search(messages, "max_retry")
    assert all("max_retry" in hit.snippet for hit in hits)
    assert hits[1].source == "read first"


@settings(derandomize=True, deadline=None, max_examples=80)
@given(st.text() | st.text('"*():^-+ ANDORNE,{}\0\ud800杭a_'))
def test_no_query_acts_as_syntax(query):
    assert all(HANDLE.fullmatch(hit.handle) for hit in SearchScanner().search(HISTORY, query))


def test_arguments_and_descriptions_are_searched():
    described = annotate(HumanMessage("Room 4."), description="lodging")
    messages = [described, *exchange("write", "OK", text="first\nsecond_line")]
    assert [hit.source for hit in SearchScanner().search(messages, "second")] == ["assistant"]
    assert [hit.snippet for hit in SearchScanner().search(messages, "lodging")] == ["Room 4."]


def test_only_the_start_of_a_long_message_is_indexed():
    assert not SearchScanner(max_chars=1_000).search(HISTORY, "fetchUserProfile")


def test_what_was_rewound_or_belongs_to_another_conversation_is_not_found():
    search = SearchScanner()
    assert search.search(HISTORY, "杭州")
    assert not search.search([*HISTORY[:17], *exchange("look", "Something else.")], "杭州")


@each_entry
def test_an_agent_finds_and_reads_back_what_left_its_view(entry):
    search, name = SearchScanner(), f"checksum_{sum(b'src/module_1.py')}"
    script = in_turn(
        *map(job_step, range(20)),
        calling("search_context", query=name),
        lambda messages: calling("recall_context", handle=HANDLE.search(messages[-1].text)[0]),
        "Done.",
    )
    model = Scripted(script=script)
    tools = [read_file, write_file, *search.tools * (entry != "middleware")]
    agent, _ = build_agent(entry, model, tools, scanners=[search], model_limit=4_000)
    messages = ask(agent, "Go.", mode="async" if entry == "hook" else "sync")
    assert messages[4].text not in shown(model.requests[20])
    assert "read_file src/module_1.py" in model.requests[-2][-1].text
    assert model.requests[-1][-1].text.startswith("# src/module_1.py")


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_documents_are_shared_or_kept_to_one_thread(mode):
    store, start = InMemoryStore(), [HumanMessage("Go.")]
    search = SearchScanner([Document("Refunds take nine days.", metadata={"source": "policy.md"})])
    search.add_documents(store, "ann.1", [f"{prose(3000)} The vault code is 4417. {prose(50)}"])
    own, other = (Bench([*search.tools, recall_context], start, store, n, mode) for n in ("ann.1", "ann"))
    assert "document policy.md" in other.use("search_context", query="refund").text
    assert other.use("search_context", query="vault").text.startswith("Nothing matches")
    handle = HANDLE.search(own.use("search_context", query="vault").text)[0]
    assert "vault code is 4417" in own.use("recall_context", handle=handle).text
    assert other.use("recall_context", handle=handle).status == "error"
    again = own.use("search_context", query="vault")
    assert HANDLE.findall(again.text) == [handle] and again.artifact is None


def test_the_tools_are_short_and_pass_the_linter():
    tools = [*SearchScanner().tools, *EvidenceMiddleware().tools, edit_text, write_note]
    result = ToolDescriptionLinter().scan_messages("Go.", tools)
    assert result["passed"] and result["metadata"]["tool_findings"] == []
    assert tokens([], list(map(convert_to_openai_tool, tools))) < 550


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (lambda: SearchScanner("text"), "documents"),
        (lambda: SearchScanner([3]), r"documents\[0\]"),
        (lambda: SearchScanner(max_chars=0), "max_chars"),
        (lambda: SearchScanner().add_documents({}, "t", []), "store"),
        (lambda: SearchScanner().add_documents(InMemoryStore(), None, []), "thread_id"),
    ],
)
def test_bad_options_are_named(make, name):
    with pytest.raises((TypeError, ValueError), match=name):
        make()


def test_a_passage_with_the_rare_words_outranks_the_calls_around_it():
    messages = [HumanMessage("Why did the boiler stop?")]
    for number, unit in enumerate(
        f"{site}-{part}" for site in ("east", "west") for part in ("pump", "valve", "fan")
    ):
        lines = [f"{hour:02}:00 {prose(12, unit + str(hour))}" for hour in range(60)]
        lines[40] += " gasket swapped" * (unit == "west-valve")
        messages += [
            call("read_log", f"c{number}", unit=unit),
            ToolMessage("\n".join(lines), tool_call_id=f"c{number}"),
        ]
    assert "gasket swapped" in recall(messages, query="west-valve gasket swapped").split("</tool_output>")[0]
