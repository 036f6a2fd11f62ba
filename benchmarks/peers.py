"""The policies compared. Each takes one threshold, as a share of the window, so that it can be swept."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from langchain_core.language_models import BaseChatModel

from langchain_context_eng import ContextMiddleware
from langchain_context_eng.review.replay.caching import UsualCaching
from langchain_context_eng.review.replay.peers import editing, ours, summarization, trim, unmanaged


class Peer(NamedTuple):
    build: Callable[..., Any]
    """`(model, summarizer, window, share=...)`. Without `share`, it is set up as it usually is."""
    shares: tuple[float, ...] = (0.15, 0.25, 0.35, 0.5, 0.65, 0.9)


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
        return [eviction, summaries.create_summarization_middleware(summarizer, backend), UsualCaching()]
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
        UsualCaching(),
    ]


def ours_alone(model: BaseChatModel, summarizer: BaseChatModel, window: int) -> Any:
    """The README's one line, with no summariser."""
    return ContextMiddleware()


PEERS = {
    "unmanaged": Peer(unmanaged, shares=()),
    "trim": Peer(trim),
    "editing": Peer(editing),
    "summarization": Peer(summarization),
    "deepagents": Peer(deepagents),
    "ours": Peer(ours),
    "ours_alone": Peer(ours_alone, shares=()),
}
