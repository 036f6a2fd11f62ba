"""The channels with which `ContextState` keeps the view out of checkpoints, and still has it on resuming.

A run that stops between a node of ours and the model does not run that node again. So the view's layout is
stored, with a receipt for the history that it was made from, and `resuming.py` makes a view of the three.

LangGraph does not tell channels of each other. But a graph has to restore its channels before it can use
any, so those that are restored together, in whatever order, are one graph's.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any, Self
from weakref import ref

from langchain_core.messages import BaseMessage
from langgraph.channels import BinaryOperatorAggregate, LastValue, UntrackedValue
from langgraph.errors import EmptyChannelError

from .resuming import resumed_view


class _Siblings:
    """One graph's channels, from one checkpoint. A schema that declares a key anew lacks that one."""

    def __init__(self) -> None:
        self.in_use = False
        self._members: dict[type, ref[Any]] = {}

    @staticmethod
    def joined_by(channel: Any) -> _Siblings:
        siblings = _restoring.get(None)
        if siblings is None or not siblings._awaits(type(channel)):
            _restoring.set(siblings := _Siblings())
        siblings._members[type(channel)] = ref(channel)
        return siblings

    def _awaits(self, kind: type) -> bool:
        return not self.in_use and kind not in self._members and all(one() for one in self._members.values())

    def value_of(self, kind: type) -> Any:
        """None where the channel is missing or empty."""
        channel = self._members[kind]() if kind in self._members else None
        value = channel.checkpoint() if channel else None
        return value if isinstance(value, list | dict) else None


_restoring: ContextVar[_Siblings] = ContextVar("restoring")


class _Sibling:
    siblings = _Siblings()

    def from_checkpoint(self, checkpoint: Any) -> Self:
        restored: Self = super().from_checkpoint(checkpoint)  # type: ignore[misc]
        restored.siblings = _Siblings.joined_by(restored)
        return restored

    def copy(self) -> Self:
        twin: Self = super().copy()  # type: ignore[misc]
        twin.siblings = self.siblings
        return twin

    def is_available(self) -> bool:
        """A graph asks this before it reads a channel, and after it writes one."""
        self.siblings.in_use = True
        return self._holds_a_value()

    def _holds_a_value(self) -> bool:
        available: bool = super().is_available()  # type: ignore[misc]
        return available


class HistoryChannel(_Sibling, BinaryOperatorAggregate[Any]):
    pass


class _Hidden(_Sibling, LastValue[Any]):
    """It is stored and never read out, so it shows in no state and no output."""

    def _holds_a_value(self) -> bool:
        return False

    def get(self) -> Any:
        raise EmptyChannelError


class LayoutChannel(_Hidden):
    pass


class ReceiptChannel(_Hidden):
    def finish(self) -> bool:
        """Once the run is over, a change to the history is no edit: the next run starts afresh."""
        receipt = self.checkpoint()
        if not isinstance(receipt, dict) or receipt["run_ended"]:
            return False
        return self.update([{**receipt, "run_ended": True}])


class ViewChannel(_Sibling, UntrackedValue[Any]):
    _resumed: tuple[Sequence[Any], list[BaseMessage] | None] = ((), None)
    """The last view that was rebuilt, after the values that it was rebuilt from."""

    def from_checkpoint(self, checkpoint: Any) -> Self:
        restored = super().from_checkpoint(checkpoint)
        if isinstance(checkpoint, list):
            restored.update([checkpoint])
        return restored

    def checkpoint(self) -> Any:
        """Under a schema that declares `messages` anew, the view has to be stored whole."""
        whole = super()._holds_a_value() and self.siblings.value_of(HistoryChannel) is None
        return super().get() if whole else super().checkpoint()

    def get(self) -> Any:
        rebuilt = None if super()._holds_a_value() else self._rebuilt()
        return super().get() if rebuilt is None else rebuilt

    def _holds_a_value(self) -> bool:
        return super()._holds_a_value() or self._rebuilt() is not None

    def _rebuilt(self) -> list[BaseMessage] | None:
        sources = [self.siblings.value_of(kind) for kind in (HistoryChannel, LayoutChannel, ReceiptChannel)]
        history, layout, receipt = sources
        if history is None or layout is None:
            return None
        if list(map(id, sources)) != list(map(id, self._resumed[0])):
            self._resumed = sources, resumed_view(history, layout, receipt)
        return self._resumed[1]
