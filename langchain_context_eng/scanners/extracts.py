"""A summary under fixed headings, made of quotations alone."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from ..compaction.sections import section
from ..history.quoting import brief
from ..history.steps import Step
from ..messages.files import changes_files, paths_of
from ..tokens.counter import TokenCounter

_DECISION = re.compile(r"\b(?:decid|decision|cho[os]|instead|because|agreed|going with|will use|opted)", re.I)
_PLAN = re.compile(r"\b(?:next|todo|to do|remain|still need|I will|I['’]ll)", re.I)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s|\n")
_LONGEST_LINE, _SEARCHED, _LATEST = 240, 4_000, 3
_NOTHING = "None recorded."


def extract_sections(steps: Sequence[Step], sections: Sequence[str], room: int, counter: TokenCounter) -> str:
    """Each section gets `room` tokens, for its newest lines."""
    parts = []
    for name in sections:
        heading = f"## {name}"
        lines = _each_once(_lines(name, steps), _carried(heading, steps))
        parts.append(section(heading, lines, room, counter) or f"{heading}\n{_NOTHING}")
    return "\n\n".join(parts)


def _each_once(*sources: Iterator[str]) -> Iterator[str]:
    seen = set()
    for source in sources:
        for line in source:
            if line not in seen:
                seen.add(line)
                yield line


def _lines(name: str, steps: Sequence[Step]) -> Iterator[str]:
    heads = (step.head for step in reversed(steps))
    spoken = (head for head in heads if head.kind in ("user", "assistant") and head.text.strip())
    match name:
        case "Session Intent":
            texts: Iterator[str] = (head.text for head in spoken if head.kind == "user")
        case "Files Modified":
            texts = (path for step in reversed(steps) for path in _changed(step))
        case "Current State":
            texts = (f"{head.kind}: {head.text}" for head, _ in zip(spoken, range(_LATEST), strict=False))
        case _:
            pattern = {"Decisions Made": _DECISION, "Next Steps": _PLAN}.get(name) or _mentioning(name)
            texts = (
                sentence
                for head in spoken
                if pattern.search(head.text, 0, _SEARCHED)
                for sentence in reversed(_SENTENCE_END.split(head.text[:_SEARCHED]))
                if pattern.search(sentence)
            )
    return (f"- {brief(text, _LONGEST_LINE)}" for text in texts)


def _changed(step: Step) -> list[str]:
    failed = [entry.call for entry in step.entries if entry.failed]
    calls = (call for call in step.head.calls if changes_files(call) and call not in failed)
    return [path for call in calls for path in paths_of(call)]


def _mentioning(heading: str) -> re.Pattern[str]:
    words = (re.escape(word.removesuffix("s")) for word in heading.split() if len(word) > 3)
    return re.compile("|".join(words) or re.escape(heading), re.I)


def _carried(heading: str, steps: Sequence[Step]) -> Iterator[str]:
    """What an earlier summary among the steps has under the heading."""
    for step in reversed(steps):
        if step.head.kind == "record":
            body = step.head.text.partition(f"\n{heading}\n")[2].partition("\n\n")[0]
            yield from (line for line in reversed(body.splitlines()) if line.startswith("- "))
