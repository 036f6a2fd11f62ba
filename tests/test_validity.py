"""What only some providers demand of a request, through their real clients."""

import json

import pytest
from langchain_anthropic import ChatAnthropic
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_openai import ChatOpenAI

from langchain_context_eng import (
    ContextEventCollector,
    ContextPipeline,
    ProviderRejectionDetector,
    recall_context,
)

from .media import png
from .promises import Driver
from .providers import Provider, Reply
from .providers.wire import as_blocks
from .support import TASK, Scripted, ask, build_agent, call, each_entry, job, prose, replies, thread, wire

CLAUDE = ChatAnthropic(model="claude-opus-5-5", api_key="unused", max_tokens=500)
GPT = ChatOpenAI(model="gpt-5.6", api_key="unused", use_responses_api=True, max_tokens=500)


def payload(model, messages):
    """The request, as the client would send it."""
    body = model._get_request_payload(messages)
    return body.get("messages") or body["input"]


def told_of(model, entry):
    return {} if entry == "middleware" else {"model": model}


def standard(reply):
    metadata = {**reply.response_metadata, "output_version": "v1"}
    return reply.model_copy(update={"content": reply.content_blocks, "response_metadata": metadata})


def fetching(steps, every):
    """Claude calls a server tool beside a client tool, and the server's result opens its next reply."""
    messages = [HumanMessage(TASK)]
    for n in range(steps):
        page = {"type": "web_fetch_result", "url": "https://example.com", "content": prose(300, n)}
        result = {"type": "web_fetch_tool_result", "tool_use_id": f"srvtoolu_{n - 1}", "content": page}
        fetch = {"type": "server_tool_use", "id": f"srvtoolu_{n}", "name": "web_fetch", "input": {}}
        thought = {"type": "thinking", "thinking": "Next.", "signature": f"s{n}"}
        content = [*[result] * (n > 0 and (n - 1) % every == 0), thought, *[fetch] * (n % every == 0)]
        update = {"content": content, "response_metadata": {"model_provider": "anthropic"}}
        reply = call("read_file", f"c{n}", path=f"{n}.py").model_copy(update=update)
        messages += [reply, ToolMessage(prose(400, -n), tool_call_id=f"c{n}")]
    return messages


def assert_server_calls_are_paired(request):
    running = set()
    for turn in payload(CLAUDE, request):
        for block in as_blocks(turn["content"]):
            if block["type"] == "server_tool_use":
                running.add(block["id"])
            elif block["type"] == "web_fetch_tool_result":
                running.remove(block["tool_use_id"])
            elif turn["role"] == "user":
                assert block["type"] == "tool_result" or not running, "user text while a server call runs"


@each_entry
@pytest.mark.parametrize("every", [1, 3])
@pytest.mark.parametrize("form", [lambda reply: reply, standard], ids=["native", "v1"])
def test_a_server_call_is_never_parted_from_its_result(entry, every, form):
    given = [form(m) if m.type == "ai" else m for m in fetching(24, every)]
    driver = Driver(entry, model_limit=9_000 if every == 1 else 4_000)  # an unbroken chain cannot be folded
    for length in range(3, len(given) + 1, 2):
        assert_server_calls_are_paired(driver.send(given[:length]).request)


def test_half_of_a_server_call_is_repaired():
    given = fetching(3, 1)
    for broken in ([*given, HumanMessage("Stop.")], [given[0], *given[3:]]):
        events = ContextEventCollector()
        assert_server_calls_are_paired(ContextPipeline(50_000).invoke(broken, {"callbacks": [events]}))
        assert "server" in events.violations[0].message


def clicking(steps, as_url):
    messages = [HumanMessage("Open the page.")]
    for n in range(steps):
        action = {
            "type": "computer_call",
            "id": f"cu_{n}",
            "call_id": f"call_{n}",
            "action": {"type": "screenshot"},
        }
        url = f"data:image/png;base64,{png(1024, 768 + n, 20_000)}"
        messages += [
            AIMessage(
                [{"type": "reasoning", "id": f"rs_{n}", "summary": []}, action],
                response_metadata={"model_provider": "openai"},
            ),
            ToolMessage(
                url if as_url else [{"type": "input_image", "image_url": url}],
                tool_call_id=f"call_{n}",
                additional_kwargs={"type": "computer_call_output"},
            ),
        ]
    return messages


