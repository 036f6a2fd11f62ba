"""The view for a run that goes on after a node of ours has already run."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import partial
from typing import Any, Protocol, TypedDict
from weakref import WeakValueDictionary

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig, ensure_config

from ..effects import Routine, run
from ..errors import ContextOutdated
from ..history.log import Log
from ..history.reader import state_log
from ..threads import thread_of
from .layout import Layout, laid_out, was_answered


class Receipt(TypedDict):
    """What a view was made from, and by what."""

    history: str
    messages: int
    nodes: list[str]
    settings: str | None
    """Any node with these settings may make the view again. None where the user's own code had a part."""
    run_ended: bool


class Refitter(Protocol):
    @property
    def settings(self) -> str | None: ...

    def refit(self, history: list[BaseMessage], config: RunnableConfig) -> Routine[list[BaseMessage]]: ...


refitters: WeakValueDictionary[int, Refitter] = WeakValueDictionary()
"""The hooks in this process. A graph that is running holds its own, but a channel cannot ask it for that."""


def hash_of_history(history: Sequence[BaseMessage], thread: str | None) -> Routine[str]:
    return hash_of_log((yield from state_log(history, thread)))


def hash_of_log(log: Log, added: int = 0) -> str:
    """Without the first system messages, where the node has `added` some."""
    return "".join((log.chain, *(entry.key for entry in log.system[added:])))


def resumed_view(history: list[BaseMessage], layout: Layout, receipt: Receipt | None) -> list[Any] | None:
    """None where no model call is waiting for one."""
    if receipt is None:  # stored by 0.1.0, which kept nothing by which to tell an edit
        if was_answered(layout, history):
            return None
        return laid_out(layout, history) or _Deferred(partial(_refuse, ["pre_model_hook"]))
    if len(history) == receipt["messages"]:
        unchanged = run(hash_of_history(history, thread_of(ensure_config()))) == receipt["history"]
        if unchanged and (view := laid_out(layout, history)):
            return view
    awaits_results = len(history) > receipt["messages"] and bool(vars(history[-1]).get("tool_calls"))
    return None if receipt["run_ended"] or awaits_results else _Deferred(partial(_refitted, history, receipt))


def _refitted(history: list[BaseMessage], receipt: Receipt, config: RunnableConfig) -> list[BaseMessage]:
    if receipt["settings"]:
        for refitter in filter(None, (reference() for reference in refitters.valuerefs())):
            if refitter.settings == receipt["settings"]:
                return run(refitter.refit(history, config))
    return _refuse(receipt["nodes"], config)


def _refuse(nodes: list[str], config: RunnableConfig) -> list[BaseMessage]:
    raise ContextOutdated(
        f"The messages have changed since {', '.join(nodes)} prepared this request, and LangGraph does not "
        "run that again on resuming. Nothing was sent. To have the change checked and fitted, call "
        'graph.update_state(config, {"messages": []}, as_node=NODE) and resume. NODE is the one just before '
        f'{nodes[0]}: in create_react_agent, "__start__".'
    )


class _Deferred(list[BaseMessage]):
    """A view that is made when a node first reads it.

    `get_state` and streams read every channel too, and must neither do that work nor fail. Outside a node,
    and to a serialiser, this is an empty list.
    """

    def __init__(self, make: Callable[[RunnableConfig], list[BaseMessage]]) -> None:
        self._make: Callable[[RunnableConfig], list[BaseMessage]] | None = make
        self._outer_node = _running_node()  # in a subgraph, that of the graph around it

    def fill(self) -> None:
        if self._make and _running_node() not in (None, self._outer_node):
            list.extend(self, self._make(ensure_config()))
            self._make = None

    def __bool__(self) -> bool:
        """Or `create_react_agent` would send the raw history in its place."""
        return True

    def __radd__(self, other: list[BaseMessage]) -> list[BaseMessage]:
        return [*other, *self]

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return list, (list.copy(self),)

    def __deepcopy__(self, memo: Any = None) -> list[BaseMessage]:
        """A node that copies its state has not read the view."""
        return _Deferred(self._make) if self._make else deepcopy(list.copy(self), memo)

    __copy__ = __deepcopy__


def _running_node() -> str | None:
    return ensure_config()["metadata"].get("langgraph_checkpoint_ns")


def _filling(method: Callable[..., Any]) -> Callable[..., Any]:
    def filled(self: _Deferred, *args: Any, **kwargs: Any) -> Any:
        self.fill()
        return method(self, *args, **kwargs)

    return filled


for _name in (
    *("__iter__", "__reversed__", "__len__", "__contains__", "__getitem__", "__setitem__", "__delitem__"),
    *("__add__", "__iadd__", "__eq__", "append", "copy", "extend", "index", "insert", "pop", "remove"),
):
    setattr(_Deferred, _name, _filling(getattr(list, _name)))
