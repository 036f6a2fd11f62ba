import copy
import io
import json
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.load import dumpd
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, messages_to_dict

from langchain_context_eng import LoadError, load_conversation, load_tools
from langchain_context_eng.messages.calls import calls_of
from langchain_context_eng.messages.content import attachments_of, text_of

from .shared import RUNS, SHARED, load_run, needs_shared

ARGS = {"city": "Zürich"}
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
FUNCTION = {"name": "weather", "description": "Forecast.", "parameters": SCHEMA}
TOOL = {"type": "function", "function": FUNCTION}
ANTHROPIC_TOOL = {"name": "weather", "description": "Forecast.", "input_schema": SCHEMA}
ASK = {"role": "user", "content": "Rain?"}
TEXT = {"type": "text", "text": "Looking."}
USE = {"type": "tool_use", "id": "c1", "name": "weather", "input": ARGS}
RESULT = {"type": "tool_result", "tool_use_id": "c1", "content": "Dry."}
CALL = {"id": "c1", "type": "function", "function": {"name": "weather", "arguments": json.dumps(ARGS)}}
OPENAI = [
    ASK,
    {"role": "assistant", "content": "Looking.", "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c1", "content": "Dry."},
]
ANTHROPIC = [ASK, {"role": "assistant", "content": [TEXT, USE]}, {"role": "user", "content": [RESULT]}]
LANGCHAIN = [
    HumanMessage("Rain?", id="1"),
    AIMessage("Looking.", id="2", tool_calls=[{"id": "c1", "name": "weather", "args": ARGS}]),
    ToolMessage("Dry.", id="3", tool_call_id="c1"),
]
EXPECTED = [("human", "Rain?"), ("ai", "Looking.", ("c1", "weather", ARGS)), ("tool", "Dry.", "c1")]


def record(message, **fields):
    return {"type": message["role"], "message": message, **fields}


def reply(*blocks, **fields):
    return {"role": "assistant", "id": "msg_1", "content": list(blocks), **fields}


# Each is the list of top-level values in a file.
FORMATS = {
    "openai list": [OPENAI],
    "openai body": [{"messages": OPENAI, "tools": [TOOL]}],
    "batch request": [{"custom_id": "1", "body": {"messages": OPENAI}}],
    "json lines": OPENAI,
    "request log": [{"messages": OPENAI[:1]}, {"messages": OPENAI}],
    "anthropic": [{"messages": ANTHROPIC, "tools": [ANTHROPIC_TOOL]}],
    "responses": [
        {
            "input": [
                {"role": "user", "content": [{"type": "input_text", "text": "Rain?"}]},
                {"type": "reasoning", "id": "rs_1", "summary": []},
                {"type": "message", "role": "assistant", "content": [{**TEXT, "type": "output_text"}]},
                {"type": "function_call", "id": "fc_1", "call_id": "c1", **CALL["function"]},
                {"type": "function_call_output", "call_id": "c1", "output": "Dry."},
            ],
            "tools": [{"type": "function", **FUNCTION}],
        }
    ],
    "dumpd": [dumpd(LANGCHAIN)],
    "messages_to_dict": [messages_to_dict(LANGCHAIN)],
    "callback batch": [{"messages": [dumpd(LANGCHAIN)]}],
    "thread state": [{"values": {"messages": [m.model_dump() for m in LANGCHAIN]}, "next": []}],
    "state history": [[{"values": {"messages": OPENAI}}, {"values": {"messages": [["user", "Rain?"]]}}]],
    "swe-agent": [{"history": [*OPENAI[:2], {"role": "tool", "tool_call_ids": ["c1"], "content": "Dry."}]}],
    "claude code": [
        {"type": "summary", "summary": "Weather"},
        record(ASK, uuid="a"),
        record(ASK, uuid="a"),
        record(reply(TEXT, usage={"input_tokens": 1})),
        record({"role": "user", "content": "A sub-agent's task"}, isSidechain=True),
        record(reply(USE)),
        {"type": "system", "content": "Running a hook"},
        record(ANTHROPIC[2]),
    ],
    "pi": [
        {"type": "session"},
        record(ASK, type="message"),
        record(reply(TEXT, {"type": "toolCall", "id": "c1", "name": "weather", "arguments": ARGS})),
        record({"role": "toolResult", "toolCallId": "c1", "content": "Dry."}, type="message"),
    ],
}


def as_lines(*values):
    return "\n".join(json.dumps(value, ensure_ascii=False) for value in values)


def stream(*values):
    return io.BytesIO(as_lines(*values).encode())


def load(*values):
    return load_conversation(stream(*values)).messages


def outline(messages):
    return [
        (m.type, text_of(m), *calls_of(m), *([m.tool_call_id] if m.type == "tool" else [])) for m in messages
    ]


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_conversation(name):
    conversation = load_conversation(stream(*FORMATS[name]))
    assert outline(conversation.messages) == EXPECTED
    assert conversation.messages[1].tool_calls == LANGCHAIN[1].tool_calls
    assert conversation.tools == ([TOOL] if name in ("openai body", "anthropic", "responses") else [])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_files_from_windows_load(tmp_path, encoding):
    path = tmp_path / "log.txt"
    path.write_bytes(as_lines(*ANTHROPIC).replace("\n", "\r\n\r\n").encode(encoding))
    conversation = load_conversation(path)
    assert (conversation.name, outline(conversation.messages)) == (str(path), EXPECTED)


