"""Taking the place of the summariser that `create_deep_agent` adds.

It would summarise the raw history, the user's words included, before ours saw it. deepagents gives its place,
in the general-purpose sub-agent too, to a middleware that has its name. But `create_agent` refuses two of one
name, and LangChain's own summariser has that name. So ours answers to it only when deepagents is asking.
"""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from types import FrameType
from typing import Any

from langchain.agents.middleware import AgentMiddleware

THEIR_NAME = "SummarizationMiddleware"


class StandsIn:
    """A middleware that may take that place."""

    stands_in: bool


def name_for(asker: FrameType | None, ours: Any, own_name: str) -> str:
    """`asker` is the frame that reads the middleware's name."""
    arguments = _arguments_of_create_deep_agent(asker)
    if arguments is None or not ours.stands_in:
        return own_name
    listed = _listed_with(ours, arguments)
    # Of two that ask for the place, deepagents would drop one.
    first: Any = next((each for each in listed if isinstance(each, StandsIn) and each.stands_in), ours)
    if first.name != own_name or any(each.name == THEIR_NAME for each in listed):
        return own_name
    if ahead := [each.name for each in listed[: listed.index(first)] if _is_users_wrapper(each)]:
        warnings.warn(
            f"In a deep agent, {own_name} replaces the built-in summariser, and so runs before "
            f"{', '.join(ahead)}. To redact what it reads, use one of its scanners. List it first to accept "
            "this, or give it a name= to keep your order, and the built-in summariser with it.",
            stacklevel=1,
        )
    return THEIR_NAME


def _arguments_of_create_deep_agent(frame: FrameType | None) -> Mapping[str, Any] | None:
    while frame and frame.f_globals.get("__name__") == "deepagents.graph":
        if frame.f_code.co_name == "create_deep_agent":
            return frame.f_locals
        frame = frame.f_back
    return None


def _listed_with(ours: Any, arguments: Mapping[str, Any]) -> list[Any]:
    """The user's list that holds it. A forked sub-agent's goes on from the main agent's."""
    main = list(arguments.get("middleware") or ())
    lists = [
        [*main * (spec.get("mode") == "fork"), *spec.get("middleware", ())]
        for spec in arguments.get("subagents") or ()
    ]
    return next((listed for listed in (main, *lists) if ours in listed), [ours])


def _is_users_wrapper(middleware: Any) -> bool:
    """Whether it may rewrite requests. LangChain's decorators make their classes in its `types` module."""
    kind = type(middleware)
    built_in = kind.__module__.startswith(("langchain.", "deepagents.", "langchain_"))
    hooks = ("wrap_model_call", "awrap_model_call")
    wraps = any(getattr(kind, hook) is not getattr(AgentMiddleware, hook) for hook in hooks)
    return wraps and (not built_in or kind.__module__ == AgentMiddleware.__module__)
