"""`ReferenceMiddleware` by itself: it shows handles, and a reference in a reply reaches the user as text."""

import re
from itertools import pairwise

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage

from langchain_context_eng import ContextMiddleware, HandleScanner, ReferenceMiddleware, context_check

from .providers import Provider, Reply
from .support import HANDLE, Scripted, ask, call, contents_of, history, read_file, shown, tokens, wire

PAGE = contents_of("a.md")
LINEUPS = {
    "alone": lambda: [ReferenceMiddleware()],
    "outside": lambda: [ReferenceMiddleware(), ContextMiddleware(model_limit=9_000)],
    "inside": lambda: [ContextMiddleware(model_limit=9_000), ReferenceMiddleware()],
    "with the scanner": lambda: [ReferenceMiddleware(), ContextMiddleware(scanners=[HandleScanner()])],
}
each_lineup = pytest.mark.parametrize("lineup", LINEUPS.values(), ids=LINEUPS)
ANSWER = "It says: {{ref:HANDLE}} First line: {{ref:HANDLE:L1-1}}{{ref:nothing}} {x} {{re"
EXPECTED = f"It says: {PAGE} First line: # a.md\n{{{{ref:nothing}}}} {{x}} {{{{re"


def quoting(messages):
    if messages[-1].type != "tool":
        return call("read_file", f"c{len(messages)}", path="a.md")
    return ANSWER.replace("HANDLE", HANDLE.findall(messages[-1].text)[-1])


@each_lineup
@pytest.mark.parametrize("mode", ["sync", "async"])
def test_a_label_is_inside_the_result_and_the_answer_gets_its_text(lineup, mode):
    model = Scripted(script=quoting)
    agent = create_agent(model, [read_file], middleware=lineup())
    messages = ask(agent, "Quote it.", mode=mode)
    assert messages[-1].text == EXPECTED and messages[2].text == PAGE
    assert [m.type for m in model.requests[1]] == ["system", "human", "ai", "tool"]
    assert shown(model.requests[1]).count("[Handles") == 1
    ask(agent, [*messages, "Again."], mode=mode)
    assert all(wire(b)[: len(a)] == wire(a) for a, b in pairwise(model.requests))


def test_a_hidden_text_can_be_given_and_labels_are_counted():
    def script(messages):
        return f"{{{{ref:{re.search(r'masked[^]]*handle (h[0-9]+)', shown(messages))[1]}}}}}"

    model, given = Scripted(script=script), history(3, 2_800)
    messages = ask(create_agent(model, [read_file], middleware=LINEUPS["outside"]()), given)
    assert messages[-1].text in [m.text for m in given[2::2]] and tokens(model.requests[0]) < 9_000


def streaming_agent(provider, lineup):
    return create_agent(provider.model(), [read_file], middleware=lineup)


def script_for():
    """The handle of a result follows from its content, so a scripted run can tell it to a server."""
    given = ask(
        create_agent(model := Scripted(script=quoting), [read_file], middleware=[ReferenceMiddleware()]),
        "Go.",
    )
    return given[:3], [Reply(quoting(model.requests[1]))]


@each_lineup
@pytest.mark.parametrize("kind", ["openai", "responses", "anthropic"])
async def test_the_stream_carries_the_text(lineup, kind):
    given, script = script_for()
    with Provider(kind, script=script) as provider:
        agent = streaming_agent(provider, lineup())
        parts = [
            part async for part in agent.astream({"messages": given}, stream_mode=["messages", "values"])
        ]
        events = [event async for event in agent.astream_events({"messages": given})]
    pieces = [data[0].text for mode, data in parts if mode == "messages"]
    assert len(pieces) > 3 and "".join(pieces) == EXPECTED == parts[-1][1]["messages"][-1].text
    assert (
        "".join(e["data"]["chunk"].text for e in events if e["event"] == "on_chat_model_stream") == EXPECTED
    )


@pytest.mark.filterwarnings("ignore")
def test_the_event_protocol_carries_the_text():
    given, script = script_for()
    with Provider("openai", script=script) as provider:
        run = streaming_agent(provider, LINEUPS["outside"]()).stream_events({"messages": given}, version="v3")
        streamed = "".join(piece for message in run.messages for piece in message.text)
        assert PAGE in streamed and run.output["messages"][-1].text == EXPECTED


def test_a_check_on_the_stream_sees_the_text_before_the_user_does():
    check = context_check(every=1, message="Withheld.")(lambda messages, output: "checksum" in output.text)
    given, script = script_for()
    with Provider("openai", script=script) as provider:
        agent = streaming_agent(provider, [ReferenceMiddleware(), ContextMiddleware(scanners=[check])])
        streamed = "".join(
            chunk.text for chunk, _ in agent.stream({"messages": given}, stream_mode="messages")
        )
    assert streamed.endswith("Withheld.") and "checksum" not in streamed


def test_what_a_reference_gives_is_not_expanded_again():
    given, _ = script_for()
    inner = f"{{{{ref:{HANDLE.search(_[0].text)[0]}}}}} " + "pad " * 300
    model = Scripted(script=lambda messages: f"{{{{ref:{HANDLE.findall(messages[-1].text)[-1]}}}}}")
    agent = create_agent(model, middleware=[ReferenceMiddleware()])
    assert ask(agent, [*given, AIMessage("Read."), inner])[-1].text == inner
