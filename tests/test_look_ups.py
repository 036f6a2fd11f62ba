"""A look-up reads the history as the model may be shown it."""

import re
from itertools import chain

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_model_call
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, ToolMessage
from langchain_core.tools import ToolException

from langchain_context_eng import (
    ContextMiddleware,
    ContextPipeline,
    Scanner,
    SearchScanner,
    ToolOutputOffloadScanner,
    recall,
    recall_context,
)

from .memory_support import Bench, calling, exchange, in_turn
from .promises import MORE, read_back
from .support import HANDLE, TASK, Scripted, ask, build_agent, each_entry, history, prose, shown, tokens, wire

CARD = "4111 1111 1111 1234"
RECORD = f"Customer 4412 pays by card, {CARD}, monthly."
LOG = "\n".join(
    f"12:00:{n % 60:02} ERROR disk quota exceeded on vol_{n}"
    if n == 2_345
    else f"12:00:00 INFO {prose(8, n)}"
    for n in range(4_000)
)


def start():
    reply, result = exchange("vault", RECORD, customer=4412)
    return [
        HumanMessage(TASK),
        reply,
        result.model_copy(update={"id": "secret"}),
        AIMessage("Seen."),
        HumanMessage("Go."),
    ]


def every_look_up():
    """A script that lists, reads and searches, and then answers."""

    def handle(messages):
        return re.search(r"(h\d+) tool vault", shown(messages))[1]

    return in_turn(
        calling("recall_context", handle="index"),
        lambda messages: calling("recall_context", handle=handle(messages)),
        lambda messages: calling("recall_context", handle=handle(messages), query="card"),
        calling("recall_context", query="pays by card"),
        calling("search_context", query="pays by card"),
        "Done.",
    )


def withheld(messages):
    return [m.model_copy(update={"content": "[withheld]"}) if m.name == "vault" else m for m in messages]


class Withholding(Scanner):
    def scan_messages(self, messages, tools=None):
        return {"passed": True, "rewritten_messages": withheld(messages)}


def searching_agent(entry, model, *scanners):
    search = SearchScanner()
    tools = list(search.tools) * (entry != "middleware")
    return build_agent(entry, model, tools, scanners=[*scanners, search], model_limit=32_000)[0]


def test_what_a_middleware_further_out_withholds_is_not_read_back():
    outer = wrap_model_call(lambda request, send: send(request.override(messages=withheld(request.messages))))
    model = Scripted(script=every_look_up())
    ours = ContextMiddleware(scanners=[SearchScanner()], model_limit=32_000)
    create_agent(model, middleware=[outer, ours]).invoke({"messages": start()})
    assert "4111 " not in shown(chain(*model.requests)) and model.requests[2][-1].text == "[withheld]"


@each_entry
def test_what_a_scanner_withholds_is_not_read_back(entry):
    model = Scripted(script=every_look_up())
    ask(searching_agent(entry, model, Withholding()), start())
    assert "4111 " not in shown(chain(*model.requests)) and model.requests[2][-1].text == "[withheld]"


@each_entry
@pytest.mark.parametrize("change", ["removal", "edit"])
def test_a_later_change_reaches_earlier_look_ups(entry, change):
    model = Scripted(script=every_look_up())
    agent = searching_agent(entry, model)
    original = ask(agent, start())[2]
    assert all("4111 " in request[-1].text for request in model.requests[1:])
    edited = original.model_copy(update={"content": "Customer 4412 pays by card."})
    ask(agent, [RemoveMessage("secret") if change == "removal" else edited, HumanMessage("Go on.")])
    assert "4111 " not in shown(model.requests[-1])


@each_entry
def test_results_never_change_as_the_thread_grows_and_any_worker_has_the_same(entry):
    model = Scripted(script=every_look_up())
    stored = ask(searching_agent(entry, model), start())
    requests = list(map(wire, model.requests))
    assert all(requests[-1][: len(request)] == request for request in requests)
    assert wire(ContextPipeline(32_000).invoke(stored[:-1])) == requests[-1]


def test_checkpoints_hold_no_second_copy_under_the_middleware():
    stored = ask(searching_agent("middleware", Scripted(script=every_look_up())), start())
    assert shown(stored).count("4111 ") == 1


def test_a_note_that_a_middleware_adds_can_be_read_back():
    note = HumanMessage(f"Retrieved: {prose(20_000)}")
    outer = wrap_model_call(lambda request, send: send(request.override(messages=[note, *request.messages])))
    model = Scripted(
        script=in_turn(lambda m: calling("recall_context", handle=HANDLE.search(m[0].text)[0]), "Done.")
    )
    create_agent(model, middleware=[outer, ContextMiddleware(model_limit=8_000)]).invoke({"messages": "Go."})
    page = model.requests[-1][-1]
    assert page.status == "success" and note.text.startswith(MORE.sub("", page.text))


def test_an_inner_engine_keeps_what_an_outer_one_looked_up():
    given = history(40)
    handle = HANDLE.findall(recall(given, "index"))[2]
    given += exchange("recall_context", "Stale.", handle=handle)
    given += exchange("recall_context", recall(given, query="module_1"), query="module_1")
    outer = ContextPipeline(8_000, tools=[recall_context]).invoke(given)
    assert given[2].text not in shown(outer[:-4]) and "# src/module_1.py" in outer[-1].text
    assert wire(ContextPipeline(32_000).invoke(outer)) == wire(outer)


