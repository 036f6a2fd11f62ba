"""A provider's errors and reports, and what is learned from them."""

import json
import logging
from datetime import timedelta

import pytest
import time_machine
from langchain.agents import create_agent
from langchain.agents.middleware import ProviderToolSearchMiddleware, ToolSearchMiddleware
from langchain_core.exceptions import ContextOverflowError
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.tools import StructuredTool, tool
from langchain_ollama import ChatOllama

from langchain_context_eng import ContextDoesNotFit, ContextMiddleware, ContextPipeline, pin, recall
from langchain_context_eng.tokens.too_long import is_overflow, limit_stated_in

from .media import png
from .providers import Provider, Reply
from .support import (
    HANDLE,
    TASK,
    Scripted,
    ask,
    build_agent,
    call,
    each_entry,
    history,
    job,
    prose,
    shown,
    thread,
    tokens,
)

WINDOW = {"max_input_tokens": 128_000}


class Rejected(Exception):
    def __init__(self, text, status=400):
        super().__init__(text)
        self.status_code = status


def rejecting(is_too_large, error, script=lambda messages: "Done.", profile=WINDOW):
    """A model, and the requests that it has rejected."""
    rejected = []

    def answer(messages):
        if is_too_large(messages):
            rejected.append(messages)
            raise error(messages) if callable(error) else error
        return script(messages)

    return Scripted(script=answer, profile=profile), rejected


def above(limit):
    return lambda messages: tokens(messages) > limit


def usage(read, written=1, **details):
    return {"input_tokens": read, "output_tokens": written, "total_tokens": read + written, **details}


@pytest.mark.parametrize(
    ("status", "text", "limit"),
    [
        (400, "prompt is too long: 9100 tokens > 8192 maximum", 8192),
        (400, "The input (9100 tokens) is longer than the model's context length (8192 tokens).", 8192),
        (400, "Input length (9100 tokens) exceeds the maximum allowed length (8,192 tokens).", 8192),
        (400, "Prompt contains 9100 tokens, too large for model with 8192 maximum context length", 8192),
        (400, "Range of input length should be [1, 8192]", 8192),
        (422, "`inputs` tokens + `max_new_tokens` must be <= 8192. Given: 9100 `inputs` tokens", 8192),
        (400, "Please reduce the length of the messages or completion.", None),
        (413, "<html>nginx</html>", None),
    ],
)
def test_an_overflow_and_its_limit_are_read_through_a_real_client(status, text, limit):
    with (
        Provider("openai", script=[Reply(text, status=status)]) as provider,
        pytest.raises(Exception) as error,
    ):
        provider.model().invoke("Hello.")
    assert is_overflow(error.value) and limit_stated_in(error.value) == limit


@pytest.mark.parametrize(
    "error",
    [
        Rejected("Input tokens exceed the configured limit of 30000.", 429),
        Rejected("Request too large on tokens per minute (TPM): Limit 6000, Requested 9000", 413),
        Rejected("Too many input tokens: you exceeded your current quota."),
        Rejected("Invalid `signature` in `thinking` block."),
        Rejected("Unsupported parameter: 'max_tokens' exceeds the limit."),
        Rejected("Invalid 'messages[3].name': string too long."),
        Rejected("Internal error.", 500),
        Rejected("The token is too long.", 401),
    ],
    ids=str,
)
def test_other_errors_are_not_retried_however_large_the_request(error):
    model, rejected = rejecting(above(0), error)
    with pytest.raises(Rejected):
        ask(build_agent("middleware", model, tools=[], model_limit=12_000)[0], history(20))
    assert len(rejected) == 1


@pytest.mark.parametrize(
    ("text", "described"),
    [("The conversation does not fit this deployment.", 128_000), ("输入过长", 10_000), ("输入过长", None)],
)
def test_an_unlisted_wording_is_recognised_by_status_and_size(text, described):
    profile = described and {"max_input_tokens": described}
    model, rejected = rejecting(above(6_000), Rejected(text), profile=profile)
    agent, _ = build_agent("middleware", model, tools=[])
    for turn in range(30):
        assert ask(agent, prose(500, turn))[-1].text == "Done."
    assert 1 <= len(rejected) <= 3  # the thread remembers


