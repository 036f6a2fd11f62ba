"""Content and habits that a plain tool loop does not have."""

import copy
import json
import random
import threading
import time
from functools import partial
from itertools import pairwise

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.prompts import ChatPromptTemplate, MessagesPlaceholder
from pydantic import BaseModel

from langchain_context_eng import (
    ContextConfig,
    ContextDoesNotFit,
    ContextLayers,
    ContextMiddleware,
    ContextPipeline,
    SearchScanner,
    TokenBudgetAuditor,
    ToolOutputOffloadScanner,
    recall,
    recall_context,
)

from .promises import Driver, read_back
from .providers import Provider, Reply
from .support import (
    HANDLE,
    RULE,
    TASK,
    Scripted,
    ask,
    assert_valid,
    build_agent,
    call,
    each_entry,
    history,
    job,
    numbered,
    prose,
    read_file,
    shown,
    talk,
    thread,
    tokens,
    wire,
    without_passages,
)

IMAGE = {"type": "image", "url": "https://example.com/a.png"}


@each_entry
def test_a_caller_that_keeps_the_history_itself_gets_a_stable_prefix(entry):
    model, summarizer = Scripted(script=lambda messages: prose(150, len(messages))), numbered()
    agent, _ = build_agent(
        entry, model, tools=[], checkpointer=False, model_limit=4_000, summarizer=summarizer
    )
    messages = []
    for number in range(50):
        messages = agent.invoke({"messages": [*messages, f"Question {number}?"]})["messages"]
    pairs = pairwise(map(without_passages, model.requests))
    assert 1 < sum(wire(later[: len(earlier)]) != wire(earlier) for earlier, later in pairs) <= 50 // 4
    assert 1 < len(summarizer.requests) <= 50 // 4


@pytest.mark.parametrize("kind", ["responses", "anthropic"])
@pytest.mark.parametrize("options", [{}, {"output_version": "v1"}])
@pytest.mark.parametrize(
    "reply", [Reply(prose(3_000)), Reply("Writing.", [("write_file", {"path": "a", "text": prose(4_000)})])]
)
def test_a_reply_with_reasoning_can_be_clipped(kind, options, reply):
    with Provider(kind, window=4_000, script=[reply, "Done."], thinking=True) as provider:
        agent, _ = build_agent("middleware", provider.model(max_tokens=1_100, **options))
        ask(agent, TASK)
        assert ask(agent, "Thanks.")[-1].text == "Done."
    assert not provider.rejections


@pytest.mark.parametrize(
    "reply",
    [
        call("save", "c", **{f"field_{n}": f"value {n}" for n in range(1_500)}),
        call("save", "c").model_copy(update={"additional_kwargs": {"reasoning_content": prose(9_000)}}),
    ],
)
def test_many_short_arguments_and_long_reasoning_can_shrink(reply):
    request = ContextPipeline(4_000).invoke([HumanMessage(TASK), reply, ToolMessage("OK", tool_call_id="c")])
    assert_valid(request)
    assert tokens(request) < 3_500 and request[-1].text.partition("\n\n[Left out of the call")[0] == "OK"


@each_entry
def test_pictures_go_before_the_words_that_came_with_them(entry):
    given = []
    for number in range(8):
        given += [HumanMessage([{"type": "text", "text": f"{number}. {RULE}"}, IMAGE]), AIMessage("I see.")]
    request = Driver(entry, model_limit=5_000).send([*given, HumanMessage("Compare them.")]).request
    assert all(f"{number}. {RULE}" in shown(request) for number in range(8))
    assert "Attachments left out" in shown(request) and tokens(request) < 4_400


@each_entry
@pytest.mark.parametrize(
    "text", ["发票队列" * 1_500, "שלום עולם " * 2_500, "🙂🚀" * 2_500, "3f9a0c7e" * 2_000], ids=range(4)
)
def test_dense_text_is_cut_to_fit(entry, text):
    request = (
        Driver(entry, model_limit=4_000)
        .send([*history(0), call("get", "c"), ToolMessage(text, tool_call_id="c")])
        .request
    )
    assert "Shortened" in request[-1].text and request[-1].text.startswith(text[:20])


