"""Anthropic's Messages API."""

import json
import re

from langchain_anthropic import ChatAnthropic

from .wire import as_blocks, digest, is_blank, pieces, require, require_unique, require_user_first

_THINKING = ("thinking", "redacted_thinking")


class Messages:
    path = "/v1/messages"

    def __init__(self, thinking):
        self.thinking = thinking

    def model(self, url, **options):
        defaults = {"base_url": url, "max_tokens": 256}
        if self.thinking == "adaptive":
            defaults["thinking"] = {"type": "adaptive"}
        elif self.thinking:
            defaults |= {"thinking": {"type": "enabled", "budget_tokens": 1024}, "max_tokens": 1280}
        return ChatAnthropic(**defaults | options)

    def prompt(self, body):
        """Caching is opt-in: it reaches as far as the last `cache_control`."""
        parts = _parts(body)
        marked = [index for index, part in enumerate(parts, 1) if "cache_control" in part]
        return _plain(parts), len(parts) if "cache_control" in body else max(marked, default=0)

    def check(self, body):
        turns = [(message["role"], as_blocks(message["content"])) for message in body["messages"]]
        require_user_first(role for role, _ in turns)
        for index, (role, blocks) in enumerate(turns):
            prefill = role == "assistant" and index == len(turns) - 1
            require(
                prefill or (blocks and not any(is_blank([block]) for block in blocks)),
                f"messages.{index}: all messages must have non-empty content except for the optional "
                "final assistant message",
            )
        _check_calls(turns)
        thinking = body.get("thinking") or {}
        if thinking.get("block_binding", {}).get("prefix_mismatch_behavior") != "drop_block":
            _check_signatures(_plain(_parts(body)))
        if thinking.get("type") == "enabled":
            _check_turn_opens_with_thinking(turns)

    def check_size(self, body, tokens, window):
        require(tokens <= window, f"prompt is too long: {tokens} tokens > {window} maximum")
        require(
            tokens + body["max_tokens"] <= window,
            f"input length and `max_tokens` exceed context limit: {tokens} + {body['max_tokens']} > "
            f"{window}, decrease input length or `max_tokens` and try again",
        )

    def error(self, fields):
        return {"type": "error", "error": fields}

    def answer(self, body, reply, usage, number):
        content = [{"type": "text", "text": reply.text}] if reply.text else []
        content += [
            {"type": "tool_use", "id": id_, "name": name, "input": args} for name, args, id_ in reply.calls
        ]
        if (body.get("thinking") or {}).get("type") in ("enabled", "adaptive"):
            thought = f"Thinking about step {number}."
            signature = digest([_plain(_parts(body)), thought])
            content.insert(0, {"type": "thinking", "thinking": thought, "signature": signature})
        reasons = {"stop": "tool_use" if reply.calls else "end_turn", "length": "max_tokens"}
        return {
            "id": f"msg_{number}",
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": content,
            "stop_reason": reasons.get(reply.finish, reply.finish),
            "stop_sequence": None,
            "usage": {
                "input_tokens": usage.input - usage.cache_read - usage.cache_write,
                "output_tokens": usage.output,
                "cache_read_input_tokens": usage.cache_read,
                "cache_creation_input_tokens": usage.cache_write,
            },
        }

    def stream(self, body, answer):
        usage = {**answer["usage"], "output_tokens": 0}
        yield {
            "type": "message_start",
            "message": {**answer, "content": [], "stop_reason": None, "usage": usage},
        }
        for index, block in enumerate(answer["content"]):
            kind = block["type"]
            if kind == "tool_use":
                empty = {**block, "input": {}}
                arguments = pieces(json.dumps(block["input"]))
                deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in arguments]
            else:
                empty = dict.fromkeys(block, "") | {"type": kind}
                deltas = [{"type": f"{kind}_delta", kind: piece} for piece in pieces(block[kind])]
            if kind == "thinking":
                deltas.append({"type": "signature_delta", "signature": block["signature"]})
            yield {"type": "content_block_start", "index": index, "content_block": empty}
            yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
            yield {"type": "content_block_stop", "index": index}
        ending = {"stop_reason": answer["stop_reason"], "stop_sequence": None}
        yield {"type": "message_delta", "delta": ending, "usage": answer["usage"]}
        yield {"type": "message_stop"}


def _parts(body):
    turns = [{"role": "system", "content": body.get("system")}, *body["messages"]]
    blocks = [{"role": turn["role"], **block} for turn in turns for block in as_blocks(turn["content"])]
    return [*body.get("tools", ()), *blocks]


def _plain(parts):
    """Without cache marks, which may move freely, and with a result's content in one spelling."""
    plain = [{key: value for key, value in part.items() if key != "cache_control"} for part in parts]
    for part in plain:
        if part.get("type") == "tool_result":
            part["content"] = _plain(as_blocks(part.get("content")))
    return plain


def _check_calls(turns):
    ids = [block["id"] for _, blocks in turns for block in blocks if block["type"] == "tool_use"]
    require(
        all(re.fullmatch(r"[a-zA-Z0-9_-]+", id_) for id_ in ids),
        "tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'",
    )
    require_unique(ids, "`tool_use` ids must be unique")
    waiting = []
    for index, (_, blocks) in enumerate([*turns, ("user", [])]):
        for block in [*blocks, {"type": "end"}]:
            if block["type"] == "tool_result":
                require(
                    block["tool_use_id"] in waiting,
                    f"messages.{index}: unexpected `tool_use_id` found in `tool_result` blocks: "
                    f"{block['tool_use_id']}. Each `tool_result` block must have a corresponding `tool_use` "
                    "block in the previous message.",
                )
                waiting.remove(block["tool_use_id"])
            else:
                require(
                    not waiting,
                    f"messages.{index - 1}: `tool_use` ids were found without `tool_result` blocks "
                    f"immediately after: {', '.join(waiting)}.",
                )
        waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]


def _check_signatures(parts):
    for index, part in enumerate(parts):
        if part.get("type") in _THINKING:
            require(
                part.get("signature") == digest([parts[:index], part.get("thinking")]),
                "Invalid `signature` in `thinking` block. The block is bound to a different conversation.",
            )


def _check_turn_opens_with_thinking(turns):
    """A turn starts at the last user message that holds more than tool results."""
    opening = None
    for role, blocks in turns:
        if role == "assistant" and blocks:
            opening = opening or blocks[0]["type"]
        elif role == "user" and any(block["type"] != "tool_result" for block in blocks):
            opening = None
    require(
        opening in (None, *_THINKING),
        f"Expected `thinking` or `redacted_thinking`, but found `{opening}`. When `thinking` is enabled, "
        "a final `assistant` message must start with a thinking block.",
    )
