"""Reported token usage, in LangChain's terms: `input_tokens` includes what the cache held."""

from __future__ import annotations

from typing import Any

from langchain_core.messages import UsageMetadata

from .errors import expect


def read_usage(value: Any) -> UsageMetadata | None:
    if not value:
        return None
    usage = expect(value, dict, "'usage'")
    read = _count(usage, "cache_read_input_tokens", "cacheRead", "cacheReadInputTokens")
    written = _count(usage, "cache_creation_input_tokens", "cacheWrite", "cacheWriteInputTokens")
    sent = _count(usage, "prompt_tokens", "input_tokens", "input", "inputTokens")
    details = usage.get("prompt_tokens_details") or usage.get("input_tokens_details")
    if isinstance(details, dict):
        read = _count(details, "cached_tokens") or read
    elif cached := _count(usage, "cached_input_tokens", "cached_tokens"):  # Codex and ATIF
        read = cached
    elif "prompt_tokens" not in usage:  # Anthropic, Bedrock and pi count cached tokens apart
        sent += read + written
    output = _count(usage, "completion_tokens", "output_tokens", "output", "outputTokens")
    if not sent + output:  # an aborted turn reports zeros
        return None
    return UsageMetadata(
        input_tokens=sent,
        output_tokens=output,
        total_tokens=sent + output,
        input_token_details={"cache_read": read, "cache_creation": written},
    )


def _count(usage: dict[str, Any], *keys: str) -> int:
    for key in keys:
        if count := usage.get(key):
            digits = str(count).removesuffix(".0")  # exports turn counts into floats or text
            return int(digits) if digits.isdecimal() else expect(count, int, f"usage {key!r}")
    return 0
