"""`replay`: every conversation under every policy."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from langchain.agents.middleware import AgentMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage, MessageLikeRepresentation, convert_to_messages
from langsmith import tracing_context

from ... import options
from ...providers.prices import Prices
from ...tokens.counter import CounterLike, as_counter
from ..saved.loader import Conversation, load_conversation
from .billing import Meter
from .caching import playable
from .playback import Playback
from .providers import provider_for
from .scores import ReplayResult, ReplayScore
from .script import Script
from .stopwatch import Middleware

Recording: TypeAlias = str | os.PathLike[str] | Conversation | Sequence[MessageLikeRepresentation]
Stack: TypeAlias = Middleware | Sequence[Middleware]
Policy: TypeAlias = Stack | Callable[[BaseChatModel, BaseChatModel, int], Stack]


def replay(
    conversations: str | os.PathLike[str] | Conversation | Iterable[Recording],
    policies: Mapping[str, Policy],
    *,
    model_limit: int,
    counter: CounterLike | None = None,
    provider: str | BaseChatModel = "automatic",
    prices: Prices | None = None,
    on_progress: Callable[[int, int], object] | None = None,
) -> list[ReplayResult]:
    """Plays saved conversations through an agent under each policy, and scores the requests it makes.

    Args:
        conversations: Paths, `Conversation`s or lists of messages.
        policies: By name: a middleware, a list of them (empty for no management), or a function
            `(model, summarizer, model_limit)` that builds either. It is called for each conversation, with
            stand-ins for the two models. A middleware that holds a real model would call it.
        model_limit: The window, in tokens.
        counter: Sizes the requests. The default is the offline estimate.
        provider: Whose cache rules and prices make the bill: "automatic", "claude", "gpt", "uncached", or a
            chat model, which is never called.
        prices: In place of the provider's.
        on_progress: Called with the steps done and the steps in all.

    Returns:
        A result for each policy, in order. A policy that raises during a run gets faults for it.
    """
    _check_options(policies, model_limit)
    described = replace(provider_for(provider, prices), window=model_limit)
    token_counter = as_counter(counter)
    scripts = list(map(Script, _conversations(conversations)))
    done, steps = 0, len(policies) * sum(len(script.steps) for script in scripts)

    def advance(count: int) -> None:
        nonlocal done
        done += count
        if on_progress:
            on_progress(done, steps)

    runs: dict[str, list[ReplayScore]] = {name: [] for name in policies}
    with tracing_context(enabled=False):  # or the logs would be uploaded again, once for each step
        for script in scripts:
            meter = Meter(token_counter)
            for name, policy in policies.items():
                playback = Playback(script, described, meter, advance)
                stack = (
                    policy(playback.model, playback.summarizer, model_limit) if callable(policy) else policy
                )
                playback.run(list(map(playable, _as_list(name, stack))))
                runs[name].append(playback.judge.score)
    return [ReplayResult(name, model_limit, scores) for name, scores in runs.items()]


def _check_options(policies: Mapping[str, Policy], model_limit: int) -> None:
    options.whole_number("model_limit", model_limit)
    if not isinstance(policies, Mapping) or not policies:
        raise TypeError("policies must map at least one name to a policy, like {'unmanaged': []}")
    for name, policy in policies.items():
        if isinstance(policy, type) or not callable(policy):
            _as_list(name, policy)


def _as_list(name: str, stack: Any) -> list[Middleware]:
    middleware: list[Any] = list(stack) if isinstance(stack, list | tuple) else [stack]
    for each in middleware:
        if not isinstance(each, AgentMiddleware):
            raise TypeError(
                f"policy {name!r} must be an AgentMiddleware object, a list of them, "
                f"or a function that returns either; found {each!r:.80}"
            )
    return middleware


def _conversations(given: Any) -> list[Conversation]:
    recordings = [given] if isinstance(given, str | os.PathLike | Conversation) else list(given)
    if not recordings:
        raise ValueError("conversations is empty")
    conversations = []
    for number, recording in enumerate(recordings, 1):
        if isinstance(recording, BaseMessage | dict):
            raise TypeError("conversations holds single messages: pass one conversation as [messages]")
        if isinstance(recording, str | os.PathLike):
            recording = load_conversation(recording)
        elif not isinstance(recording, Conversation):
            recording = Conversation(convert_to_messages(recording), name=f"conversation {number}")
        conversations.append(recording)
    return conversations
