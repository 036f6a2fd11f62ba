"""The channels with which `ContextState` keeps the view out of checkpoints, and still has it on resuming.

A run that stops between a node of ours and the model does not run that node again. So the view's layout is
stored, and the view is rebuilt from it and the history. Channels are not told of each other, but a graph
restores them one after another, in the order of its schema. The layout comes last, and links the three.
"""

from __future__ import annotations

import threading
from typing import Any, Self, cast

from langchain_core.messages import BaseMessage
from langgraph.channels import BinaryOperatorAggregate, LastValue, UntrackedValue
from langgraph.errors import EmptyChannelError

from .layout import Layout, unanswered_view

_just_restored = threading.local()


class HistoryChannel(BinaryOperatorAggregate[Any]):
    def from_checkpoint(self, checkpoint: Any) -> Self:
        _just_restored.history = restored = super().from_checkpoint(checkpoint)
        return restored


class ViewChannel(UntrackedValue[Any]):
    sources: tuple[HistoryChannel, LayoutChannel] | None = None
    """None under a schema that declares `messages` anew. There the view has to be stored whole."""

    def from_checkpoint(self, checkpoint: Any) -> Self:
        _just_restored.view = restored = super().from_checkpoint(checkpoint)
        if isinstance(checkpoint, list):
            restored.update([checkpoint])
        return restored

    def checkpoint(self) -> Any:
        return self.get() if not self.sources and self.is_available() else super().checkpoint()

    def copy(self) -> Self:
        twin = super().copy()
        twin.sources = self.sources
        return twin

    def is_available(self) -> bool:
        return super().is_available() or bool(self._rebuilt())

    def get(self) -> Any:
        return super().get() if super().is_available() else self._rebuilt() or super().get()

    def _rebuilt(self) -> list[BaseMessage]:
        history, layout = (channel.checkpoint() for channel in self.sources) if self.sources else ([], None)
        return unanswered_view(cast(Layout, layout), history) if isinstance(layout, dict) else []


class LayoutChannel(LastValue[Any]):
    """It is stored and never read out, so it shows in no state and no output."""

    def from_checkpoint(self, checkpoint: Any) -> Self:
        restored = super().from_checkpoint(checkpoint)
        history, view = (vars(_just_restored).pop(name, None) for name in ("history", "view"))
        if history and view:
            view.sources = history, restored
        return restored

    def is_available(self) -> bool:
        return False

    def get(self) -> Any:
        raise EmptyChannelError