@each_entry
@pytest.mark.parametrize("as_url", [False, True])
@pytest.mark.parametrize("form", [lambda reply: reply, standard], ids=["native", "v1"])
def test_a_computer_call_is_always_answered_by_a_screenshot(entry, as_url, form):
    given = [form(m) if m.type == "ai" else m for m in clicking(16, as_url)]
    driver = Driver(entry, model_limit=8_000)
    assert payload(GPT, driver.send(given[:5]).request) == payload(GPT, given[:5])
    for length in (*range(7, len(given) + 1, 2), len(given) - 1):
        items = payload(GPT, driver.send(given[:length]).request)
        calls = [n for n, item in enumerate(items) if item.get("type") == "computer_call"]
        assert calls and len(calls) == sum(item.get("type") == "computer_call_output" for item in items)
        for n in calls:
            assert items[n - 1]["type"] == "reasoning" and items[n + 1]["call_id"] == items[n]["call_id"]
            assert items[n + 1]["output"]["image_url"].startswith("data:image/png;base64,")
    assert sum(len(json.dumps(item)) > 20_000 for item in items) < 8


@each_entry
def test_an_approval_is_never_parted_from_its_request(entry):
    given, driver = [HumanMessage(TASK)], Driver(entry, model_limit=3_000)
    for n in range(30):
        request = {"type": "mcp_approval_request", "id": f"mcpr_{n}", "name": "ask", "arguments": "{}"}
        approval = {"type": "mcp_approval_response", "approval_request_id": f"mcpr_{n}", "approve": True}
        thought = {"type": "reasoning", "id": f"rs_{n}", "summary": []}
        given += [AIMessage([thought, request]), HumanMessage([approval]), AIMessage(prose(200, n))]
        given += [HumanMessage(prose(150, -n))]
        items = payload(GPT, driver.send(given).request)
        for place, item in enumerate(items):
            if item.get("type") == "mcp_approval_response":
                assert items[place - 1].get("id") == item["approval_request_id"]
                assert items[place - 2]["type"] == "reasoning"


NOTICE = SystemMessage("Refunds are now forbidden.")
AFTER_A_TURN = [HumanMessage("Hi."), AIMessage("Hello."), HumanMessage("Refund me."), NOTICE]
AFTER_A_REPLY = [HumanMessage("Hi."), AIMessage("Hello."), NOTICE, HumanMessage("Refund me.")]


@each_entry
@pytest.mark.parametrize(
    ("kind", "allowed", "given", "role"),
    [
        ("anthropic", True, AFTER_A_TURN, "system"),
        ("anthropic", True, AFTER_A_REPLY, "user"),
        ("anthropic", False, AFTER_A_TURN, "user"),
        ("openai", True, AFTER_A_REPLY, "system"),
        ("openai", False, AFTER_A_TURN, "user"),
    ],
)
def test_a_late_system_message_keeps_its_role_where_the_profile_allows(entry, kind, allowed, given, role):
    events = ContextEventCollector()
    with Provider(kind) as provider:
        model = provider.model(
            profile={"max_input_tokens": 9_000, "mid_conversation_system_messages": allowed}
        )
        agent, _ = build_agent(entry, model, system="Be brief.", **told_of(model, entry))
        ask(agent, given, thread(callbacks=[events]))
    (sent,) = [turn for turn in provider.requests[-1]["messages"] if NOTICE.text in json.dumps(turn)]
    assert sent["role"] == role
    assert any(violation.check_name == "Repair" for violation in events.violations) == (role == "user")


@pytest.mark.parametrize(
    ("author", "role"), [("claude-opus-5-5", "system"), ("claude-opus-4-5", "human"), ("", "human")]
)
def test_with_no_model_named_the_last_reply_tells_whether_it_may(author, role):
    given = [
        AFTER_A_TURN[0],
        AIMessage("Hello.", response_metadata={"model_name": author}),
        *AFTER_A_TURN[2:],
    ]
    assert ContextPipeline(9_000).invoke(given)[-1].type == role


@pytest.mark.parametrize(
    ("author", "given", "codes"),
    [
        ("claude-opus-5-5", AFTER_A_TURN, []),
        ("gpt-5", AFTER_A_TURN, []),
        ("claude-opus-5-5", AFTER_A_REPLY, ["CE007"]),
        ("claude-opus-4-5", AFTER_A_TURN, ["CE007"]),
        ("", AFTER_A_TURN, ["CE007"]),
        ("claude-opus-5-5", AFTER_A_TURN[2:], ["CE007"]),
    ],
)
def test_a_late_system_message_is_a_finding_unless_the_author_of_the_replies_takes_it(author, given, codes):
    reply = AIMessage("Hello.", response_metadata={"model_name": author})
    result = ProviderRejectionDetector().scan_messages([reply if m.type == "ai" else m for m in given])
    assert [finding.code for finding in result["findings"]] == codes
    assert result["passed"] == (not codes)


