"""The history from which a middleware may take text for the model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from langchain.agents.middleware import ModelRequest
from langchain_core.messages import BaseMessage
from langchain_core.runnables import ensure_config

from ..effects import Routine
from ..engine.outgoing import outgoing
from ..engine.showing import Showing
from ..integrations.middleware import traced_history
from ..memory.labels import unlabelled
from ..messages.calls import calls_of
from ..messages.content import leaves_of, text_of
from ..threads import thread_of


def history_for(request: ModelRequest[Any], shared: Showing) -> Routine[Sequence[BaseMessage]]:
    """Hidden messages too, as an engine further out has read them, and without the system prompt.

    If a middleware has rewritten the request since, there is no telling what it would do to those. Then only
    the request will do.
    """
    given = list(map(unlabelled, request.messages))
    if call := shared.call:
        seen = set(map(_substance, given))
        if all(_substance(unlabelled(each)) in seen for each in outgoing(call) if each.type != "system"):
            messages = call.log.messages
            return messages[1:] if request.system_message and messages[0].type == "system" else messages
    return (yield from traced_history(request.override(messages=given), thread_of(ensure_config())))  # type: ignore[arg-type]


def _substance(message: BaseMessage) -> tuple[Any, ...]:
    """Without cache marks and the like, which a middleware may add."""
    return text_of(message), *map(str, leaves_of([call.args for call in calls_of(message)]))
