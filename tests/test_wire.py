"""Real clients against servers that reject what the providers reject."""

import json

import pytest
from hypothesis import given, settings
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, convert_to_messages
from langchain_core.tools import tool

from langchain_context_eng import (
    ContextEventCollector,
    ContextPipeline,
    create_pre_model_hook,
    recall,
    recall_context,
)
from langchain_context_eng.messages.content import blocks_of

from .histories import QUICK, histories, play
from .media import pdf
from .promises import Driver
from .providers import Provider, Reply
from .support import (
    HANDLE,
    TASK,
    Scripted,
    Shouting,
    ask,
    assert_valid,
    build_agent,
    call,
    each_entry,
    history,
    numbered,
    prose,
    read_file,
    replies,
    shown,
    thread,
    tokens,
    wire,
)

FORMATS = ("openai", "responses", "anthropic")


@each_entry
@pytest.mark.parametrize(
    ("kind", "options"),
    [(kind, {}) for kind in FORMATS]
    + [(kind, {"output_version": "v1", "streaming": True}) for kind in FORMATS]
    + [("anthropic", {"streaming": True})],
)
def test_a_long_job_with_reasoning_is_never_rejected(entry, kind, options):
    with Provider(kind, window=5_000, script=replies(24), thinking=kind != "openai") as provider:
        model = provider.model(max_tokens=1_100, **options)
        agent, ours = build_agent(entry, model, **({} if entry == "middleware" else {"model": model}))
        assert ask(agent, TASK)[-1].text == "Done."
    assert not provider.rejections and ours.telemetry("t").compactions > 1
    # A bulky argument is gone from whichever copy of its call the client sends.
    assert prose(150, 3) in json.dumps(provider.requests[4])
    assert prose(150, 3) not in json.dumps(provider.requests[-1])


@pytest.mark.parametrize("kind", FORMATS)
def test_broken_histories_are_accepted_once_repaired(kind):
    with Provider(kind, window=6_000) as provider:
        model = provider.model(max_tokens=200)

        @settings(QUICK, max_examples=12)
        @given(histories())
        def check(messages):
            unsigned = [
                m for m in messages if not (m.type == "ai" and m.content and isinstance(m.content, list))
            ]
            (ContextPipeline(4_000, model=model) | model).invoke(unsigned)

        check()


@each_entry
def test_signed_thinking_is_stripped_when_the_history_or_the_prompt_is_edited(entry):
    with Provider("anthropic", script=replies(3) * 3, thinking=True) as provider:
        model = provider.model(max_tokens=2_000)
        agent, _ = build_agent(entry, model, model_limit=100_000)
        first = ask(agent, TASK)
        assert "signature" in json.dumps(provider.requests[-1])
        ask(agent, [first[2].model_copy(update={"content": "edited"}), HumanMessage("Again.")])
        if entry != "pipeline":  # which cannot know what another process sent
            other, _ = build_agent(
                entry, model, system="New.", checkpointer=agent.checkpointer, model_limit=100_000
            )
            ask(other, "Once more.")
    assert not provider.rejections


@pytest.mark.parametrize("mode", ["sync", "async"])
@pytest.mark.parametrize("kind", [*FORMATS, "llama.cpp"])
def test_the_middleware_learns_the_window_from_the_providers_error(kind, mode):
    events = ContextEventCollector()
    with Provider(kind, window=4_000, script=replies(30)) as provider:
        agent, _ = build_agent("middleware", provider.model(profile=None, max_tokens=200))
        assert ask(agent, TASK, thread(callbacks=[events]), mode)[-1].text == "Done."
    assert 1 <= len(provider.rejections) <= 2
    assert "overflow" in [event.metadata["reason"] for event in events.compactions]


def test_an_unstated_window_is_found_from_a_history_far_above_it():
    with Provider("responses", window=4_000) as provider:
        agent, _ = build_agent("middleware", provider.model(profile=None), tools=[])
        assert ask(agent, history(300))[-1].text == "OK"


