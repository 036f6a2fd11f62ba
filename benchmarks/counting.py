"""Measures the default counter's error against `o200k_base`, and its speed: python -m benchmarks.counting"""

from __future__ import annotations

import statistics
import sys

from langchain_core.messages import AIMessage, HumanMessage

from langchain_context_eng import TiktokenCounter, estimate_tokens
from langchain_context_eng.tokens.counter import DEFAULT_COUNTER, as_counter
from tests.shared import RUNS, SHARED, load_run
from tests.texts import HARD_TEXTS, UNFAMILIAR_TEXTS

from .timing import milliseconds


def main() -> None:
    if not RUNS:
        sys.exit(f"This needs the recorded runs and the vocabulary in {SHARED}")
    exact = TiktokenCounter()
    framed = as_counter(exact.text)  # the same parts of each message, exactly
    counters = (DEFAULT_COUNTER, as_counter(estimate_tokens))
    runs = [load_run(path)[0] for path in RUNS]
    print(f"Error on {len(runs)} recorded runs: lowest, highest, median size")
    for name, counter in zip(("default", "bytes // 4"), counters, strict=True):
        errors = [sum(map(counter.message, run)) / sum(map(framed.message, run)) - 1 for run in runs]
        print(f"  {name:20}{min(errors):+8.1%}{max(errors):+8.1%}{statistics.median(map(abs, errors)):8.1%}")

    print("Error by kind of text: default, bytes // 4")
    for kind, text in (HARD_TEXTS | UNFAMILIAR_TEXTS).items():
        print(f"  {kind:28}" + "".join(f"{c.text(text) / exact.text(text) - 1:+8.0%}" for c in counters))

    print("Time of message(), best of 100")
    line = "def load(path):  # reads the file\n"
    messages = {
        "20 bytes": HumanMessage(line[:20]),
        "one small call": AIMessage("", tool_calls=[{"id": "1", "name": "read", "args": {"path": "a.py"}}]),
        "4 kB": HumanMessage(line * 118),
        "4 kB, Chinese": HumanMessage("天气很好" * 333),
        "100 kB": HumanMessage(line * 2941),
        "50 MB": HumanMessage(line * 1_470_588),
    }
    for name, message in messages.items():
        print(f"  {name:20}{1000 * milliseconds(DEFAULT_COUNTER.message, message, repeat=100):8.1f} µs")


if __name__ == "__main__":
    main()