def test_a_small_request_with_no_reason_given_is_not_retried():
    model, rejected = rejecting(above(0), Rejected("Bad request."))
    with pytest.raises(Rejected):
        ask(build_agent("middleware", model, tools=[])[0], history(20))
    assert len(rejected) == 1


@pytest.mark.parametrize("kind", [Rejected, ContextOverflowError])
@pytest.mark.parametrize("words", [0, 6_000])
def test_an_error_that_quotes_the_request_teaches_nothing(kind, words):
    question = f"Why does it say: maximum context length is 2048 tokens? {prose(words)}"
    model, rejected = rejecting(lambda ms: "Why" in ms[-1].text, lambda ms: kind(f"Bad: {ms[-1].text!r}"))
    agent, _ = build_agent("middleware", model, tools=[])
    with pytest.raises(kind):
        ask(agent, question, thread("one"))
    ask(agent, prose(6_000), thread("another"))
    assert len(rejected) == 1 and model.requests[-1][-1].text == prose(6_000)


def test_nor_does_one_that_quotes_a_document_in_other_case_and_spacing():
    text = "MAXIMUM CONTEXT\nLENGTH IS 2048 TOKENS"
    document = {"type": "text-plain", "mime_type": "text/plain", "text": text}
    model, rejected = rejecting(above(0), Rejected(f"Bad document: {' '.join(text.lower().split())}"))
    with pytest.raises(Rejected):
        ask(build_agent("middleware", model, tools=[])[0], [HumanMessage([prose(6_000), document])])
    assert len(rejected) == 1


def test_a_real_overflow_is_recognised_although_the_user_quoted_one():
    model, _ = rejecting(above(4_000), Rejected("This model's maximum context length is 4000 tokens."))
    quoted = HumanMessage("It said: maximum context length is 2048 tokens.")
    assert ask(build_agent("middleware", model, tools=[])[0], [*history(20), quoted])[-1].text == "Done."


@pytest.mark.parametrize(
    ("text", "is_shared"),
    [("This model's maximum context length is 4000 tokens.", True), ("Prompt is too long.", False)],
)
def test_only_a_stated_limit_reaches_other_threads_and_none_lasts(text, is_shared):
    limit = [4_000]
    model, _ = rejecting(lambda messages: tokens(messages) > limit[0], Rejected(text))
    agent, _ = build_agent("middleware", model, tools=[])

    def is_sent_whole(name):
        ask(agent, prose(6_000), thread(name))
        return model.requests[-1][-1].text == prose(6_000)

    with time_machine.travel(1e9) as clock:
        assert not is_sent_whole("first")
        limit[0] = 100_000
        assert is_sent_whole("second") != is_shared and not is_sent_whole("first")
        clock.shift(timedelta(days=2))
        assert is_sent_whole("third") and is_sent_whole("first")


def picture(number, padding=0):
    return {"type": "image", "mime_type": "image/png", "base64": png(200, 200 + number, padding)}


def pictures(messages):
    return [b for m in messages if isinstance(m.content, list) for b in m.content if b.get("type") == "image"]


