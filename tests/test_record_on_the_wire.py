"""The record of folded steps is a call that the model never made. Each provider must still take it."""

import json
import re
from itertools import pairwise

import pytest
from langchain_aws import ChatBedrockConverse
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_deepseek import ChatDeepSeek
from langchain_google_genai import ChatGoogleGenerativeAI
from langchain_openai import ChatOpenAI
from langchain_openrouter import ChatOpenRouter
from langgraph.checkpoint.memory import InMemorySaver

from langchain_context_eng import ContextPipeline

from .providers import Provider, Reply
from .providers.loopback import Loopback
from .support import ask, build_agent, each_entry, prose, read_file, tool_loop, write_file

TURNS, STEPS = 3, 5
WINDOW = 2_000
CHAT_ENDING = {"id": "x", "object": "chat.completion", "created": 1, "model": "m", "system_fingerprint": "f"}


class Server(Loopback):
    """Answers `STEPS` requests with a call, then one with text. A subclass asserts its provider's rules."""

    def __init__(self):
        self.requests = []

    def respond(self, path, body):
        self.requests.append(body)
        try:
            self.check(body)
        except Exception as broken:  # a client would retry a 500
            self.crashes.append(broken)
            return 400, {"error": {"code": 400, "message": "Invalid role."}}
        number = len(self.requests)
        return 200, self.answer(number, {"path": f"{number}.py"} if number % (STEPS + 1) else None)


