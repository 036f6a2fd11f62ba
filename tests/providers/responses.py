"""OpenAI's Responses API."""

import json

from .chat import Chat
from .wire import is_blank, pieces, require, require_unique, require_user_first


class Responses(Chat):
    path = "/v1/responses"

    def __init__(self, thinking):
        super().__init__(thinking)
        self._follower = {}  # each reasoning item's id, to the id of the item that came after it
        self._stored = {}

    def model(self, url, **options):
        return super().model(url, **{"use_responses_api": True, **options})

    def _items(self, body):
        items = body["input"]
        items = [{"role": "user", "content": items}] if isinstance(items, str) else items
        return [*self._stored.get(body.get("previous_response_id"), ()), *items]

    def prompt(self, body):
        instructions = [body["instructions"]] if body.get("instructions") else []
        parts = [*body.get("tools", ()), *instructions, *self._items(body)]
        return parts, len(parts)

    def check(self, body):
        items = self._items(body)
        require_user_first(item.get("role", "assistant") for item in items)
        calls = [item["call_id"] for item in items if item.get("type") == "function_call"]
        require(all(calls), "Invalid 'call_id': empty string.")
        require_unique(calls, "Duplicate function call found with call_id")
        require_unique([item["id"] for item in items if item.get("id")], "Duplicate item found with id")
        waiting = []
        for index, item in enumerate(items):
            if item.get("type") == "function_call":
                waiting.append(item["call_id"])
            elif item.get("type") == "function_call_output":
                require(
                    item["call_id"] in waiting,
                    f"No tool call found for function call output with call_id {item['call_id']}.",
                )
                waiting.remove(item["call_id"])
            elif "role" in item:
                require(not is_blank(item["content"]), f"input[{index}] must have non-empty content")
                if item["role"] != "assistant":
                    _require_answered(waiting)
        _require_answered(waiting)
        self._check_reasoning(items)

    def _check_reasoning(self, items):
        leader = {after: reasoning for reasoning, after in self._follower.items()}
        for before, item, after in zip([{}, *items], items, [*items[1:], {}], strict=False):
            id_ = item.get("id")
            if item.get("type") == "reasoning":
                # One that this server did not write needs only some output of the model after it.
                follows = after.get("type") == "function_call" or after.get("role") == "assistant"
                require(
                    follows and self._follower.get(id_) in (None, after.get("id")),
                    f"Item '{id_}' of type 'reasoning' was provided without its required following item.",
                )
            require(
                leader.get(id_) in (None, before.get("id")),
                f"Item '{id_}' of type '{item.get('type')}' was provided without its required 'reasoning' "
                f"item: '{leader.get(id_)}'.",
            )

    def check_size(self, body, tokens, window):
        require(
            tokens <= window,
            "Your input exceeds the context window of this model. Please adjust your input and try again.",
            code="context_length_exceeded",
            param="input",
        )

    def answer(self, body, reply, usage, number):
        output = []
        if reply.text:
            content = [{"type": "output_text", "text": reply.text, "annotations": []}]
            output.append({"type": "message", "id": f"msg_{number}", "role": "assistant", "content": content})
        for index, (name, args, id_) in enumerate(reply.calls):
            call = {"call_id": id_, "name": name, "arguments": json.dumps(args)}
            output.append({"type": "function_call", "id": f"fc_{number}_{index}", **call})
        if self.thinking and output:
            self._follower[f"rs_{number}"] = output[0]["id"]
            summary = [{"type": "summary_text", "text": f"Thinking about step {number}."}]
            output.insert(0, {"type": "reasoning", "id": f"rs_{number}", "summary": summary})
        self._stored[f"resp_{number}"] = [*self._items(body), *output]
        cut = reply.finish == "length"
        return {
            "id": f"resp_{number}",
            "object": "response",
            "created_at": 0,
            "model": body["model"],
            "status": "incomplete" if cut else "completed",
            "incomplete_details": {"reason": "max_output_tokens"} if cut else None,
            "output": output,
            "text": body.get("text"),
            "usage": {
                "input_tokens": usage.input,
                "output_tokens": usage.output,
                "total_tokens": usage.input + usage.output,
                "input_tokens_details": {"cached_tokens": usage.cache_read},
                "output_tokens_details": {"reasoning_tokens": 0},
            },
        }

    def stream(self, body, answer):
        started = {**answer, "status": "in_progress", "output": [], "usage": None}
        yield {"type": "response.created", "response": started}
        for index, item in enumerate(answer["output"]):
            for name, fields in _item_events(item):
                yield {"type": f"response.{name}", "output_index": index, "item_id": item["id"], **fields}
        yield {"type": f"response.{answer['status']}", "response": answer}


def _item_events(item):
    if item["type"] == "function_call":
        yield "output_item.added", {"item": {**item, "arguments": ""}}
        for piece in pieces(item["arguments"]):
            yield "function_call_arguments.delta", {"delta": piece}
    else:
        key, part_event, text_event = {
            "message": ("content", "content_part", "output_text"),
            "reasoning": ("summary", "reasoning_summary_part", "reasoning_summary_text"),
        }[item["type"]]
        (part,), place = item[key], {f"{key}_index": 0}
        yield "output_item.added", {"item": {**item, key: []}}
        yield f"{part_event}.added", {**place, "part": {**part, "text": ""}}
        for piece in pieces(part["text"]):
            yield f"{text_event}.delta", {**place, "delta": piece}
        yield f"{text_event}.done", {**place, "text": part["text"]}
    yield "output_item.done", {"item": item}


def _require_answered(waiting):
    require(not waiting, f"No tool output found for function call {', '.join(waiting)}.")