@pytest.mark.parametrize("source", ["user", "tool"])
@pytest.mark.parametrize(
    ("error", "rejections"),
    [
        (Rejected("Request Entity Too Large", 413), 1),
        (Rejected("At most 8 image(s) may be provided in one prompt."), 1),
        (Rejected("Too many images in request."), 1),
    ],
    ids=str,
)
def test_old_pictures_give_way_and_the_thread_remembers(source, error, rejections):
    @tool
    def look(page: int) -> list:
        """Returns a screenshot."""
        return [{"type": "text", "text": f"Page {page}."}, picture(page, 30_000)]

    def script(messages):
        asked = source == "tool" and messages[-1].type == "human"
        return call("look", f"c{len(model.requests)}", page=page) if asked else "Fine."

    model, rejected = rejecting(lambda messages: len(pictures(messages)) > 8, error, script)
    saver = build_agent("middleware", model)[0].checkpointer
    for page in range(24):
        agent, _ = build_agent(
            "middleware", model, tools=[look], checkpointer=saver
        )  # a new worker each time
        turn = HumanMessage(
            [{"type": "text", "text": f"Page {page}."}, *[picture(page, 30_000)] * (source == "user")]
        )
        stored = ask(agent, [pin(turn) if page == 0 else turn])
        assert picture(page, 30_000) in pictures(model.requests[-1])
    assert len(rejected) == rejections and len(pictures(stored)) == 24
    assert source == "tool" or picture(0, 30_000) in pictures(model.requests[-1])
    assert all(f"Page {page}." in shown(model.requests[-1]) for page in range(24))
    recall(stored, HANDLE.findall(shown(model.requests[-1]))[0])


@each_entry
def test_a_request_is_kept_under_claudes_32_megabytes(entry):
    turns = [[HumanMessage([picture(page, 4_000_000)]), AIMessage("Fine.")] for page in range(7)]
    with Provider("anthropic") as provider:
        model = provider.model()
        agent, _ = build_agent(entry, model, tools=[], **({} if entry == "middleware" else {"model": model}))
        ask(agent, [*(message for turn in turns for message in turn), HumanMessage("And now?")])
    assert 10_000_000 < len(json.dumps(provider.requests[-1])) < 32_000_000


def test_ollamas_window_is_its_num_ctx_or_else_the_smallest_default(monkeypatch, caplog):
    def size(model):
        return tokens(ContextPipeline(100_000, model=model).invoke([HumanMessage(prose(30_000))]))

    monkeypatch.delenv("OLLAMA_CONTEXT_LENGTH", raising=False)
    assert size(ChatOllama(model="small")) < 4_096 and "Set num_ctx" in caplog.text
    assert 8_000 < size(ChatOllama(model="small", num_ctx=16_384)) < 16_384
    assert 4_096 < size(ChatOllama(model="small").bind(options={"num_ctx": 12_000})) < 12_000
    assert size(ChatOllama(model="large:cloud")) > 29_000
    monkeypatch.setenv("OLLAMA_CONTEXT_LENGTH", "20000")
    assert 10_000 < size(ChatOllama(model="small")) < 20_000


def reporting(read, script):
    """A model that reports `read(messages)` input tokens."""

    def answer(messages):
        reply = script(messages)
        reply = AIMessage(reply) if isinstance(reply, str) else reply
        return reply.model_copy(update={"usage_metadata": usage(read(messages))})

    return Scripted(script=answer, profile=WINDOW)


def dropping_old_messages(messages):
    return next(size for start in range(len(messages)) if (size := tokens(messages[start:])) <= 6_000)


SILENT_SERVERS = {
    "drops old messages": (6_000, dropping_old_messages),
    "fills the window": (4_096, lambda messages: min(4_096, tokens(messages))),
    "keeps half": (8_192, lambda messages: 4_098 if tokens(messages) > 8_192 else tokens(messages)),
}


@each_entry
@pytest.mark.parametrize("server", SILENT_SERVERS)
def test_a_server_that_truncates_in_silence_is_noticed(entry, server, caplog):
    window, read = SILENT_SERVERS[server]
    model = reporting(read, lambda messages: prose(300))
    agent, _ = build_agent(entry, model, tools=[], model_limit=128_000)
    for turn in range(24):
        ask(agent, prose(400, turn))
    sizes = [tokens(request) for request in model.requests]
    assert sum(size > window for size in sizes) <= 5 and max(sizes[-6:]) <= window
    assert caplog.text.count("truncate in silence") == 1


