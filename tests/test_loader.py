import copy
import csv
import io
import json
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import HumanMessage

from langchain_context_eng import LoadError, load_conversation, load_conversations, load_tools
from langchain_context_eng.messages.calls import calls_of
from langchain_context_eng.messages.content import attachments_of, text_of

from .saved_files import (
    ANTHROPIC,
    ANTHROPIC_TOOL,
    ARGS,
    ASK,
    CALL,
    EXPECTED,
    FORMATS,
    FUNCTION,
    ITEMS,
    LANGCHAIN,
    OPENAI,
    RESULT,
    SCHEMA,
    TEXT,
    TOOL,
    USE,
    WITH_TOOLS,
    as_lines,
    load,
    outline,
    record,
    reply,
    stream,
)
from .shared import RUNS, SHARED, load_run, needs_shared


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_conversation(name):
    conversation = load_conversation(stream(*FORMATS[name]))
    assert outline(conversation.messages) == EXPECTED
    assert conversation.messages[1].tool_calls == LANGCHAIN[1].tool_calls
    assert conversation.tools == ([TOOL] if name in WITH_TOOLS else [])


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


def test_calls_without_ids_are_paired_by_tool_and_order():
    def part(kind, name, **fields):
        return {kind: {"name": name, **fields}}

    calls = [part("functionCall", name, args={"n": n}) for n, name in enumerate("aba")]
    results = [
        part("functionResponse", name, response={"n": n}) for n, name in [(1, "b"), (0, "a"), (2, "a")]
    ]
    messages = load([{"role": "model", "parts": calls}, {"parts": results}] * 2)
    asked = {call.id: call.args for message in messages for call in calls_of(message)}
    assert len(asked) == 6
    assert all(asked[m.tool_call_id] == json.loads(m.content) for m in messages if m.type == "tool")


def test_sharegpt_has_its_prompt_calls_and_tools():
    said = {
        "human": "Rain?",
        "function_call": json.dumps(CALL["function"]),
        "observation": "Dry.",
        "gpt": "No.",
    }
    turns = [{"from": speaker, "value": text} for speaker, text in said.items()]
    read = load_conversation(
        stream([{"conversations": turns, "system": "Hi.", "tools": json.dumps([FUNCTION])}])
    )
    _, _, asked, result, _ = read.messages
    assert calls_of(asked) == [(result.tool_call_id, "weather", ARGS)] and read.tools == [TOOL]


def test_a_chains_newest_exchange_follows_its_history():
    messages = load({"input": "Snow?", "chat_history": OPENAI, "output": "No."})
    assert outline(messages) == [*EXPECTED, ("human", "Snow?"), ("ai", "No.")]


def test_a_shell_call_is_paired_with_its_output():
    shell = {"type": "local_shell_call", "call_id": "c1", "action": {"command": ["ls"]}}
    asked, result = load([shell, ITEMS[-1]])
    assert calls_of(asked) == [(result.tool_call_id, "local_shell", {"command": ["ls"]})]


def test_a_tools_typed_records_are_data_and_not_media():
    (result,) = load({"role": "tool", "content": [{"type": "file", "name": "a.csv"}]})
    assert result.content == '[{"type":"file","name":"a.csv"}]'


def test_foreign_media_and_thoughts_are_not_text():
    parts = [{"text": "Hm.", "thought": True}, {"inlineData": {"mimeType": "image/png", "data": "AAAA"}}]
    (message,) = load({"role": "model", "parts": parts})
    assert text_of(message) == ""
    assert attachments_of(message) == [{"type": "image", "base64": "AAAA", "mime_type": "image/png"}]


def test_a_data_set_gives_each_conversation_once():
    other = [{"role": "user", "content": "Snow?"}]
    read = load_conversations(stream({"messages": OPENAI[:1]}, {"messages": other}, {"messages": OPENAI}))
    assert [(each.name, len(each.messages)) for each in read] == [
        ("<stream> (line 2)", 1),
        ("<stream> (line 3)", 3),
    ]


def test_what_is_left_out_or_assumed_is_noted():
    state = load_conversation(stream({"messages": [ASK], "research": OPENAI}))
    assert state.notes == ["left out the 3 messages at research"]
    page = load_conversation(stream({"object": "list", "data": [reply(TEXT), ASK], "has_more": True}))
    assert page.messages[0].type == "human" and len(page.notes) == 2


@pytest.mark.parametrize(
    "values",
    [
        [{"messages": OPENAI, "seconds": [0, 60, 61]}],
        [
            record(m, timestamp=f"2026-03-01T09:{t}Z")
            for m, t in zip(ANTHROPIC, ["00:00", "01:00", "01:01"], strict=True)
        ],
        [{**m, "timestamp": 1_772_355_600_000 + t} for m, t in zip(OPENAI, [0, 60_000, 61_000], strict=True)],
        [
            {"values": {"messages": OPENAI[:length]}, "created_at": f"2026-03-01 09:{t}+01:00"}
            for length, t in [(3, "09:00"), (3, "01:01"), (2, "01:00"), (1, "00:00")]
        ],
    ],
)
def test_times_are_read(values):
    times = load_conversation(stream(*values)).times
    assert [time - times[0] for time in times] == [0, 60, 61]
    assert load_conversation(stream(OPENAI)).times == []


