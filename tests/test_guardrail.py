"""`GuardrailMiddleware` around chat models, chains, functions and graphs."""

import asyncio
from typing import TypedDict

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage
from langchain_core.output_parsers import JsonOutputParser, StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt
from pydantic import BaseModel

from langchain_context_eng import (
    CompactionScanner,
    ContextBlocked,
    ContextEventCollector,
    ContextMiddleware,
    GuardrailMiddleware,
    ObservationMaskingScanner,
    TokenBudgetAuditor,
    context_check,
)

from .providers import LangSmith, Provider
from .streaming import MODES, Streaming, collected, invoked, streamed
from .support import TASK, Scripted, ask, call, history, prose, read_file, shown, thread

both_modes = pytest.mark.parametrize("mode", MODES)
LEAK = f"{prose(10)} secret {prose(60)}"
PROMPT = ChatPromptTemplate([("user", "{question}")])


@context_check(message="Refused.")
def forbidden(messages):
    return "forbidden" in shown(messages)


@context_check(message="Withheld.")
def leak(messages, output):
    return "secret" in shown([output])


@context_check(message="Stopped.", every=1)
async def early(messages, output):
    return "secret" in output.text


@context_check
def redact(messages):
    return {
        "passed": True,
        "rewritten_messages": [(m.type, m.text.replace("1234", "****")) for m in messages],
    }


def echo():
    return Streaming(script=lambda messages: f"You said {messages[-1].text}")


def guarded(agent):
    return GuardrailMiddleware(agent, pre_scanners=[forbidden], post_scanners=[leak])


def state(text):
    return {"messages": [HumanMessage(text)]}


def texts(messages):
    return [message.text for message in messages]


def graph_of(node, checkpointer=None, schema=MessagesState):
    return StateGraph(schema).add_node("node", node).add_edge(START, "node").compile(checkpointer)


def answer(given: dict) -> dict:
    return {"output": f"You said {given['input']}"}


SHAPES = {
    "model": (echo, str, lambda output: output.content),
    "chain": (lambda: PROMPT | echo() | StrOutputParser(), lambda text: {"question": text}, str.strip),
    "function": (
        lambda: RunnableLambda(answer),
        lambda text: {"input": text},
        lambda output: output["output"],
    ),
    "graph": (lambda: create_agent(echo()), state, lambda output: output["messages"][1].content),
    "graph without messages": (
        lambda: graph_of(answer, schema=TypedDict("State", {"input": str, "output": str})),
        lambda text: {"input": text},
        lambda output: output["output"],
    ),
    "graph without a model": (
        lambda: graph_of(lambda given: {"messages": [("ai", f"You said {given['messages'][0].text}")]}),
        state,
        lambda output: output["messages"][-1].content,
    ),
}


@both_modes
@pytest.mark.parametrize("shape", SHAPES)
def test_answers_come_in_the_shape_of_what_is_wrapped(shape, mode):
    make, given, said = SHAPES[shape]
    agent, inputs = guarded(make()), [given(text) for text in ("hello", "forbidden", "secret")]
    outputs = agent.batch(inputs) if mode == "sync" else asyncio.run(agent.abatch(inputs))
    assert list(map(said, outputs)) == ["You said hello", "Refused.", "Withheld."]
    assert "secret" not in str(outputs[2]).partition("AIMessage")[2]


@both_modes
def test_scanners_rewrite_what_a_model_is_sent(mode):
    model, messages, events = echo(), history(6), ContextEventCollector()
    scanners = [TokenBudgetAuditor(), ObservationMaskingScanner(1), CompactionScanner()]
    agent = GuardrailMiddleware(model, scanners, [TokenBudgetAuditor()])
    invoked(agent, mode, messages, {"callbacks": [events]})
    assert shown(model.requests[0]).count("Tool output masked") == 4 and "masked" not in shown(messages)
    assert [(event.check_name, event.timing) for event in events.events][::3] == [
        ("TokenBudgetAuditor", "pre"),
        ("TokenBudgetAuditor", "post"),
    ]


@both_modes
@pytest.mark.parametrize("parsed", [False, True])
def test_streams_pass_in_pieces_and_can_be_stopped(mode, parsed):
    model = echo()
    agent = GuardrailMiddleware(model | StrOutputParser() if parsed else model, [forbidden], [early])

    def pieces(text):
        return [piece for chunk in streamed(agent, mode, text) if (piece := chunk if parsed else chunk.text)]

    assert "".join(pieces(LEAK)) == f"You said {prose(10)}Stopped." and len(model.made) == 13
    assert pieces("a b") == ["You", " said", " a", " b"] and pieces("forbidden") == ["Refused."]