class ChatServer(Server):
    def extras(self, number):
        return {}

    def answer(self, number, arguments):
        function = {"name": "read_file", "arguments": json.dumps(arguments)}
        calls = [{"id": f"c{number:08}", "type": "function", "function": function}]
        said = {"content": "", "tool_calls": calls} if arguments else {"content": prose(80, number)}
        message = {"role": "assistant", **said, **self.extras(number)}
        return CHAT_ENDING | {"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}


class Mistral(ChatServer):
    def model(self):
        return ChatOpenAI(base_url=self.url, model="devstral", api_key="unused", max_retries=0)

    def check(self, body):
        turns = body["messages"]
        spoken = [t["role"] for t in turns if t["role"] in ("user", "assistant") and not t.get("tool_calls")]
        assert spoken == (["user", "assistant"] * len(spoken))[: len(spoken)]
        assert ("tool", "user") not in pairwise(turn["role"] for turn in turns)
        assert all(re.fullmatch("[a-zA-Z0-9]{9}", c["id"]) for t in turns for c in t.get("tool_calls", ()))


class PassingReasoningBack(ChatDeepSeek):
    """The client does not, so those who use thinking with tools add this."""

    def _get_request_payload(self, input_, **options):
        payload = super()._get_request_payload(input_, **options)
        for message, sent in zip(input_, payload["messages"], strict=True):
            sent["reasoning_content"] = message.additional_kwargs.get("reasoning_content")
        return payload


class DeepSeek(ChatServer):
    def model(self):
        return PassingReasoningBack(
            model="deepseek-flash", api_base=self.url, api_key="unused", max_retries=0
        )

    def extras(self, number):
        return {"reasoning_content": prose(60, number)}

    def check(self, body):
        assert all(turn["reasoning_content"] for turn in body["messages"] if turn["role"] == "assistant")


class GeminiThroughOpenRouter(ChatServer):
    def model(self):
        return ChatOpenRouter(
            model="google/gemini-3.5-flash", base_url=self.url, api_key="unused", max_retries=0
        )

    def extras(self, number):
        detail = {
            "type": "reasoning.encrypted",
            "data": "c2ln",
            "id": f"c{number:08}",
            "format": "google-gemini-v1",
        }
        return {"reasoning_details": [detail]}

    def check(self, body):
        for turn in body["messages"]:
            if calls := turn.get("tool_calls"):
                assert turn["reasoning_details"][0]["id"] == calls[0]["id"]


class Gemini(Server):
    def model(self):
        return ChatGoogleGenerativeAI(
            model="gemini-3.5-flash", base_url=self.url, api_key="unused", max_retries=0
        )

    def answer(self, number, arguments):
        call = {"functionCall": {"name": "read_file", "args": arguments}, "thoughtSignature": "c2ln"}
        content = {"role": "model", "parts": [call if arguments else {"text": prose(80, number)}]}
        return {"candidates": [{"content": content, "finishReason": "STOP"}]}

    def check(self, body):
        turns = body["contents"]
        opening = max(n for n, t in enumerate(turns) if t["role"] == "user" and "text" in t["parts"][0])
        for place, turn in enumerate(turns):
            if calls := [part for part in turn["parts"] if "functionCall" in part]:
                results = [part["functionResponse"]["name"] for part in turns[place + 1]["parts"]]
                assert place and turns[place - 1]["role"] == "user"
                assert results == [call["functionCall"]["name"] for call in calls]
                assert place < opening or calls[0]["thoughtSignature"]


class Bedrock(Server):
    def model(self):
        keys = {"aws_access_key_id": "unused", "aws_secret_access_key": "unused", "region_name": "us-east-1"}
        return ChatBedrockConverse(
            model="us.meta.llama4-maverick-17b-instruct-v1:0", base_url=self.url, **keys
        )

    def answer(self, number, arguments):
        call = {"toolUse": {"toolUseId": f"tooluse_{number}", "name": "read_file", "input": arguments}}
        message = {"role": "assistant", "content": [call if arguments else {"text": prose(80, number)}]}
        usage = {"inputTokens": 0, "outputTokens": 0, "totalTokens": 0}
        return {
            "output": {"message": message},
            "stopReason": "end_turn",
            "usage": usage,
            "metrics": {"latencyMs": 1},
        }

    def check(self, body):
        turns = body["messages"]
        assert [turn["role"] for turn in turns] == ["user", "assistant"] * (len(turns) // 2) + ["user"]
        tools = {tool["toolSpec"]["name"] for tool in body["toolConfig"]["tools"]}
        for reply, following in zip(turns[1::2], turns[2::2], strict=True):
            calls = [block["toolUse"] for block in reply["content"] if "toolUse" in block]
            results = [block.get("toolResult", {}).get("toolUseId") for block in following["content"]]
            assert not calls or results == [call["toolUseId"] for call in calls]
            assert {call["name"] for call in calls} <= tools
        assert all(block["text"].strip() for turn in turns for block in turn["content"] if "text" in block)


def converse(agent):
    for turn in range(TURNS):
        ask(agent, f"Look at part {turn}. {prose(30, turn)}")


def without_recall(model):
    """The record is then quoted inside a message."""
    tools = [read_file, write_file]
    pipeline = ContextPipeline(WINDOW, model=model, tools=tools)
    chain = (lambda state: state["messages"]) | pipeline | model.bind_tools(tools)
    return tool_loop(chain, tools, InMemorySaver())


def agent_for(model, recall):
    return build_agent("middleware", model, model_limit=WINDOW)[0] if recall else without_recall(model)


@pytest.mark.parametrize("recall", [True, False])
@pytest.mark.parametrize("kind", [Mistral, DeepSeek, Gemini, GeminiThroughOpenRouter, Bedrock])
def test_the_record_keeps_each_providers_rules(kind, recall):
    with kind() as server:
        converse(agent_for(server.model(), recall))
    assert "context_record" in json.dumps(server.requests[-1])


@pytest.mark.parametrize("recall", [True, False])
@pytest.mark.parametrize(
    ("kind", "thinking"), [("responses", True), ("anthropic", True), ("anthropic", "adaptive")]
)
def test_the_record_leaves_reasoning_valid(kind, thinking, recall):
    def script(body):
        number = len(provider.requests)
        return (
            Reply(calls=[("read_file", {"path": f"{number}.py"})])
            if number % (STEPS + 1)
            else prose(80, number)
        )

    with Provider(kind, script=script, thinking=thinking) as provider:
        converse(agent_for(provider.model(), recall))
    assert not provider.rejections and "context_record" in json.dumps(provider.requests[-1])


@each_entry
def test_a_late_system_message_does_not_upset_whose_turn_it_is(entry):
    made = AIMessage("", tool_calls=[{"id": "c00000000", "name": "read_file", "args": {"path": "a"}}])
    given = [
        HumanMessage("Hi."),
        AIMessage("Hello."),
        SystemMessage("One."),
        HumanMessage("Read."),
        SystemMessage("Two."),
    ]
    given += [made, ToolMessage("Text.", tool_call_id="c00000000"), SystemMessage("Three.")]
    with Mistral() as server:
        model = server.model()
        ask(
            build_agent(
                entry, model, model_limit=50_000, **({} if entry == "middleware" else {"model": model})
            )[0],
            given,
        )
    assert re.search(r"One\..*Read\..*Two\..*Text\..*Three\.", json.dumps(server.requests[0]["messages"]))
