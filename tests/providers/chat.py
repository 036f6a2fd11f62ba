"""OpenAI's chat completions, and llama.cpp's server, which imitates them."""

import json

from langchain_openai import ChatOpenAI

from .wire import is_blank, pieces, require, require_unique, require_user_first


class Chat:
    path = "/v1/chat/completions"

    def __init__(self, thinking):
        self.thinking = thinking

    def model(self, url, **options):
        return ChatOpenAI(**{"base_url": f"{url}/v1", "stream_usage": True, **options})

    def prompt(self, body):
        """The parts that the model reads, in order, and how many of them may be cached."""
        parts = [*body.get("tools", ()), *body["messages"]]
        return parts, len(parts)

    def check(self, body):
        messages = body["messages"]
        require_user_first(message["role"] for message in messages)
        ids = [call["id"] for message in messages for call in message.get("tool_calls") or ()]
        require(all(ids), "Invalid 'tool_calls.id': empty string.")
        require_unique(ids, "Duplicate value for 'tool_call_id'")
        waiting = []
        for index, message in enumerate(messages):
            if message["role"] == "tool":
                require(
                    message["tool_call_id"] in waiting,
                    "Invalid parameter: messages with role 'tool' must be a response to a preceeding "
                    "message with 'tool_calls'.",
                )
                waiting.remove(message["tool_call_id"])
                continue
            _require_answered(waiting)
            waiting = [call["id"] for call in message.get("tool_calls") or ()]
            require(
                waiting or not is_blank(message["content"]), f"messages[{index}] must have non-empty content"
            )
        _require_answered(waiting)

    def check_size(self, body, tokens, window):
        reply = body.get("max_completion_tokens") or body.get("max_tokens") or 0
        asked = f"you requested {tokens + reply} tokens ({tokens} in the messages, {reply} in the completion)"
        require(
            tokens + reply <= window,
            f"This model's maximum context length is {window} tokens. However, "
            f"{asked if tokens <= window else f'your messages resulted in {tokens} tokens'}. "
            "Please reduce the length of the messages.",
            code="context_length_exceeded",
            param="messages",
        )

    def error(self, fields):
        return {"error": fields}

    def answer(self, body, reply, usage, number):
        calls = [
            {"id": id_, "type": "function", "function": {"name": name, "arguments": json.dumps(args)}}
            for name, args, id_ in reply.calls
        ]
        message = {"role": "assistant", "content": reply.text or None, "tool_calls": calls or None}
        finish = "tool_calls" if calls and reply.finish == "stop" else reply.finish
        return {
            "id": f"chatcmpl-{number}",
            "object": "chat.completion",
            "created": 0,
            "model": body["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": finish}],
            "usage": {
                "prompt_tokens": usage.input,
                "completion_tokens": usage.output,
                "total_tokens": usage.input + usage.output,
                "prompt_tokens_details": {"cached_tokens": usage.cache_read},
            },
        }

    def stream(self, body, answer):
        (choice,) = answer["choices"]
        base = {**answer, "object": "chat.completion.chunk", "usage": None}

        def chunk(delta, finish=None):
            return {**base, "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

        yield chunk({"role": "assistant", "content": ""})
        for piece in pieces(choice["message"]["content"] or ""):
            yield chunk({"content": piece})
        for index, call in enumerate(choice["message"]["tool_calls"] or ()):
            yield chunk(
                {"tool_calls": [{**call, "index": index, "function": {**call["function"], "arguments": ""}}]}
            )
            for piece in pieces(call["function"]["arguments"]):
                yield chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
        yield chunk({}, choice["finish_reason"])
        if body.get("stream_options", {}).get("include_usage"):
            yield {**base, "choices": [], "usage": answer["usage"]}
        yield "[DONE]"


class LlamaCpp(Chat):
    def check_size(self, body, tokens, window):
        require(
            tokens < window,
            f"request ({tokens} tokens) exceeds the available context size ({window} tokens), "
            "try increasing it",
            type="exceed_context_size_error",
            code=400,
            n_prompt_tokens=tokens,
            n_ctx=window,
        )


def _require_answered(waiting):
    require(
        not waiting,
        "An assistant message with 'tool_calls' must be followed by tool messages responding to each "
        f"'tool_call_id'. The following tool_call_ids did not have response messages: {', '.join(waiting)}",
    )
