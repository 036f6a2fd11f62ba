"""Counts the default checks' findings on recorded runs, then seeds faults: python -m benchmarks.findings"""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage, ToolMessage

from langchain_context_eng import CacheBreakDetector, review_context
from tests.shared import RUNS, SHARED, load_run

RULES = (
    "Never touch the production database.",
    "IMPORTANT: you must always reply in French.",
    "One more thing: do not rename any public function.",
    "All amounts must be given in euros.",
)
CHANGING = (
    "It is 2027-03-09T14:02:11Z.",
    "Today is Tuesday, March 9, 2027.",
    "Current date: 9 March 2027",
    "Request id: 7c9e6679-7425-40de-944b-e07fc1f90ae7",
    "Session ID: k39dk2",
)
TOOLS = (
    ("CE301", {"name": "seeded"}),
    ("CE302", {"name": "seeded", "description": "Handles the order."}),
    (
        "CE303",
        {
            "name": "seeded",
            "description": "Returns the order.",
            "parameters": {"properties": {f"p{n}": {"type": "string"} for n in range(12)}},
        },
    ),
)
LONG_ENOUGH = 4_000  # tokens; a shorter request has no middle


class Seeded(NamedTuple):
    code: str
    messages: list[BaseMessage]
    tools: list[Any]
    place: str


def middle_of(messages: list[BaseMessage]) -> int:
    """The position nearest to half of the text at which a turn can be inserted."""
    sizes = [0, *accumulate(len(message.text) for message in messages)]
    places = [n for n, message in enumerate(messages) if n and message.type != "tool"]
    return min(places, key=lambda n: abs(sizes[n] - sizes[-1] / 2))


def seeded(messages: list[BaseMessage], tokens: int) -> Iterator[Seeded]:
    middle = middle_of(messages)

    def with_turn(code: str, turn: BaseMessage, role: str) -> Seeded:
        return Seeded(
            code, [*messages[:middle], turn, *messages[middle:]], [], f"messages[{middle}] ({role})"
        )

    yield with_turn("CE001", ToolMessage("Done.", tool_call_id="seeded"), "tool")
    yield with_turn("CE005", HumanMessage(""), "user")
    for rule in RULES if tokens >= LONG_ENOUGH else ():
        yield with_turn("CE103", HumanMessage(rule), "user")
    for value in CHANGING:
        prompt = SystemMessage(f"You are an assistant. {value}")
        yield Seeded("CE201", [prompt, *messages], [], "messages[0] (system)")
    for code, tool in TOOLS:
        yield Seeded(code, messages, [tool], "tool seeded")


def cache_breaks(messages: list[BaseMessage]) -> Iterator[list[BaseMessage]]:
    """An early message edited, and a window that has slid."""
    first = next(n for n, message in enumerate(messages) if message.type == "human")
    edited = messages[first].model_copy(update={"content": f"Edited. {messages[first].text}"})
    yield [*messages[:first], edited, *messages[first + 1 :]]
    yield [*messages[: first + 1], *messages[max(first + 3, middle_of(messages)) :]]


def main() -> None:
    if not RUNS:
        sys.exit(f"This needs the recorded runs in {SHARED}")
    for half, paths in (("Fitted on", RUNS[::2]), ("Held out", RUNS[1::2])):
        natural, sown, caught = Counter[str](), Counter[str](), Counter[str]()
        for messages, tools in map(load_run, paths):
            report = review_context(messages, tools)
            natural.update(finding.code for finding in report.findings)
            for fault in seeded(messages, report.budget.total_tokens):
                findings = review_context(fault.messages, fault.tools).findings
                sown[fault.code] += 1
                caught[fault.code] += any((f.code, f.place) == (fault.code, fault.place) for f in findings)
            for later in cache_breaks(messages):
                sown["CE204"] += 1
                caught["CE204"] += not CacheBreakDetector().compare(messages, later)["passed"]
        print(f"{half}: {natural.total()} findings in {len(paths)} runs, {dict(sorted(natural.items()))}")
        each = ", ".join(f"{code} {caught[code]}/{sown[code]}" for code in sorted(sown))
        print(f"  seeded faults found: {caught.total()} of {sown.total()} ({each})")


if __name__ == "__main__":
    main()