@each_entry
def test_a_batch_slightly_over_the_window_keeps_most_results_whole(entry):
    calls = [{"name": "read_file", "args": {"path": f"f{n}"}, "id": f"p{n}"} for n in range(20)]
    results = [ToolMessage(prose(1_400, n), tool_call_id=f"p{n}") for n in range(20)]
    request = (
        Driver(entry, model_limit=32_000)
        .send([*history(0), AIMessage("", tool_calls=calls), *results])
        .request
    )
    whole = [sent.text == given.text for sent, given in zip(request[-20:], results, strict=True)]
    assert 14 <= sum(whole) < 20
    assert all(kept or HANDLE.search(sent.text) for kept, sent in zip(whole, request[-20:], strict=True))


def test_a_result_made_of_other_blocks_gets_a_preview_and_reads_back_in_pages():
    blocks = [{"type": "search_result", "title": f"t{n}", "content": prose(400, n)} for n in range(30)]
    given = [*history(0), call("search", "c"), ToolMessage(blocks, tool_call_id="c")]
    preview = ContextPipeline(4_000).invoke(given)[-1].text
    text = read_back(given, HANDLE.search(preview)[0])
    assert prose(400, 0) in preview and all(block["content"] in text for block in blocks)


def test_one_threads_unexplained_overflow_does_not_shrink_a_known_window():
    error = Reply("Your input exceeds the context window of this model.", status=400)
    with Provider("responses", script=[error, "OK"]) as provider:
        agent, ours = build_agent("middleware", provider.model(), tools=[])
        ask(agent, talk(40), thread("unlucky"))
        ask(agent, prose(20_000), thread("other"))
    assert ours.telemetry("other").compactions == 0


@each_entry
def test_usage_that_adds_up_a_server_side_search_is_not_taken_for_the_requests_size(entry):
    searched = [{"type": "web_search_tool_result", "content": []}, {"type": "text", "text": "Found."}]
    usage = {"input_tokens": 40_000, "output_tokens": 5, "total_tokens": 40_005}
    driver, first = Driver(entry, model_limit=128_000, tools=[]), [HumanMessage("Search.")]
    driver.send(first)
    assert not driver.send(
        [*first, AIMessage(searched, usage_metadata=usage), HumanMessage(prose(45_000))]
    ).events.compactions


def test_thinking_is_stripped_when_a_template_sent_the_last_turn_in_other_words():
    prompt = ChatPromptTemplate(
        [MessagesPlaceholder("past"), ("user", "Context: a page. Question: {question}")]
    )
    with Provider("anthropic", thinking=True) as provider:
        chain, past = prompt | ContextPipeline(50_000) | provider.model(max_tokens=2_000), []
        for question in ("One?", "Two?", "Three?"):
            past += [HumanMessage(question), chain.invoke({"past": past[:], "question": question})]
    assert not provider.rejections


def test_a_limit_below_the_models_window_need_not_hold_its_longest_reply():
    class Roomy(Scripted):
        max_tokens: int = 128_000

    model, given = Roomy(profile={"max_input_tokens": 1_000_000}), [HumanMessage(prose(60_000))]
    assert ContextPipeline(150_000, model=model).invoke(given) == given


def test_threads_that_open_alike_each_get_their_background_summaries():
    config = ContextConfig(background_summaries=True)
    pipeline, opening = ContextPipeline(4_000, summarizer=numbered(), config=config), talk(2)[:-1]
    talks = [[*opening, HumanMessage(f"Topic {n}."), AIMessage("Yes."), *talk(60)] for n in range(3)]
    for length in range(7, len(talks[0]) + 1, 2):
        requests = [pipeline.invoke(each[:length]) for each in talks]
        time.sleep(0.01)  # a model call, during which the summariser works
    assert all("Edition" in shown(request) for request in requests)


def test_a_paused_thread_is_not_compacted_on_demand():
    agent, ours = build_agent("middleware", Scripted(script=job(3)), model_limit=8_000)
    agent.invoke({"messages": [TASK]}, thread(), interrupt_before=["tools"])
    with pytest.raises(ValueError, match="paused"):
        ours.compact(agent, thread())


def test_replies_that_hold_only_audio_are_not_empty():
    given = [
        HumanMessage("Sing."),
        AIMessage("", additional_kwargs={"audio": {"id": "a1"}}),
        HumanMessage("More."),
    ]
    assert ContextPipeline(8_000).invoke(given) == given


def test_recall_is_kept_if_the_user_lists_it_alone():
    model = Scripted()
    ask(build_agent("middleware", model, tools=[recall_context], model_limit=8_000)[0], TASK)
    assert [each["function"]["name"] for each in model.bound[0]] == ["recall_context"]


