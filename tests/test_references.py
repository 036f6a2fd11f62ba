"""Passing texts to tools by handle, and editing them by word id."""

import re
from itertools import pairwise
from typing import Any

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver

from langchain_context_eng import (
    ContextMiddleware,
    HandleScanner,
    ReferenceMiddleware,
    annotate,
    edit_text,
    recall,
    recall_context,
)

from .memory_support import Bench, calling, exchange, in_turn
from .support import (
    HANDLE,
    Scripted,
    ask,
    build_agent,
    each_entry,
    job,
    prose,
    shown,
    thread,
    wire,
)

TEXT = "Find me a hotel in Paris.\r\n第二行 🙂\u2028\n{{ref:trip}}\nlast"
START = [annotate(HumanMessage(TEXT), id="trip"), *exchange("save", "OK", path="a", text="Saved words.")]
TRIP, SAVE, _ = HANDLE.findall(recall(START, "index"))


@tool(response_format="content_and_artifact")
def take(value: Any) -> tuple[str, Any]:
    """Returns a receipt."""
    return "Taken.", value


def bench(messages=START, mode="sync", **options):
    ours = ReferenceMiddleware(**options)
    wrappers = {"wrap_tool_call": ours.wrap_tool_call, "awrap_tool_call": ours.awrap_tool_call}
    return Bench([take, edit_text, recall_context], messages, mode=mode, **wrappers)


def ref(name):
    return f"{{{{ref:{name}}}}}"


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_a_tool_node_gets_the_exact_text(mode):
    expected = {
        TRIP: TEXT,
        "trip": TEXT,
        "trip:5-7": "me",
        "trip:L2-3": "第二行 🙂\u2028\n{{ref:trip}}\n",
        "trip:T7-11": "hotel in Paris",
        f"{SAVE}_text": "Saved words.",
    }
    tools = bench(mode=mode)
    value = {"all": list(map(ref, expected)), "n": 3}
    assert tools.use("take", value=value).artifact == {"all": list(expected.values()), "n": 3}
    assert tools.messages[-2].tool_calls[0]["args"] == {"value": value}


@pytest.mark.parametrize(
    "text",
    [TRIP, f"See {ref(TRIP)}", f"{ref(TRIP)}\n", f"{{{{{TRIP}}}}}", "{{ref: a }}", ref(TRIP) * 2, ref("")],
)
def test_lookalikes_are_left_alone(text):
    assert bench().use("take", value=text).artifact == text


def test_tools_that_are_not_listed_get_their_arguments_as_written():
    assert bench(only=["other"]).use("take", value=ref(TRIP)).artifact == ref(TRIP)


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("h000000001", "list of handles"),
        ("trip:L3-9", "lines 1 to 4"),
        ("trip:9-2", "offsets 0 to"),
        ("trip:T900-901", "Look the words up"),
        ("trip:all", "not a span"),
        (SAVE, f"{SAVE}_text"),
    ],
)
def test_a_bad_reference_tells_the_model_what_to_do(name, advice):
    result = bench().use("take", value=ref(name))
    assert (result.status, result.artifact) == ("error", None) and advice in result.text


PIECES = st.sampled_from(
    [*"LT-:_{} ٣0", "1", "12", "9" * 5000, "trip", "text", "index", TRIP, SAVE, "\ud800"]
)
NAMES = st.lists(PIECES | st.text(max_size=2), max_size=6).map("".join)
SPANS = st.from_regex(r"trip:[LT]?[0-9]{1,2}-[LT]?[0-9]{1,2}", fullmatch=True)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(NAMES | SPANS, min_size=5, max_size=5))
def test_any_reference_gives_text_from_the_log_or_a_clear_error(names):
    results = bench().together(*(("take", {"value": ref(name)}) for name in names))
    for name, result in zip(names, results, strict=True):
        if result.status == "error":
            assert result.text.startswith("The tool was not called. ") and len(result.text) < 500
        else:
            assert result.artifact in (ref(name), "Saved words.") or result.artifact in TEXT


def test_edits_give_new_handles_and_every_version_stays():
    tools = bench()
    paris = int(re.search(r"Paris\[(\d+)]", tools.use("edit_text", handle="trip", find=["paris"]).text)[1])

    def edit(handle, *edits):
        result = tools.use("edit_text", handle=handle, edits=list(edits))
        return result.text if result.status == "error" else HANDLE.search(result.text)[0]

    first = edit("trip", {"op": "replace", "id": paris, "text": "Berlin"})
    assert "Berlin[" in tools.use("edit_text", handle=first, find=["berlin"]).text
    assert "unknown token id" in edit(first, {"op": "delete", "id": 1}, {"op": "delete", "id": paris})
    second = edit(first, {"op": "insert", "id": 0, "text": "Now: "}, {"op": "delete", "id": 3, "end_id": 4})
    branch = edit(first, {"op": "insert", "id": 5, "text": " good"})
    berlin = TEXT.replace("Paris", "Berlin")
    texts = [TEXT, berlin, berlin.replace("Find me", "Now: Find"), berlin.replace("a hotel", "a good hotel")]
    assert tools.use("take", value=list(map(ref, ("trip", first, second, branch)))).artifact == texts
    assert tools.use("recall_context", handle=second).text == texts[2]
    assert bench(tools.messages[1:]).use("take", value=ref(second)).status == "error"


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_an_agent_edits_its_own_chapter_and_hands_it_on_after_a_restart(mode):
    chapter, saver = f"Call me Ishmael. {prose(2000)}", InMemorySaver()

    def newest(messages):
        return HANDLE.findall(shown(messages))[-1]

    rename = [{"op": "replace", "id": 5, "text": "Ahab"}]
    model = Scripted(
        script=in_turn(
            AIMessage(chapter),
            lambda messages: calling("edit_text", handle=newest(messages), edits=rename),
            "Renamed.",
            lambda messages: calling("take", value=ref(newest(messages))),
            "Sent.",
        )
    )
    for turn in ("Write.", "Rename him.", "Send it."):
        middleware = [
            ReferenceMiddleware(),
            ContextMiddleware(scanners=[HandleScanner()], model_limit=50_000),
        ]
        agent = create_agent(model, [take, edit_text], middleware=middleware, checkpointer=saver)
        messages = ask(agent, turn, thread(mode), mode)
    assert messages[-2].artifact == chapter.replace("Ishmael", "Ahab")
    assert "{{ref:HANDLE}}" in model.requests[0][0].text
    assert f"{messages}".count(chapter[-200:]) == 2  # the reply and the tool's artifact; no version is stored


@each_entry
def test_handles_follow_long_texts_and_keep_the_prefix(entry):
    model = Scripted(script=job(4))
    agent, ours = build_agent(entry, model, scanners=[HandleScanner(500)], model_limit=100_000)
    messages = ask(agent, "Go.")
    assert recall(messages, HANDLE.search(model.requests[1][-1].text)[0]) == messages[2].text
    argument = re.search(r"h\d+_text", model.requests[4][-1].text)[0]
    assert recall(messages, argument) == messages[7].tool_calls[0]["args"]["text"]
    assert all(wire(b)[: len(a)] == wire(a) for a, b in pairwise(model.requests))
    assert ours.telemetry("t").compactions == 0