@both_modes
def test_a_stream_that_no_model_makes_is_stopped_too(mode):
    def words(text):
        yield from text.split()

    async def awords(text):
        for word in words(text):
            yield word

    agent = GuardrailMiddleware(RunnableLambda(words, awords), post_scanners=[early])
    assert streamed(agent, mode, "a b secret c") == ["a", "b", "Stopped."]
    assert streamed(guarded(RunnableLambda(str.lower)), mode, "A SECRET") == ["Withheld."]


@both_modes
def test_streamed_calls_reach_the_caller_only_once_checked(mode):
    agent = guarded(
        Streaming(script=lambda messages: call("read_file", "c", "Reading", path=messages[0].text))
    )
    for path, calls in (("public", 1), ("secret", 0)):
        assert sum(len(chunk.tool_calls) for chunk in streamed(agent, mode, path)) == calls


@both_modes
@pytest.mark.parametrize("checkpointer", [None, InMemorySaver])
def test_a_graph_runs_no_call_of_a_blocked_reply(mode, checkpointer):
    ran, replies = [], iter([call("delete", "a", path="public"), call("delete", "b", path="secret"), "Fine."])
    delete = tool("delete", description="Deletes.")(lambda path: ran.append(path) or "OK")
    graph = create_agent(
        Streaming(script=lambda _: next(replies)), [delete], checkpointer=checkpointer and checkpointer()
    )
    assert texts(ask(guarded(graph), TASK, mode=mode)) == [TASK, "", "OK", "Withheld."] and ran == ["public"]
    if checkpointer:
        assert not graph.get_state(thread()).next
        assert texts(ask(guarded(graph), "Again.", mode=mode))[3:] == ["Withheld.", "Again.", "Fine."]


async def test_async_code_that_calls_a_model_synchronously_is_checked():
    ran = []

    async def node(given):
        ran.append(Streaming(script=lambda _: call("read_file", "c", path="secret")).invoke("a"))
        ran.append(read_file.invoke({"path": "secret"}))

    assert texts((await guarded(graph_of(node)).ainvoke(state(TASK)))["messages"]) == [TASK, "Withheld."]
    assert len(ran) < 2


@both_modes
def test_checks_see_the_thread_and_never_rewrite_it(mode):
    seen = []
    count = context_check(lambda messages: bool(seen.append(len(messages))))
    graph = create_agent(echo(), checkpointer=InMemorySaver())
    agent = GuardrailMiddleware(graph, [count, forbidden, redact])
    first = ask(agent, "PIN 1234", mode=mode)
    assert texts(ask(agent, "forbidden", mode=mode))[2:] == ["forbidden", "Refused."]
    stored = ask(agent, "PIN 1234", mode=mode)
    assert stored[:2] == first and texts(stored) == ["PIN ****", "You said PIN ****"] * 2
    assert len(ask(agent, [RemoveMessage(first[0].id), RemoveMessage(first[1].id), ("user", "a")])) == 4
    assert seen == [1, 3, 3, 3]


def test_a_blocked_reply_that_a_node_stored_is_replaced():
    graph = graph_of(lambda given: {"messages": [AIMessage("secret")]}, InMemorySaver())
    assert texts(ask(guarded(graph), TASK)) == [TASK, "Withheld."]
    assert "secret" not in str(streamed(guarded(graph), "sync", state("Again."), thread()))
    assert texts(graph.get_state(thread()).values["messages"]) == [TASK, "Withheld.", "Again.", "Withheld."]


def test_interrupts_and_resuming_pass_through():
    agent = guarded(graph_of(lambda given: {"messages": [AIMessage(interrupt("Which?"))]}, InMemorySaver()))
    assert agent.invoke(state(TASK), thread())["__interrupt__"][0].value == "Which?"
    assert texts(agent.invoke(Command(resume="This."), thread())["messages"]) == [TASK, "This."]


def outline(chunk):
    if isinstance(chunk, tuple):
        return tuple(
            part if isinstance(part, str | tuple) and len(part) != 2 else type(part) for part in chunk
        )
    return sorted(chunk) if "type" in chunk else type(chunk)