@pytest.mark.parametrize(
    ("name", "args", "result"),
    [
        ("recall_context", {"query": "card"}, {"content": "From our own memory service."}),
        ("recall_context", {"handle": "@ann"}, {"content": "Ann's profile."}),
        ("recall_context", {"handle": "index"}, {"content": "Our index."}),
        ("search_context", {"query": "card", "top_k": 3}, {"content": "Three results."}),
        ("recall_context", {"handle": "h123456789"}, {"content": "The user said no.", "status": "error"}),
        ("recall_context", {"handle": "h123456789", "offset": "x"}, {"content": "Bad offset."}),
    ],
)
def test_another_tool_of_the_same_name_and_a_refusal_are_left_alone(name, args, result):
    reply = calling(name, **args)
    given = [*start(), reply, ToolMessage(**result, tool_call_id=reply.tool_calls[0]["id"])]
    assert ContextPipeline(32_000).invoke(given) == given


def test_results_of_your_own_loop_go_out_as_they_came_until_their_source_is_removed():
    given = start()
    handle = HANDLE.findall(recall(given, "index"))[2]
    released = f"h{handle[-9:]}"
    for args in ({"handle": handle}, {"handle": released}, {"handle": "index"}, {"query": "card"}):
        given.append(reply := calling("recall_context", **args))
        given.append(ToolMessage(recall(given, **args), tool_call_id=reply.tool_calls[0]["id"]))
        assert "4111 " in given[-1].text
    assert ContextPipeline(32_000).invoke(given) == given
    request = ContextPipeline(32_000).invoke([given[0], *given[3:]])
    assert "4111 " not in shown(request) and "Copy it exactly" in request[4].text


@each_entry
@pytest.mark.parametrize("within", [True, False])
def test_one_call_finds_one_line_in_a_large_log(entry, within):
    def search(messages):
        handle = {"handle": HANDLE.search(messages[-1].text)[0]} if within else {}
        return calling("recall_context", query="quota errors", **handle)

    model = Scripted(script=in_turn(search, "Done."))
    ask(build_agent(entry, model, model_limit=8_000)[0], [HumanMessage(TASK), *exchange("logs", LOG)])
    found = model.requests[-1][-1]
    assert "ERROR disk quota exceeded on vol_2345" in found.text and tokens([found]) < 1_000


def test_an_offloaded_result_is_searched_where_it_was_saved(tmp_path):
    state = ToolOutputOffloadScanner(scratch_dir=tmp_path).invoke(
        [HumanMessage(TASK), *exchange("logs", LOG)]
    )
    bench = Bench([recall_context], state)
    found = bench.use("recall_context", handle=HANDLE.search(state[-1].text)[0], query="vol_2345")
    assert "vol_2345" not in shown(state) and "quota exceeded on vol_2345" in found.text
    assert ContextPipeline(32_000).invoke(bench.messages)[-1].text == found.text


def test_a_search_says_where_to_read_on_and_can_start_from_an_offset():
    given = [HumanMessage(TASK), *exchange("logs", LOG)]
    handle, offset = re.search(r"\((h\d+), offset (\d+)\)", recall(given, query="vol_2345")).groups()
    assert "vol_2345" in recall(given, handle, int(offset), page_tokens=200)
    assert recall(given, handle, int(offset) + 1_000, query="vol_2345").startswith("Nothing matches")
    assert "vol_2345" in recall(given, query="ol_234")
    assert "vol_2345" in (small := recall(given, query="vol_2345", page_tokens=120)) and len(small) < 600
    assert "More passages match" in recall(given, handle, query="INFO")


def test_a_name_that_is_found_comes_without_its_lookalikes():
    given = [
        HumanMessage(TASK),
        *chain(*(exchange("read", f"{prose(50, n)} order_{n}") for n in range(100, 140))),
    ]
    assert re.findall(r"order_\d+", recall(given, query="order_117")) == ["order_117"]


def test_what_is_hidden_is_listed_before_what_is_in_view():
    given = [HumanMessage(TASK), *exchange("read", f"{prose(900)}\nWe picked port 8443."), *history(30)[1:]]
    model = Scripted(script=in_turn(calling("recall_context", query="which port did we pick"), "Done."))
    agent, _ = build_agent("middleware", model, model_limit=8_000)
    ask(agent, [*given, AIMessage("Done."), HumanMessage("So which port did we pick?")])
    text = model.requests[-1][-1].text
    assert "port 8443" in text.partition("So which port")[0]


@pytest.mark.parametrize("page_tokens", [25, 40, 70])
def test_no_page_or_passage_ends_or_begins_inside_a_number(page_tokens):
    text = " ".join(f"{prose(n % 7, n)} card {CARD}" for n in range(60))
    given = [HumanMessage(text)]
    handle = HANDLE.search(recall(given, "index"))[0]
    pieces = [recall(given, handle, offset, page_tokens=page_tokens) for offset in range(0, 400, 3)]
    pieces += [recall(given, query="card", page_tokens=n * page_tokens) for n in (1, 3, 9)]
    for piece in pieces:
        assert not re.search(r"\d", re.sub(rf"{CARD}|h\d+|offset.\d+", "", piece))
    assert read_back(given, handle) == text


@pytest.mark.parametrize(
    ("args", "advice"),
    [
        ({}, "Give a query or a handle"),
        ({"handle": "h1"}, "Copy it exactly"),
        ({"handle": "index", "offset": -1}, "between 0"),
    ],
)
def test_a_bad_look_up_says_what_to_do(args, advice):
    result = Bench([recall_context], start()).use("recall_context", **args)
    assert result.status == "error" and advice in result.text
    with pytest.raises(ToolException, match=advice):
        recall(start(), **args)
