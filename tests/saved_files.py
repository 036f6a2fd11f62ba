"""One short conversation, in each shape that people save."""

import io
import json

from langchain_core.load import dumpd
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, messages_to_dict

from langchain_context_eng import load_conversation
from langchain_context_eng.messages.calls import calls_of
from langchain_context_eng.messages.content import text_of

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


def gemini(call="functionCall", response="functionResponse", **unused):
    parts = [{"text": "Looking."}, {call: {"id": "c1", "name": "weather", "args": ARGS}}]
    return [
        {"role": "user", "parts": [{**unused, "text": "Rain?"}]},
        {"role": "model", "parts": [{**unused, **part} for part in parts]},
        {
            "role": "user",
            "parts": [{**unused, response: {"id": "c1", "name": "weather", "response": "Dry."}}],
        },
    ]


def otlp(attributes, **fields):
    boxed = [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()]
    return {"resourceSpans": [{"scopeSpans": [{"spans": [{"attributes": boxed, **fields}]}]}]}


ITEMS = [
    {"role": "user", "content": [{"type": "input_text", "text": "Rain?"}]},
    {"type": "reasoning", "id": "rs_1", "summary": []},
    {"type": "message", "role": "assistant", "content": [{**TEXT, "type": "output_text"}]},
    {"type": "function_call", "id": "fc_1", "call_id": "c1", **CALL["function"]},
    {"type": "function_call_output", "call_id": "c1", "output": "Dry."},
]
GEN_AI = [
    {"role": "user", "parts": [{"type": "text", "content": "Rain?"}]},
    {
        "role": "assistant",
        "parts": [
            {"type": "text", "content": "Looking."},
            {"type": "tool_call", "id": "c1", "name": "weather", "arguments": ARGS},
        ],
    },
    {"role": "tool", "parts": [{"type": "tool_call_response", "id": "c1", "response": "Dry."}]},
]
OPEN_INFERENCE = {
    "openinference.span.kind": "LLM",
    "llm.input_messages.0.message.role": "user",
    "llm.input_messages.0.message.content": "Rain?",
    "llm.input_messages.1.message.role": "assistant",
    "llm.input_messages.1.message.contents.0.message_content.text": "Looking.",
    "llm.input_messages.1.message.tool_calls.0.tool_call.id": "c1",
    "llm.input_messages.1.message.tool_calls.0.tool_call.function.name": "weather",
    "llm.input_messages.1.message.tool_calls.0.tool_call.function.arguments": json.dumps(ARGS),
    "llm.input_messages.2.message.role": "tool",
    "llm.input_messages.2.message.tool_call_id": "c1",
    "llm.input_messages.2.message.content": "Dry.",
    "llm.tools.0.tool.json_schema": json.dumps(TOOL),
}
GENERATION = {"type": "GENERATION", "traceId": "t", "input": [*OPENAI, {"role": "tool", "content": TOOL}]}
INVOKED = {"toolCallId": "c1", "toolName": "weather"}
SESSION = {"sessionId": "s", "projectHash": "p"}
RECORDED = {"id": "c1", "name": "weather", "args": ARGS, "result": gemini()[2]["parts"]}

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
            "input": ITEMS,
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
    "claude -p": [
        record(ASK, parent_tool_use_id=None),
        record(reply(TEXT, USE), parent_tool_use_id=None),
        record({"role": "user", "content": "A sub-agent's task"}, parent_tool_use_id="c1"),
        record(ANTHROPIC[2], parent_tool_use_id=None),
    ],
    "state with a tracer's words": [{"messages": OPENAI, "inputs": {}, "outputs": {}, "observations": []}],
    "messages with trace ids": [{**m.model_dump(), "trace_id": "t"} for m in LANGCHAIN],
    "listed items": [{"object": "list", "data": ITEMS[::-1]}],
    "listed items, ascending": [{"object": "list", "data": ITEMS}],
    "codex": [
        {"type": "session_meta", "payload": {"id": "s"}},
        *({"type": "response_item", "payload": item} for item in [*ITEMS, {"type": "ghost_snapshot"}]),
        {"type": "event_msg", "payload": {"type": "agent_message", "message": "Looking."}},
    ],
    "snapshot as a tuple": [[{"messages": OPENAI}, [], {"configurable": {}}, {}, None, None, [], []]],
    "stream of updates": [{"node": {"messages": [m]}, "quiet": None} for m in dumpd(LANGCHAIN)],
    "gemini": [{"contents": gemini(), "tools": [{"functionDeclarations": [FUNCTION]}]}],
    "gemini sdk": [gemini("function_call", "function_response", text=None, inline_data=None, thought=None)],
    "gemini cli": [
        SESSION,
        {"id": "1", "type": "user", "content": [{"text": "Rain?"}]},
        {"id": "2", "type": "gemini", "content": "Looking."},
        {"id": "2", "type": "gemini", "content": "Looking.", "toolCalls": [RECORDED]},
        {"id": "3", "type": "info", "content": "An update is ready."},
        {"$set": {"summary": "Weather"}},
    ],
    "bedrock": [
        {
            "messages": [
                {"role": "user", "content": [{"text": "Rain?"}, {"cachePoint": {"type": "default"}}]},
                reply(
                    {"text": "Looking."}, {"toolUse": {"toolUseId": "c1", "name": "weather", "input": ARGS}}
                ),
                {
                    "role": "user",
                    "content": [{"toolResult": {"toolUseId": "c1", "content": [{"text": "Dry."}]}}],
                },
            ],
            "toolConfig": {
                "tools": [
                    {
                        "toolSpec": {
                            "name": "weather",
                            "description": "Forecast.",
                            "inputSchema": {"json": SCHEMA},
                        }
                    },
                    {"cachePoint": {"type": "default"}},
                ]
            },
        }
    ],
    "vercel ui": [
        {"role": "user", "parts": [{"type": "text", "text": "Rain?"}]},
        {
            "role": "assistant",
            "parts": [
                {"type": "step-start"},
                TEXT,
                {"type": "data-progress", "data": 1},
                {"type": "tool-weather", "toolCallId": "c1", "state": "output-available"}
                | {"input": ARGS, "output": "Dry."},
            ],
        },
    ],
    "vercel ui 4": [
        ASK,
        {
            "role": "assistant",
            "content": "Looking.",
            "parts": [
                TEXT,
                {"type": "tool-invocation", "toolInvocation": {**INVOKED, "args": ARGS, "result": "Dry."}},
            ],
        },
    ],
    "vercel model": [
        ASK,
        reply(TEXT, {"type": "tool-call", **INVOKED, "input": ARGS}),
        {
            "role": "tool",
            "content": [{"type": "tool-result", **INVOKED, "output": {"type": "text", "value": "Dry."}}],
        },
    ],
    "atif": [
        {
            "schema_version": "ATIF-v1.7",
            "agent": {"tool_definitions": [TOOL]},
            "steps": [
                {"source": "user", "message": "Rain?"},
                {
                    "source": "agent",
                    "message": "Looking.",
                    "tool_calls": [{"tool_call_id": "c1", "function_name": "weather", "arguments": ARGS}],
                    "observation": {"results": [{"source_call_id": "c1", "content": "Dry."}]},
                },
            ],
        }
    ],
    "langsmith example": [{"inputs": {"messages": [ASK]}, "outputs": {"messages": dumpd(LANGCHAIN)}}],
    "langsmith node": [
        {"run_type": "chain", "inputs": {"messages": OPENAI[:2]}, "outputs": {"messages": OPENAI[2:]}}
    ],
    "langsmith wrapped client": [{"run_type": "llm", "inputs": {"messages": OPENAI, "tools": [TOOL]}}],
    "langfuse page": [{"data": [GENERATION], "meta": {}}],
    "langfuse download": [
        {
            "trace": {"id": "t", "input": None, "output": json.dumps(json.dumps({"messages": OPENAI}))},
            "observations": [{**GENERATION, "input": json.dumps(GENERATION["input"])}],
        }
    ],
    "gen_ai messages": [GEN_AI],
    "gen_ai otlp": [
        otlp({"gen_ai.input.messages": json.dumps(GEN_AI), "gen_ai.tool.definitions": json.dumps([FUNCTION])})
    ],
    "gen_ai event": [
        {"name": "chat", "attributes": {}, "events": [{"attributes": {"gen_ai.input.messages": GEN_AI}}]}
    ],
    "openinference": [{"name": "llm", "attributes": OPEN_INFERENCE}],
    "phoenix rows": [{"context.span_id": "1", **{f"attributes.{k}": v for k, v in OPEN_INFERENCE.items()}}],
}
WITH_TOOLS = {"openai body", "anthropic", "responses", "gemini", "bedrock", "atif", "gen_ai otlp"}
WITH_TOOLS |= {
    "langsmith wrapped client",
    "langfuse page",
    "langfuse download",
    "openinference",
    "phoenix rows",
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