def test_retries_are_bounded_and_other_errors_are_not_retried():
    for text, most in (("This model's maximum context length was exceeded.", 5), ("Invalid model.", 1)):
        with Provider("openai", script=[Reply(text, status=400)]) as provider:
            agent, _ = build_agent("middleware", provider.model(), tools=[])
            with pytest.raises(Exception, match=r"context length|cannot shrink|Invalid model"):
                ask(agent, history(100))
        assert 1 <= len(provider.requests) <= most


@each_entry
def test_reported_usage_corrects_the_estimate_for_a_hungrier_tokenizer(entry):
    with Provider("openai", window=8_000, script=replies(30), count=lambda text: len(text) // 3) as provider:
        agent, _ = build_agent(entry, provider.model(), model_limit=8_000)
        ask(agent, TASK)
    assert not provider.rejections and max(usage.input for usage in provider.usage) <= 7_200


def test_usage_reported_for_an_unmanaged_past_does_not_inflate_the_estimate():
    plain, reported = history(60), history(60)
    for index, message in enumerate(reported):
        if message.type == "ai":
            size = tokens(reported[:index])
            message.usage_metadata = {"input_tokens": size, "output_tokens": 1, "total_tokens": size + 1}
    config = {"model_limit": 60_000, "tools": [recall_context]}
    pipeline = ContextPipeline(**config)
    sent = tokens(pipeline.invoke(reported))
    assert sent < tokens(plain) / 2
    assert pipeline.telemetry().final_utilization == pytest.approx(sent / 60_000, rel=0.1)


def test_a_cache_breakpoint_survives_masking_and_moving_one_voids_nothing():
    def marked(messages, place):
        block = {"type": "text", "text": messages[place].text, "cache_control": {"type": "ephemeral"}}
        return [
            *messages[:place],
            messages[place].model_copy(update={"content": [block]}),
            *messages[place + 1 :],
        ]

    given = [HumanMessage(TASK), *history(2, words=2_000)[1:]]
    (block,) = ContextPipeline(4_000).invoke(marked(given, 2))[2].content
    assert "masked" in block["text"] and block["cache_control"] == {"type": "ephemeral"}
    pipeline, long = ContextPipeline(4_000), history(30)
    assert shown(pipeline.invoke(marked(long, 2))) == shown(pipeline.invoke(marked(long, 4)))
    assert pipeline.telemetry().compactions <= 1


def test_anthropics_own_format_and_unparsed_calls_are_paired():
    use = {"type": "tool_use", "id": "u1", "name": "read_file", "input": {"path": "a"}}
    result = {"type": "tool_result", "tool_use_id": "u1", "content": "text of a"}
    given = convert_to_messages([("user", TASK), ("assistant", [use]), ("user", [result])])
    with Provider("anthropic") as provider:
        (ContextPipeline(8_000) | provider.model(max_tokens=200)).invoke(given)
    assert json.dumps(provider.requests[0]).count("tool_result") == 1 and not provider.rejections
    unparsed = AIMessage(
        "", invalid_tool_calls=[{"name": "read_file", "args": "{oops", "id": "x", "error": None}]
    )
    request = ContextPipeline(8_000).invoke([HumanMessage(TASK), unparsed, HumanMessage("Try again.")])
    assert_valid(request)
    assert request[2].tool_call_id == "x"


@each_entry
def test_artifacts_special_tokens_and_screenshots_do_not_upset_the_count(entry):
    @tool(response_format="content_and_artifact")
    def shoot() -> tuple:
        """Returns a screenshot."""
        image = {"type": "image", "base64": "A" * 400_000, "mime_type": "image/png"}
        return [{"type": "text", "text": "<|endoftext|>"}, image], "x" * 400_000

    with Provider("anthropic", script=[Reply(calls=[("shoot", {})]), "Done."]) as provider:
        agent, ours = build_agent(
            entry, provider.model(max_tokens=200), tools=[shoot, read_file], model_limit=8_000
        )
        ask(agent, TASK)
    assert ours.telemetry("t").compactions == 0 and ours.telemetry("t").peak_utilization > 0.05


@each_entry
@pytest.mark.parametrize("checkpointer", [None, False], ids=["stored", "not stored"])
def test_a_lone_surrogate_passes_through_counting_masking_and_folding(entry, checkpointer):
    given = history(30)
    given[2] = ToolMessage("\ud83d " + prose(500), tool_call_id="c0")
    given[1].tool_calls[0]["args"]["path"] = "bad\ud83d.py"
    model = Scripted()
    agent, _ = build_agent(entry, model, checkpointer=checkpointer, model_limit=3_000, summarizer=numbered())
    ask(agent, given)
    ask(agent, "Thanks.")
    for request in model.requests:
        assert_valid(request)
        assert tokens(request) < 3_000


@each_entry
@pytest.mark.parametrize(("pages", "attached"), [(2, True), (12, False)])
def test_a_pdf_takes_room_by_its_pages_and_not_by_its_bytes(entry, pages, attached):
    document = {"type": "file", "base64": pdf(pages, padding=300_000), "mime_type": "application/pdf"}
    given = [HumanMessage([{"type": "text", "text": TASK}, document])]
    (turn,) = Driver(entry, model_limit=16_000).send(given).request
    assert TASK in turn.text and (document in blocks_of(turn)) == attached
    assert attached or document in recall(given, HANDLE.search(turn.text)[0])


@each_entry
def test_call_arguments_the_system_prompt_and_the_schemas_each_take_room(entry):
    def compacts(arguments=0, system=0, schema=0):
        described = read_file.model_copy(update={"description": f"Returns {prose(schema)}"})
        options = {"system": f"Be brief. {prose(system)}", "tools": [described]}
        written = [call("write_file", "w", text=prose(arguments)), ToolMessage("OK", tool_call_id="w")]
        task, *steps = history(3, words=700)
        sent = Driver(entry, model_limit=4_000, **options).send([task, *written, *steps])
        return bool(sent.events.compactions)

    assert not compacts()
    assert compacts(arguments=1_500) and compacts(system=1_500) and compacts(schema=1_500)


@each_entry
def test_a_request_fits_the_smallest_of_a_models_fallbacks(entry):
    with (
        Provider("openai", window=50_000, script=[Reply("Overloaded.", status=500)]) as large,
        Provider("anthropic", window=4_000) as small,
    ):
        model = large.model().with_fallbacks([small.model(max_tokens=300)])
        agent, _ = build_agent(entry, model, tools=[], **({} if entry == "middleware" else {"model": model}))
        assert ask(agent, history(30))[-1].text == "OK"
    assert not small.rejections


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize(
    "wrapped", [lambda m: m, lambda m: m.with_retry(), lambda m: m | (lambda reply: reply)]
)
def test_tools_bound_to_the_model_are_counted(kind, wrapped):
    tools = [
        read_file.model_copy(update={"name": f"read_{n}", "description": prose(200, n)}) for n in range(12)
    ]
    with Provider(kind, window=6_000) as provider:
        model = wrapped(provider.model(max_tokens=300).bind_tools(tools))
        assert (ContextPipeline(model=model) | model).invoke(history(12)).text == "OK"
        view = create_pre_model_hook(model=model)({"messages": history(12)})["llm_input_messages"]
        assert model.invoke(view).text == "OK"
    assert not provider.rejections


@each_entry
@pytest.mark.parametrize("scanners", [[], [Shouting()]], ids=len)
def test_signed_thinking_is_stripped_when_a_removal_puts_two_replies_side_by_side(entry, scanners):
    driver = Driver(entry, model_limit=100_000, scanners=scanners)
    given = [*history(1), *play("thinking", 1, 1)]
    for length in (1, 3):
        driver.send(given[:length])
    assert "signature" in str(wire(driver.send(given).request))
    assert "signature" not in str(wire(driver.send([*given[:2], *given[3:]]).request))


@each_entry
def test_signed_thinking_after_an_empty_reply_stays(entry):
    driver, given = Driver(entry, model_limit=100_000), [*history(1), AIMessage(""), *play("thinking", 1, 1)]
    driver.send(given[:3])
    assert "signature" in str(wire(driver.send(given).request))