@pytest.mark.parametrize(
    "body",
    [
        {"system": [{"type": "text", "text": "Be brief."}], "messages": [ASK]},
        {"instructions": "Be brief.", "input": "Rain?"},
        [{"role": "developer", "content": "Be brief."}, ASK],
    ],
)
def test_the_system_prompt_comes_first(body):
    assert outline(load(body)) == [("system", "Be brief."), ("human", "Rain?")]


def test_a_broken_history_is_not_repaired():
    cut = {"id": "c1", "function": {"name": "weather", "arguments": '{"city": "Z'}}
    messages = load(
        {"role": "assistant", "content": None, "tool_calls": [CALL, CALL, cut]},
        {"role": "user", "content": [TEXT, RESULT]},
        {"role": "system", "content": ""},
        {"role": "tool", "content": {"rows": 0}},
    )
    call = ("c1", "weather", ARGS)
    assert outline(messages) == [
        ("ai", "", call, call, ("c1", "weather", '{"city": "Z')),
        ("human", "Looking."),
        ("tool", "Dry.", "c1"),
        ("system", ""),
        ("tool", '{"rows":0}', ""),
    ]


def test_thinking_errors_and_cache_marks_are_kept():
    thinking = {"type": "thinking", "thinking": "Hm.", "signature": "sig"}
    mark = {"cache_control": {"type": "ephemeral"}}
    ai, result = load(
        reply(thinking, USE), {"role": "user", "content": [{**RESULT, **mark, "is_error": True}]}
    )
    assert ai.content[0] == thinking
    assert (result.status, result.content) == ("error", [{"type": "text", "text": "Dry.", **mark}])


def test_a_reply_logged_around_a_result_is_one_turn():
    second = {**USE, "id": "c2"}
    messages = load(record(reply(USE)), record(ANTHROPIC[2]), record(reply(second)))
    assert [m.type for m in messages] == ["ai", "tool"]
    assert [call["id"] for call in messages[0].tool_calls] == ["c1", "c2"]


def test_no_log_record_with_a_message_is_skipped():
    lines = as_lines(*(record(message, type="Turn") for message in ANTHROPIC)).replace("\n", "\r")
    assert outline(load_conversation(io.BytesIO(lines.encode())).messages) == EXPECTED


def test_a_sub_agents_own_log_loads():
    messages = load(
        record(ASK, isSidechain=True, uuid="a"),
        record({"role": "user", "content": "Another task"}, isSidechain=True, uuid="x"),
        record(reply(TEXT), isSidechain=True, uuid="b", parentUuid="a"),
    )
    assert outline(messages) == [("human", "Rain?"), ("ai", "Looking.")]


@pytest.mark.parametrize(
    "usage",
    [
        {"input_tokens": 10, "cache_read_input_tokens": 90, "output_tokens": 5},
        {"input": 10, "cacheRead": 90, "output": 5},
        {"input": "10", "cacheRead": 90.0, "cacheWrite": "0", "output": 5},
        {"prompt_tokens": 100, "prompt_tokens_details": {"cached_tokens": 90}, "completion_tokens": 5},
        {"input_tokens": 100, "input_tokens_details": {"cached_tokens": 90}, "output_tokens": 5},
    ],
)
def test_input_usage_includes_cached_tokens(usage):
    read = load(reply(TEXT, usage=usage))[0].usage_metadata
    assert (read["input_tokens"], read["output_tokens"]) == (100, 5)
    assert read["input_token_details"]["cache_read"] == 90