def test_a_change_of_tools_stays_a_system_message():
    tool = {"type": "tool_definition", "definition": {"name": "t", "input_schema": {"type": "object"}}}
    given = [*AFTER_A_TURN[:3], SystemMessage([{"type": "tool_addition", "tool": tool}])]
    assert ContextPipeline(9_000).invoke(given) == given


@each_entry
@pytest.mark.parametrize(("kind", "is_kept"), [("anthropic", False), ("openai", True)])
def test_blank_text_beside_a_call_is_left_out_for_claude(entry, kind, is_kept):
    given = [
        HumanMessage(TASK),
        call("read_file", "c", "\n\n", path="a"),
        ToolMessage("Text.", tool_call_id="c"),
    ]
    with Provider(kind) as provider:
        model = provider.model()
        ask(build_agent(entry, model, **told_of(model, entry))[0], given)
    assert ("\\n\\n" in json.dumps(provider.requests[-1]["messages"])) == is_kept


def thinking_in(body):
    return [
        b["signature"] for turn in body["messages"] for b in as_blocks(turn["content"]) if "signature" in b
    ]


@each_entry
def test_adaptive_thinking_needs_no_note(entry):
    with Provider("anthropic", window=5_000, script=replies(24), thinking="adaptive") as provider:
        model = provider.model()
        agent, ours = build_agent(entry, model, **told_of(model, entry))
        ask(agent, TASK)
    assert not provider.rejections and ours.telemetry("t").compactions > 1
    for body in provider.requests[1:]:
        assert {block["type"] for block in body["messages"][-1]["content"]} == {"tool_result"}


@each_entry
def test_thinking_before_an_edit_stays(entry):
    script = [Reply(calls=[("read_file", {"path": f"{n}.py"})]) for n in range(4)]
    with Provider("anthropic", script=[*script, "Done."], thinking="adaptive") as provider:
        model = provider.model()
        agent, _ = build_agent(entry, model, **told_of(model, entry))
        first = ask(agent, TASK)
        ask(agent, [first[6].model_copy(update={"content": "edited"}), HumanMessage("Again.")])
        ask(agent, "Once more.")
    before, after, later = map(thinking_in, provider.requests[-3:])
    assert not provider.rejections and after == before[:3] and later[:-1] == after


@pytest.mark.parametrize(
    ("author", "stays"), [("claude-sonnet-4-5-20250929", True), ("claude-opus-5-5", False)]
)
def test_only_the_models_that_bind_their_thinking_lose_it(author, stays):
    def script(messages):
        if isinstance(reply := steps(messages), str):
            return reply
        thought = {"type": "thinking", "thinking": "Next.", "signature": f"s{len(model.requests)}"}
        return reply.model_copy(update={"content": [thought], "response_metadata": {"model_name": author}})

    steps, model = job(20), Scripted(script=script)
    ask(build_agent("middleware", model, model_limit=5_000)[0], TASK)
    latest = [next(m for m in reversed(request) if m.type == "ai") for request in model.requests[1:]]
    assert all("signature" in str(reply.content) for reply in latest) == stays


@each_entry
def test_claudes_signatures_through_openrouter_are_never_stale(entry):
    made_under = {}

    def script(messages):
        for place, message in enumerate(messages):
            for detail in message.additional_kwargs.get("reasoning_details", ()):
                assert made_under[detail["signature"]] == wire(messages[:place])
        if isinstance(reply := steps(messages), str):
            return reply
        made_under[signature := f"s{len(made_under)}"] = wire(messages)
        detail = {"type": "reasoning.text", "signature": signature, "format": "anthropic-claude-v1"}
        return reply.model_copy(update={"additional_kwargs": {"reasoning_details": [detail]}})

    steps, model = job(20), Scripted(script=script)
    agent, ours = build_agent(entry, model, model_limit=5_000)
    ask(agent, TASK)
    assert ours.telemetry("t").compactions
    assert sum("reasoning_details" in request[-2].additional_kwargs for request in model.requests[1:]) > 10


@pytest.mark.parametrize("words", [10, 5_000])
def test_a_reply_with_calls_keeps_its_reasoning_content(words):
    write = call("write_file", "c", path="a.py", text=prose(5_000))
    write.additional_kwargs["reasoning_content"] = prose(words)
    given = [HumanMessage(TASK), write, ToolMessage("OK", tool_call_id="c")]
    sent = ContextPipeline(3_000, tools=[recall_context]).invoke(given)
    assert all(m.additional_kwargs["reasoning_content"] for m in sent if m.type == "ai")
