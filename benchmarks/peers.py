"""The policies compared. Each takes one threshold, as a share of the window, so that it can be swept."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from langchain.agents.middleware import (
    ClearToolUsesEdit,
    ContextEditingMiddleware,
    ModelRequest,
    SummarizationMiddleware,
    wrap_model_call,
)
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import trim_messages


class Peer(NamedTuple):
    build: Callable[..., Any]
    """`(model, summarizer, window, share=...)`. Without `share`, it is set up as it usually is."""
    shares: tuple[float, ...] = (0.15, 0.25, 0.35, 0.5, 0.65, 0.9)


def unmanaged(model: BaseChatModel, summarizer: BaseChatModel, window: int) -> Any:
    return []


def trim(model: BaseChatModel, summarizer: BaseChatModel, window: int, share: float = 0.75) -> Any:
    @wrap_model_call
    def keep_the_end(request: ModelRequest, handler: Callable[[ModelRequest], Any]) -> Any:
        prompt = [request.system_message] if request.system_message else []
        trimmed = trim_messages(
            prompt + request.messages,
            max_tokens=int(share * window),
            token_counter="approximate",
            start_on="human",
            include_system=True,
        )
        return handler(request.override(messages=trimmed[len(prompt) :]))

    return keep_the_end


def editing(model: BaseChatModel, summarizer: BaseChatModel, window: int, share: float = 0.5) -> Any:
    return ContextEditingMiddleware(edits=[ClearToolUsesEdit(trigger=int(share * window))])


def summarization(model: BaseChatModel, summarizer: BaseChatModel, window: int, share: float = 0.8) -> Any:
    return SummarizationMiddleware(
        summarizer,
        trigger=("fraction", share),
        keep=("fraction", round(share * 0.3 / 0.8, 4)),
        trim_tokens_to_summarize=None,  # by default the summariser sees only the last 4,000 tokens
    )


def deepagents(
    model: BaseChatModel, summarizer: BaseChatModel, window: int, share: float | None = None
) -> Any:
    from deepagents.backends import StateBackend
    from deepagents.middleware import filesystem
    from deepagents.middleware import summarization as summaries

    backend = StateBackend()
    # Its default of 20,000 tokens for one result would not fit the smaller windows.
    eviction = filesystem.FilesystemMiddleware(
        backend=backend, tools=["read_file"], tool_token_limit_before_evict=min(window // 4, 20_000)
    )
    if share is None:
        return [eviction, summaries.create_summarization_middleware(summarizer, backend)]
    # Its defaults trigger at 0.85 of the window and keep 0.10. The sweep holds that ratio.
    limits: Any = {"trigger": ("fraction", share), "keep": ("fraction", share * 0.10 / 0.85)}
    return [
        eviction,
        summaries.SummarizationMiddleware(
            summarizer,
            backend=backend,
            trim_tokens_to_summarize=None,
            truncate_args_settings=limits,
            **limits,
        ),
    ]


def ours(model: BaseChatModel, summarizer: BaseChatModel, window: int, share: float | None = None) -> Any:
    from langchain_context_eng import ContextConfig, ContextMiddleware

    if share is None:
        return ContextMiddleware(summarizer=summarizer)
    return ContextMiddleware(summarizer=summarizer, config=ContextConfig(optimal_budget=int(share * window)))


PEERS = {
    "unmanaged": Peer(unmanaged, shares=()),
    "trim": Peer(trim),
    "editing": Peer(editing),
    "summarization": Peer(summarization),
    "deepagents": Peer(deepagents),
    "ours": Peer(ours),
}