def test_a_class_named_in_the_file_is_never_imported():
    with pytest.raises(LoadError, match="unknown role 'Canvas'"):
        load([{"lc": 1, "type": "constructor", "id": ["turtle", "Canvas"], "kwargs": {"content": ""}}])
    assert "turtle" not in sys.modules


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b" \n", "the file is empty"),
        (b"[]", "the file holds no messages"),
        (b'{"contents": []}', "unknown format: .*'contents'"),
        (b'["user", "a"]\n["user", "b', "line 2: not valid JSON: Unterminated string starting at column 10"),
        (b'[\n["user", "a"],\n]', "line 1: not valid JSON: .* at line [23], column"),
        (b'["user", "a"]\n["user", "\xfc"]', "line 2: not valid utf-8 text"),
        (
            b'{"values": {"messages": [["user", "a"], 7]}}',
            r"values.messages\[1\]: a message must be an object",
        ),
        (b'[{"role": "user", "parts": []}]', r"\[0\]: no 'content'"),
        (b'[["ro\\nbot", "a"]]', r"\[0\]: unknown role"),
        (b'[["ai", [{"toolUse": {}}]]]', r"\[0\]: 'toolUse' blocks are not supported"),
        (b'[["ai", [{"type": "tool_use", "id": [1]}]]]', r"\[0\]: a call's 'id' must be a string"),
        (b'{"input": "a"}\n{"input": "b"}', "line 2: a different conversation from the one at line 1"),
        (b'{"input": "a", "tools": [{}]}', r"tools\[0\]: not a tool definition"),
        (b"[" * 101 + b"]" * 101, "line 1: nested too deeply: the limit is 100 levels"),
        (b"[" * 100_000, "line 1: nested too deeply"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_errors_are_one_line_with_file_and_place(data, message):
    with pytest.raises(LoadError, match=rf"\A<stream>: {message}.*\Z"):
        load_conversation(io.BytesIO(data))


def test_missing_and_oversized_files_are_refused(tmp_path):
    path = tmp_path / "run.json"
    with pytest.raises(LoadError, match=r"run\.json: No such file"):
        load_conversation(path)
    with path.open("wb") as file:
        file.truncate(256 * 2**20 + 1)
    with pytest.raises(LoadError, match="limit of 256 MiB"):
        load_conversation(path)


@pytest.mark.parametrize("source", [io.StringIO("[]"), OPENAI])
def test_a_wrong_kind_of_source_is_named(source):
    with pytest.raises(TypeError, match="binary"):
        load_conversation(source)


@pytest.mark.parametrize(
    "saved",
    [
        [TOOL],
        [FUNCTION],
        {"tools": [ANTHROPIC_TOOL]},
        {"result": {"tools": [{"name": "weather", "description": "Forecast.", "inputSchema": SCHEMA}]}},
    ],
)
def test_tools_become_openai_schemas(saved):
    assert load_tools(stream(saved)) == [TOOL]


def test_a_providers_own_tool_gets_a_name():
    assert load_tools(stream([{"type": "web_search"}]))[0]["function"]["name"] == "web_search"


def test_messages_are_not_taken_for_tools():
    with pytest.raises(LoadError, match="not a tool definition"):
        load_tools(stream([HumanMessage("Hi", name="ann").model_dump()]))


def slots(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots(value[key])


WORDS = sorted({w for v, key in slots(FORMATS) for w in (key, v[key]) if isinstance(w, str)})
junk = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["", *WORDS]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(WORDS), inner, max_size=3),
    max_leaves=4,
)


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(list(FORMATS)), st.data())
def test_a_damaged_file_loads_or_gets_a_clear_error(name, data):
    values = copy.deepcopy(FORMATS[name])
    for _ in range(data.draw(st.integers(1, 3))):
        places = list(slots(values))
        holder, key = places[data.draw(st.integers(0, len(places) - 1))]
        if isinstance(holder, dict):
            key = data.draw(st.just(key) | st.sampled_from(WORDS))
        holder[key] = data.draw(junk)
    raw = as_lines(*values).encode()
    raw = raw[: data.draw(st.sampled_from([None, None, None, len(raw) // 2]))]
    for read in (
        load_tools,
        lambda file: [attachments_of(m) + outline([m]) for m in load_conversation(file).messages],
    ):
        try:
            read(io.BytesIO(raw))
        except LoadError as error:
            assert str(error).startswith("<stream>: ") and str(error).isprintable()


@needs_shared
@pytest.mark.parametrize(
    ("name", "roles", "calls", "tools"),
    [
        ("anthropic-parallel-tools.json", "shatttt", 4, 1),
        ("anthropic-thinking.json", "hat", 1, 1),
        ("claude-code-sidechains.jsonl", "hhatatttattt" + "at" * 6 + "a", 13, 0),
        ("claude-code.jsonl", "hhhhatatahh", 2, 0),
        ("langchain-serialised.json", "hatata", 2, 0),
        ("langgraph-thread-state.json", "hsatataa" + ("hs" + "at" * 5 + "a") * 2, 12, 0),
        ("openai-messages.json", "shahahatatahatahatahatatatahatah", 8, 0),
        ("openai-request-log.json", "sh" + "at" * 5, 5, 3),
        ("pi.jsonl", "hattata", 3, 0),
        ("swe-agent.traj", "sh" + "at" * 4, 4, 0),
    ],
)
def test_real_files(name, roles, calls, tools):
    conversation = load_conversation(SHARED / "transcripts" / "saved" / name)
    made = [call.id for message in conversation.messages for call in calls_of(message)]
    assert "".join(message.type[0] for message in conversation.messages) == roles
    assert made == [message.tool_call_id for message in conversation.messages if message.type == "tool"]
    assert (len(made), len(conversation.tools)) == (calls, tools)


@needs_shared
def test_recorded_runs_load_as_langchain_reads_them():
    for path in RUNS:
        messages, tools = load_run(path)
        conversation = load_conversation(path)
        assert (outline(conversation.messages), conversation.tools) == (outline(messages), tools), path.name
    assert len(load_tools(SHARED / "transcripts" / "github-mcp-tools.json")) == 117
