"""Ready-made policies. Each takes its one threshold as a share of the window.

The peers have LangChain's prompt caching beside them, as anyone who has seen a bill would.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from langchain.agents.middleware import (
    ClearToolUsesEdit,
    ContextEditingMiddleware,
    ModelRequest,
    SummarizationMiddleware,
    wrap_model_call,
)
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import trim_messages

from ...compaction.config import ContextConfig
from ...integrations.middleware import ContextMiddleware
from .caching import UsualCaching


def unmanaged(model: BaseChatModel, summarizer: BaseChatModel, window: int) -> Any:
    return [UsualCaching()]


def trim(model: BaseChatModel, summarizer: BaseChatModel, window: int, share: float = 0.75) -> Any:
    @wrap_model_call
    def keep_the_end(request: ModelRequest, handler: Callable[[ModelRequest], Any]) -> Any:
        prompt = [request.system_message] if request.system_message else []
        trimmed: list[Any] = trim_messages(
            prompt + request.messages,
            max_tokens=int(share * window),
            token_counter="approximate",
            start_on="human",
            include_system=True,
        )
        return handler(request.override(messages=trimmed[len(prompt) :]))

    return [keep_the_end, UsualCaching()]


def editing(model: BaseChatModel, summarizer: BaseChatModel, window: int, share: float = 0.5) -> Any:
    return [ContextEditingMiddleware(edits=[ClearToolUsesEdit(trigger=int(share * window))]), UsualCaching()]


def summarization(model: BaseChatModel, summarizer: BaseChatModel, window: int, share: float = 0.8) -> Any:
    summaries: Any = SummarizationMiddleware(
        summarizer,
        trigger=("fraction", share),
        keep=("fraction", round(share * 0.3 / 0.8, 4)),
        trim_tokens_to_summarize=None,  # by default the summariser sees only the last 4,000 tokens
    )
    return [summaries, UsualCaching()]


def ours(model: BaseChatModel, summarizer: BaseChatModel, window: int, share: float | None = None) -> Any:
    if share is None:
        return ContextMiddleware(summarizer=summarizer)
    return ContextMiddleware(summarizer=summarizer, config=ContextConfig(optimal_budget=int(share * window)))