def test_plain_text_is_a_prompt_unless_its_name_says_otherwise(tmp_path):
    text = '[Role]\nYou are a clerk. Answer as {"count": 1}.'
    for name in ("prompt.md", "runs.csv", "run.json"):
        (tmp_path / name).write_text(text + "\n")
    assert outline(load_conversation(tmp_path / "prompt.md").messages) == [("system", text)]
    with pytest.raises(LoadError, match="export it as JSON"):
        load_conversation(tmp_path / "runs.csv")
    with pytest.raises(LoadError, match="not valid JSON"):
        load_conversation(tmp_path / "run.json")


def test_a_class_named_in_the_file_is_never_imported():
    with pytest.raises(LoadError, match="unknown role 'Canvas'"):
        load([{"lc": 1, "type": "constructor", "id": ["turtle", "Canvas"], "kwargs": {"content": ""}}])
    assert "turtle" not in sys.modules


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b" \n", "the file is empty"),
        (b"[]", "the file holds no messages"),
        (b'{"turns": []}', "unknown format: .*'turns'"),
        (b'{"turns": [{"role": "user", "content": "a"}]}', "unknown format: .*; turns looks like messages"),
        (
            b'{"input": "a", "log": [{"role": "user"}, {"role": "ai"}]}',
            "log: messages in a place that no known",
        ),
        (b"{\"messages\": [\"content='a' id='1'\"]}", r"messages\[0\]: .*`default=str`.*load.dumps"),
        (b"{'messages': [HumanMessage(content='a')]}", "not JSON, but Python's printed form"),
        (b'{"previous_response_id": "r1", "input": []}', "this request continues 'r1'"),
        (b'{"type": "thread.started"}\n{"type": "turn.started"}', "the file holds the events of `codex exec"),
        (
            b'[{"role": "ai", "content": "", "toolCalls": [{}]}]',
            r"\[0\]: the field 'toolCalls' is of no known",
        ),
        (b'{"run_type": "chain", "inputs": {"city": "a"}}', r"the trace holds no messages: .*\['city'\]"),
        (b'{"run_type": "llm", "name": "ChatOpenAI"}', "a model call holds no messages; export it with"),
        (
            b'{"type": "GENERATION", "traceId": "t", "input": "[{\\"ro"}',
            "input: holds JSON that is broken or cut",
        ),
        (b'{"run_type": "llm"}\n["user", "a"]', "line 2: this record is not LangSmith data"),
        (b"\x1f\x8b\x08", "not JSON, but a gzip file"),
        (b'My log\n{"role": "user", "content": "a"}', "line 1: not valid JSON"),
        (b'["user", "a"]\n["user", "b', "line 2: not valid JSON: Unterminated string starting at column 10"),
        (b'[\n["user", "a"],\n]', "line 1: not valid JSON: .* at line [23], column"),
        (b'["user", "a"]\n["user", "\xfc"]', "line 2: not valid utf-8 text"),
        (
            b'{"values": {"messages": [["user", "a"], 7]}}',
            r"values.messages\[1\]: a message must be an object",
        ),
        (b'[{"role": "user", "text": "a"}]', r"\[0\]: no 'content'"),
        (b'[["ro\\nbot", "a"]]', r"\[0\]: unknown role"),
        (b'[["ai", [{"toolUse": {}}]]]', r"\[0\]: a 'toolUse' block is of no known shape"),
        (b'[["ai", [{"type": "tool_use", "id": [1]}]]]', r"\[0\]: a call's 'id' must be a string"),
        (b'{"input": "a"}\n{"input": "b"}', "the file holds 2 different conversations"),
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


def test_geminis_schemas_become_json_schema():
    schema = {"type": "OBJECT", "enum": None, "properties": {"city": {"type": "STRING", "items": None}}}
    declared = {"function_declarations": [{**FUNCTION, "parameters": schema}], "google_search": None}
    assert load_tools(stream([declared])) == [TOOL]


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


@settings(max_examples=1000, derandomize=True, deadline=None, database=None)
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
def test_exported_shapes_hold_what_their_table_says():
    folder, refused = SHARED / "cases" / "formats", []
    for row in csv.DictReader((folder / "EXPECTED.tsv").read_text().splitlines(), delimiter="\t"):
        try:
            read = load_conversations(folder / row["file"])
        except LoadError:
            refused.append(row["file"])
            continue
        kinds = [
            kind for each in read for m in each.messages for kind in (m.type, *["calls"] * len(calls_of(m)))
        ]
        kinds += ["tool_schemas" for each in read for _ in each.tools]
        for kind in ("human", "ai", "tool", "calls", "system", "tool_schemas"):
            assert kinds.count(kind) == int(row[kind]), (row["file"], kind)
    assert refused == ["langgraph-default-str.json", "responses-continued.json"]  # the file lacks the facts


@needs_shared
def test_recorded_runs_load_as_langchain_reads_them():
    for path in RUNS:
        messages, tools = load_run(path)
        conversation = load_conversation(path)
        assert (outline(conversation.messages), conversation.tools) == (outline(messages), tools), path.name
    assert len(load_tools(SHARED / "transcripts" / "github-mcp-tools.json")) == 117