def test_a_state_object_is_read_and_an_entry_point_can_be_copied():
    class State(BaseModel):
        messages: list

    assert copy.deepcopy(ContextPipeline(8_000)).invoke(State(messages=["Hi"]))[0].text == "Hi"
    twin, model = copy.deepcopy(ContextMiddleware(model_limit=8_000)), Scripted()
    ask(create_agent(model, middleware=[twin]), TASK)
    assert model.bound == [[]]


def test_scanners_with_files_or_an_index_can_be_copied_after_use(tmp_path):
    search, offloader = SearchScanner(["The gate code is 7391."]), ToolOutputOffloadScanner(200, tmp_path)
    assert search.search([], "gate") == copy.deepcopy(search).search([], "gate") != []
    assert wire(offloader.invoke(history(1))) == wire(copy.deepcopy(offloader).invoke(history(1)))


@each_entry
def test_an_agent_can_be_described_in_json_schema(entry):
    agent, _ = build_agent(entry, Scripted(), model_limit=8_000)
    for schema in (agent.get_input_jsonschema(), agent.get_output_jsonschema()):
        assert "messages" in schema["properties"]


@pytest.mark.parametrize(
    "first", [ContextPipeline(8_000), TokenBudgetAuditor(), ContextLayers(model_limit=8_000)]
)
def test_a_chain_can_be_described_in_json_schema(first):
    assert '"object"' in json.dumps((first | Scripted()).get_input_jsonschema())
    assert first.get_output_jsonschema()["type"] == "array"


@each_entry
def test_each_message_and_tool_is_counted_once_and_a_long_history_off_the_event_loop(entry):
    counted = []

    def counter(text: str):
        counted.append((text, threading.current_thread()))
        return len(text.split())

    model = Scripted(script=job(5))
    agent, _ = build_agent(
        entry,
        model,
        tools=[read_file],
        model_limit=900_000,
        counter=counter,
        config=ContextConfig(strategy="none"),
    )
    ask(agent, talk(100), mode="async")
    assert [thread is threading.main_thread() for text, thread in counted if "Answer 7." in text] == [False]
    assert sum("Returns the text of a file" in text for text, _ in counted if isinstance(text, str)) <= 2


@pytest.mark.parametrize("alone", [AIMessage(""), SystemMessage("Be brief."), SystemMessage("")])
def test_a_history_with_no_turn_in_it_still_gives_a_valid_request(alone):
    assert_valid(ContextPipeline(8_000).invoke([alone]))


def test_a_result_answers_the_nearest_call_with_its_id():
    given = [*history(0), call("old", "same"), call("new", "same"), ToolMessage("Yes.", tool_call_id="same")]
    *_, reply, result = ContextPipeline(8_000).invoke(given)
    assert (reply.tool_calls[0]["name"], result.text) == ("new", "Yes.")


@pytest.mark.parametrize(
    "message",
    [
        HumanMessage([{"type": ["text"]}]),
        HumanMessage([{"type": "tool_result", "content": "Yes.", "tool_use_id": ["a"]}]),
        call("save", "c", cells={(1, 2): 3}),
        AIMessage("Yes.", response_metadata={"context_eng": "mine"}),
    ],
)
def test_a_message_that_no_provider_could_be_sent_is_named(message):
    with pytest.raises(ValueError, match=r"messages\[1\] cannot be read"):
        ContextPipeline(8_000).invoke([HumanMessage(TASK), message])


def test_blocks_of_any_shape_are_sent_or_named():
    chance = random.Random(1)
    values = [
        None,
        "",
        "rs_1",
        5,
        True,
        [],
        ["a"],
        {"data": "AAAA"},
        "data:image/png;base64,AAAA",
        prose(900),
    ]
    kinds = "text image file document tool_use function_call invalid_tool_call tool_result thinking reasoning"
    keys = "text id name input arguments call_id source base64 content extras summary tool_use_id function"
    roles = [HumanMessage, AIMessage, SystemMessage, partial(ToolMessage, tool_call_id="c0")]
    sent = 0
    for _ in range(400):
        fields = {key: chance.choice(values) for key in chance.sample(keys.split(), chance.randint(0, 4))}
        given = history(6)
        given.insert(
            place := chance.choice([1, 2, 13]),
            chance.choice(roles)([{"type": chance.choice(kinds.split()), **fields}]),
        )
        try:
            sent += tokens(ContextPipeline(3_000, scanners=[]).invoke(given)) < 3_000
            assert recall(given, "index")
        except ValueError as error:
            assert str(error).startswith(f"messages[{place}] ")
        except ContextDoesNotFit:
            assert given[place].type == "system"
    assert sent > 350
