"""Telling the model the handles of long texts that it can still see."""

from __future__ import annotations

import re
from collections.abc import Iterator

from langchain_core.messages import BaseMessage

from .. import options
from ..derived import Slot
from ..history.corpus import is_look_up
from ..history.steps import Step
from ..history.stored import parts_of
from ..history.view import View
from ..messages.content import blocks_of, is_text, text_of
from ..scanning.request import Request
from ..scanning.result import Compacted
from ..scanning.scanner import OnError, Scanner

_HEADING = "[Handles, not the user speaking: "
_LABEL = re.compile(rf"(?:\n\n)?{re.escape(_HEADING)}[\w ;]*\]")
_LONG = 1_000  # characters; retyping less costs little more than a label does
_LABELS: Slot[dict[int, list[str]]] = Slot()
"""For each least length, the label of each of a log's settled steps."""


class HandleScanner(Scanner):
    """Ends each long text with its handle, as `ReferenceMiddleware` does, for the hook and the pipeline."""

    def __init__(self, min_chars: int = _LONG, *, on_error: OnError = "ignore") -> None:
        super().__init__(on_error)
        self.min_chars = options.whole_number("min_chars", min_chars)

    def scan(self, request: Request) -> Compacted:
        notes = _missing(request.view, self.min_chars)
        return Compacted(request.view.with_notes(notes), {"labelled_steps": len(notes)})


def with_labels(view: View) -> View:
    return view.with_notes(_missing(view, _LONG))


def unlabelled(message: BaseMessage) -> BaseMessage:
    if _HEADING not in text_of(message):
        return message
    blocks = ({**b, "text": _LABEL.sub("", b["text"])} if is_text(b) else b for b in blocks_of(message))
    kept = [block for block in blocks if not is_text(block) or block["text"]]
    return message.model_copy(update={"content": kept})


def _missing(view: View, min_chars: int) -> dict[str, str]:
    """The labels that the view lacks, by step."""
    log, notes = view.log, view.decisions.notes
    known = (_LABELS.get(log) or _LABELS.put(log, {})).get(min_chars, [])[: log.newest]
    labels = [*known, *(_label(step, min_chars) for step in log.steps[len(known) :])]
    _LABELS.put(log, {**(_LABELS.get(log) or {}), min_chars: labels[: log.newest]})
    return {
        step.head.handle: label
        for step, label in zip(log.steps[view.folded :], labels[view.folded :], strict=True)
        if label and _HEADING not in notes.get(step.head.handle, "")
    }


def _label(step: Step, min_chars: int) -> str:
    parts = "; ".join(_parts(step, min_chars))
    return parts and f"{_HEADING}{parts}]"


def _parts(step: Step, min_chars: int) -> Iterator[str]:
    # Only words of ours, since the label may be sent inside a user turn.
    for number, entry in enumerate(step.entries):
        if len(entry.text) >= min_chars and entry.kind != "record" and not is_look_up(entry):
            result = f"result {number}" if len(step.entries) > 2 else "the result"
            yield f"{entry.handle} is {result if number else 'the message'} above"
        for name, text in parts_of(entry).items() if entry.calls else ():
            if len(text) >= min_chars and name != "reasoning":
                yield f"{entry.handle}_{name} is that argument"
