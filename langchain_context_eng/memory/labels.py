"""Telling the model the handles of long texts that it can still see."""

from __future__ import annotations

from collections.abc import Iterator

from .. import options
from ..history.corpus import is_look_up
from ..history.steps import Step
from ..history.stored import parts_of
from ..scanning.request import Request
from ..scanning.result import Compacted
from ..scanning.scanner import OnError, Scanner

_HEADING = "[Handles, not the user speaking: "


class HandleScanner(Scanner):
    """Follows each long text with its handle, so that the model can pass it to a tool or edit it."""

    def __init__(self, min_chars: int = 1_000, *, on_error: OnError = "ignore") -> None:
        super().__init__(on_error)
        self.min_chars = options.whole_number("min_chars", min_chars)

    def scan(self, request: Request) -> Compacted:
        view = request.view
        # A process that has not seen this history before labels every step, as the one before it did.
        start = max(view.folded, view.log.shelf.get(self, 0) if request.previous else 0)
        notes = {}
        for step in view.log.steps[min(start, view.settled) :]:
            handle = step.head.handle
            if _HEADING not in view.decisions.notes.get(handle, "") and (labels := [*self._labels(step)]):
                notes[handle] = f"{_HEADING}{'; '.join(labels)}]"
        view.log.shelf[self] = view.settled
        return Compacted(view.with_notes(notes), {"labelled_steps": len(notes)})

    def _labels(self, step: Step) -> Iterator[str]:
        # Only words of ours, since the note is sent in a user turn.
        for number, entry in enumerate(step.entries):
            if len(entry.text) >= self.min_chars and entry.kind != "record" and not is_look_up(entry):
                result = f"result {number}" if len(step.entries) > 2 else "the result"
                yield f"{entry.handle} is {result if number else 'the message'} above"
            for name, text in parts_of(entry).items() if entry.calls else ():
                if len(text) >= self.min_chars and name != "reasoning":
                    yield f"{entry.handle}_{name} is that argument"
