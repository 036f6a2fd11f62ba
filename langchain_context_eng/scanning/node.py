"""Graph nodes that write `llm_input_messages` and leave `messages` alone."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig

from ..effects import Routine
from ..history.origins import traced
from ..history.reader import state_log
from ..messages.inputs import as_messages
from .layout import ById, hash_of, layout_of
from .reporting import thread_of
from .resuming import Receipt, hash_of_history
from .runnable import RoutineRunnable
from .state import NodeState

Update = dict[str, Any]


class Revised(NamedTuple):
    view: list[BaseMessage]
    update: Update
    """Anything else to store."""
    given: str | None = None
    """The `hash_of_history` of what the node was given, if it has read that anyway."""


class ViewNode(RoutineRunnable[Update]):
    InputType = OutputType = NodeState

    @property
    def settings(self) -> str | None:
        """A hash that nodes share only if they treat every history alike. None if that cannot be told."""
        return None

    def revise(
        self, messages: list[BaseMessage], state: Mapping[str, Any], config: RunnableConfig
    ) -> Routine[Revised]:
        """From this round's view so far to the new view."""
        raise NotImplementedError

    def __call__(self, state: NodeState) -> Update:
        # LangGraph reads this annotation to learn which keys the node needs.
        return self.invoke(state)

    def routine(self, input: Any, config: RunnableConfig) -> Routine[Update]:
        if not isinstance(input, Mapping):
            raise TypeError(f'{self.name} takes a state with "messages", not {type(input).__name__}')
        history = source = as_messages(input)
        me = config.get("metadata", {}).get("langgraph_node", self.name)
        stamp: dict[str, Any] = {"history": _fingerprint(history), "nodes": [me]}
        earlier = input.get("context_view") or {"history": None}
        # `llm_input_messages` outlives its round. It is current if another node made it from this history.
        if (
            input.get("llm_input_messages")
            and earlier["history"] == stamp["history"]
            and me not in earlier["nodes"]
        ):
            log = yield from state_log(history, thread_of(config))
            source = traced(as_messages(input["llm_input_messages"]), log.entries)
            stamp["nodes"] = [*earlier["nodes"], me]
        view, update, given = yield from self.revise(source, input, config)
        if given is None or source is not history:
            given = yield from hash_of_history(history, thread_of(config))
        by_id = {message.id: message for message in history}
        view = _with_known_ids(view, by_id)
        layout = layout_of(view, history, by_id)
        stamp["layout"] = hash_of(layout)
        if stamp["layout"] != earlier.get("layout"):
            update["context_layout"] = layout
        update["context_receipt"] = Receipt(
            history=given,
            messages=len(history),
            nodes=stamp["nodes"],
            settings=self.settings if len(stamp["nodes"]) == 1 else None,
            run_ended=False,
        )
        return {**update, "llm_input_messages": view, "context_view": stamp}


class RunnableNode(ViewNode):
    """A Runnable from messages to messages, as a node."""

    def __init__(self, runnable: RoutineRunnable[list[BaseMessage]]) -> None:
        self.name, self._runnable = runnable.get_name(), runnable

    def revise(
        self, messages: list[BaseMessage], state: Mapping[str, Any], config: RunnableConfig
    ) -> Routine[Revised]:
        return Revised((yield from self._runnable.routine(messages, config)), {})


def _fingerprint(history: Sequence[BaseMessage]) -> list[Any]:
    return [
        len(history),
        history[-1].id if history else None,
        sum(map(len, map(attrgetter("content"), history))),
    ]


def _with_known_ids(view: list[BaseMessage], known: ById) -> list[BaseMessage]:
    """LangGraph streams any message with a new id to the user, so ours borrow the ids of those left out."""
    shown = {message.id for message in view}
    if not known or shown <= known.keys():
        return view
    spare, first = (id for id in known if id not in shown), next(iter(known))
    return [m if m.id in known else m.model_copy(update={"id": next(spare, first)}) for m in view]