@both_modes
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"stream_mode": "values"},
        {"stream_mode": "messages"},
        {"stream_mode": ["updates"], "subgraphs": True},
        {"stream_mode": "values", "version": "v2"},
    ],
    ids=str,
)
def test_each_stream_mode_of_a_graph(mode, options):
    graph = create_agent(echo())
    plain = streamed(graph, mode, state("hello"), **options)
    assert list(map(outline, streamed(guarded(graph), mode, state("hello"), **options))) == list(
        map(outline, plain)
    )
    for text, message in (("forbidden", "Refused."), ("secret", "Withheld.")):
        last = streamed(guarded(graph), mode, state(text), **options)[-1]
        assert outline(last) == outline(plain[-1]) and message in str(last) and "You said" not in str(last)


def test_events_stream_through_and_end_with_the_answer():
    agent = GuardrailMiddleware(create_agent(echo()), [forbidden], [early])
    for text, words, message in (
        ("a secret b", ["You", " said", " a"], "Stopped."),
        ("forbidden", [], "Refused."),
    ):
        events = collected(agent.astream_events(state(text)))
        assert [e["data"]["chunk"].text for e in events if e["event"] == "on_chat_model_stream"] == words
        assert any(getattr(e["data"], "message", "") == message for e in events)
        assert events[-1]["name"] == "GuardrailMiddleware" and message in str(events[-1]["data"]["output"])


def test_a_real_client_is_stopped_and_every_trace_is_closed():
    with Provider("openai", script=[LEAK]) as provider, LangSmith() as server:
        config = {"callbacks": [server.tracer()]}
        model = GuardrailMiddleware(provider.model(), post_scanners=[early])
        assert "secret" not in "".join(texts(streamed(model, "async", TASK, config)))
        assert texts(ask(guarded(create_agent(provider.model())), TASK, config))[-1] == "Withheld."
        assert [run.name for run in server.runs() if run.parent is None] == ["GuardrailMiddleware"] * 2
        assert all(run.raw.get("end_time") for run in server.runs())


def test_what_cannot_be_done_is_said():
    class Order(BaseModel):
        item: str

    def order(text: str) -> Order:
        return Order(item=text)

    for text in ("forbidden", "secret"):
        with pytest.raises(ContextBlocked):
            guarded(RunnableLambda(order)).invoke(text)
    parsed = guarded(
        Streaming(script=lambda _: '{"answer": "fine", "note": "a secret"}') | JsonOutputParser()
    )
    assert parsed.invoke(TASK) == {"answer": "Withheld."}
    with pytest.raises(TypeError, match="Wrap the model"):
        GuardrailMiddleware(PROMPT | echo(), [redact]).invoke({"question": "PIN 1234"})
    for argument, given in (
        ("agent", [len]),
        ("pre_scanners", [echo(), [leak]]),
        ("post_", [echo(), [], [forbidden]]),
    ):
        with pytest.raises((TypeError, ValueError), match=f"^{argument}"):
            GuardrailMiddleware(*given)


@both_modes
def test_a_model_that_a_check_calls_is_neither_checked_nor_streamed(mode):
    judge = Streaming(script=lambda _: "verdict")
    pre = context_check(lambda messages: judge.invoke("a").text == "bad")
    post = context_check(tier="semantic")(lambda messages, output: judge.invoke("b").text == "bad")
    inside = create_agent(echo(), middleware=[ContextMiddleware(scanners=[pre, post], model_limit=9_000)])
    chunks = streamed(GuardrailMiddleware(inside, [pre], [post]), mode, state("hi"), stream_mode="messages")
    assert "".join(chunk.text for chunk, _ in chunks) == "You said hi" and len(judge.requests) == 4


@pytest.mark.parametrize("scanner", [ObservationMaskingScanner(0), CompactionScanner(model_limit=2_000)])
def test_a_compactor_leaves_a_stored_thread_alone(scanner):
    graph = create_agent(echo(), checkpointer=InMemorySaver())
    before = ask(graph, history(8))
    after = ask(GuardrailMiddleware(graph, [scanner]), "More.")
    assert after[:-2] == before and texts(after[-2:]) == ["More.", "You said More."]


@pytest.mark.parametrize(
    ("is_graph", "said"), [(False, "Repaired in the request"), (True, "Found in the history")]
)
def test_a_repair_is_claimed_only_where_the_model_gets_it(is_graph, said):
    model, events, given = (
        Scripted(),
        ContextEventCollector(),
        [HumanMessage("Hi."), AIMessage(""), HumanMessage("Well?")],
    )
    guarded = GuardrailMiddleware(create_agent(model) if is_graph else model, [TokenBudgetAuditor()])
    guarded.invoke({"messages": given} if is_graph else given, {"callbacks": [events]})
    assert events.violations[0].message.startswith(said)
    assert len(model.requests[0]) == (3 if is_graph else 2)
