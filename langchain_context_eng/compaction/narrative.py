"""The part of a record that tells what happened: the summary, and what the assistant has noted since."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from ..history.decisions import Summary
from ..history.entry import Entry
from ..history.folded import opening_turn
from ..history.sentences import sentences_of
from ..history.view import View
from .sections import section

_NOTED = "What you noted on the way:"
_ANNOUNCES = re.compile(r"^(?:Now|Next|First|Then)\b|[:：]$")
_FINDING = 50  # characters: a shorter remark between two calls only says what comes next


def narrate(view: View, summary: Summary | None, room: int, most: int) -> str:
    """The summary, if it takes at most `most` tokens, then findings that neither it nor a reply covers."""
    parts, counter = [], view.log.counter
    start = opening_turn(view.log, min(view.folded, len(view.log.steps) - 1)) or 0
    if summary and (tokens := counter.text(summary.text)) <= most:
        parts.append(summary.text)
        start, room = max(start, summary.steps), max(room - tokens, room // 3)
    parts.append(section(_NOTED, _findings(view, start), room, counter))
    return "\n\n".join(filter(None, parts))


def hidden_prose(view: View, start: int) -> list[Entry]:
    """The folded turns and replies, from that step on, whose words the view no longer shows in full."""
    shown = {entry.handle: entry.text for entry in view.entries}
    heads = (step.head for step in view.log.steps[start : view.folded])
    spoken = (head for head in heads if head.kind in ("user", "assistant") and head.text.strip())
    return [head for head in spoken if head.text.strip() not in shown.get(head.handle, "")]


def remarks_in(replies: Sequence[Entry]) -> str:
    """Every remark that says more than what comes next."""
    remarks = (sorted(sentences_of(reply)) for reply in replies)
    telling = (remark for remark in remarks if not all(sentence.is_filler for sentence in remark))
    lines = dict.fromkeys(f"- {' '.join(sentence.text for sentence in remark)}" for remark in telling)
    return "\n".join((_NOTED, *lines)) if lines else ""


def _findings(view: View, start: int) -> Iterator[str]:
    """Newest first, a sentence from each reply that says more than what it will do next."""
    in_view, said = {step.number for step in view.steps}, set()
    for step in reversed(view.log.steps[start : view.folded]):
        if step.head.kind == "assistant" and step.number not in in_view and len(step.head.text) >= _FINDING:
            for sentence in sentences_of(step.head)[:1]:
                is_finding = not sentence.is_filler and not _ANNOUNCES.search(sentence.text)
                if is_finding and len(sentence.text) >= _FINDING and sentence.text not in said:
                    said.add(sentence.text)
                    yield f"- {sentence.text}"