def test_a_one_off_call_that_is_truncated_is_logged(caplog):
    model = reporting(lambda messages: 2_050, lambda messages: "Done.")
    ask(build_agent("middleware", model, tools=[])[0], prose(9_000))
    assert "read 2050 tokens" in caplog.text


def only_what_is_new(messages):
    return tokens(messages[-2:])


HONEST_SERVERS = {
    "counts as we do": tokens,
    "has a thriftier tokenizer": lambda messages: int(0.6 * tokens(messages)),
    "leaves out what was cached": only_what_is_new,
    "is sent less by another middleware": lambda messages: tokens(messages[len(messages) // 12 * 12 :]) + 900,
    "reports a constant": lambda messages: 2_000,
    "drops old reasoning": lambda ms: tokens([m.model_copy(update={"additional_kwargs": {}}) for m in ms]),
}


@pytest.mark.parametrize("server", HONEST_SERVERS)
def test_other_low_reports_are_not_taken_for_truncation(server, caplog):
    model = reporting(
        HONEST_SERVERS[server],
        lambda ms: AIMessage("Yes.", additional_kwargs={"reasoning_content": prose(600)}),
    )
    agent, _ = build_agent("middleware", model, tools=[])
    with caplog.at_level(logging.WARNING):
        for turn in range(20):
            ask(agent, prose(1_500 if turn % 3 == 1 else 200, turn))
    assert "truncate" not in caplog.text and len(model.requests[-1]) == 39


@each_entry
@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_reasoning_that_only_usage_shows_takes_room(entry, provider):
    steps = job(30)

    def script(messages):
        if isinstance(reply := steps(messages), str):
            return reply
        number = len(model.requests)
        block = {"type": "reasoning", "id": f"rs_{number}", "summary": []}
        spent = usage(0, 3_020, output_token_details={"reasoning": 3_000})
        if provider == "anthropic":
            block, spent = {"type": "thinking", "thinking": "", "signature": f"s{number}"}, usage(0, 3_200)
        return reply.model_copy(
            update={"content": [block, {"type": "text", "text": "Next."}], "usage_metadata": spent}
        )

    model = Scripted(script=script)
    ask(build_agent(entry, model, model_limit=20_000)[0], TASK)
    carried = [str([m.content for m in request]) for request in model.requests]
    assert 2 <= max(text.count("rs_") + text.count("signature") for text in carried) <= 6


def catalogue(count):
    return [
        StructuredTool.from_function(lambda: "", name=f"t{n}", description=prose(300, n))
        for n in range(count)
    ]


@pytest.mark.filterwarnings("ignore:.*is in beta")
@pytest.mark.parametrize("order", [1, -1])
def test_tools_that_a_search_hides_are_not_counted(order):
    tools, model = catalogue(60), Scripted()
    search = ToolSearchMiddleware(searchable_tools=[each.name for each in tools], loading="dispatch")
    agent = create_agent(model, tools, middleware=[search, ContextMiddleware(model_limit=12_000)][::order])
    assert agent.invoke({"messages": [prose(5_000)]})["messages"][-1].text == "Done."
    assert model.requests[-1][-1].text == prose(5_000)


@pytest.mark.parametrize("order", [1, -1, 0])
def test_tools_that_the_provider_defers_are_not_counted(order):
    class Deferring(Provider):
        def respond(self, path, body):
            return super().respond(
                path, body | {"tools": [t for t in body["tools"] if not t.get("defer_loading")]}
            )

    tools = catalogue(60)
    search = ProviderToolSearchMiddleware(searchable_tools=[each.name for each in tools])
    with Deferring("anthropic", window=12_000) as provider:
        model = provider.model(profile={"name": "Claude", "max_input_tokens": 12_000})
        middleware = [search, ContextMiddleware()][::order] if order else [ContextMiddleware()]
        agent = create_agent(model, tools, middleware=middleware)
        if order:
            assert agent.invoke({"messages": [TASK]})["messages"][-1].text == "OK"
        else:
            with pytest.raises(ContextDoesNotFit, match="tool schemas"):
                agent.invoke({"messages": [TASK]})
