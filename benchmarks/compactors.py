"""Times the compactors and utilities: `python benchmarks/compactors.py`.

Figures are CPU time, the best of a few runs. "Cold" is a history that has never been seen, and "step" is the
same history one tool step longer.
"""

import gc
import itertools
import random
import statistics
import tempfile
import time

from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage, trim_messages
from langchain_core.messages.utils import count_tokens_approximately

import langchain_context_eng as ce

SIZES = (20, 2_000, 20_000)
STEPS = 5
TOKENS_PER_MESSAGE = 110
WORDS = ("the", "queue", "worker", "reads", "each", "invoice", "and", "writes", "one", "row", "ledger")
SECTIONS = ("Session Intent", "Files Modified", "Decisions Made", "Current State", "Next Steps")
DIFF = "## Iteration {}\n```diff\n--- a/agent.py\n+++ b/agent.py\n@@ -1 +1 @@\n-old\n+new\n```\n"
runs = itertools.count()


def history(size, long_line=""):
    """Each is unlike any other, so that nothing remembered can serve it."""
    run, rng = next(runs), random.Random(size)
    messages = [SystemMessage("You are a careful engineer."), HumanMessage(f"Move service {run}.")]
    for step in range(size // 2 - 1):
        id, words = f"c{run}_{step}", 600 if step % 20 == 0 else 150
        call = {"name": "read_file", "args": {"path": f"src/module_{step}.py"}, "id": id}
        text = long_line if long_line and step == 1 else " ".join(rng.choices(WORDS, k=words))
        messages += [AIMessage(f"Step {step}.", tool_calls=[call]), ToolMessage(text, tool_call_id=id)]
        if step % 10 == 4:
            messages += [AIMessage(f"Part {run}.{step} is done."), HumanMessage("Go on.")]
    return messages


def summarise(text):
    return "\n".join(f"## {name}\nNoted." for name in SECTIONS)


def subjects(size, folder):
    limit = size * TOKENS_PER_MESSAGE // 2
    scanners = (
        ce.ObservationMaskingScanner(),
        ce.CompactionScanner(model_limit=limit),
        ce.ToolOutputOffloadScanner(500, tempfile.mkdtemp(dir=folder)),
        ce.SummaryInjectionScanner(10),
        ce.AnchoredSummaryScanner(summarise, model_limit=limit),
    )
    return {
        **{scanner.name: scanner.invoke for scanner in scanners},
        "budget_breakdown": ce.budget_breakdown,
        "mask_observations": ce.mask_observations,
        "compact_history": lambda messages: ce.compact_history(messages, limit),
        "compact_history, oldest_first": lambda messages: ce.compact_history(messages, limit, "oldest_first"),
        "anchored_summarize": ce.anchored_summarize,
        "trim_messages (LangChain)": lambda messages: trim_messages(
            messages,
            max_tokens=limit,
            token_counter=count_tokens_approximately,
            include_system=True,
            start_on="human",
        ),
    }


def milliseconds(function, *args):
    gc.disable()  # a collection's cost depends on the heap, not on the call that it lands in
    started = time.process_time()
    function(*args)
    taken = time.process_time() - started
    gc.enable()
    return 1000 * taken


def cold_and_step(name, size, folder):
    colds, steps = [], []
    for _ in range(3 if size < SIZES[-1] else 1):
        function, messages = subjects(size, folder)[name], history(size + 2 * STEPS)
        colds.append(milliseconds(function, messages[:size]))
        steps += [milliseconds(function, messages[: size + 2 * step]) for step in range(1, STEPS + 1)]
    return min(colds), min(steps)


def speed_up(name, size, folder):
    """The two take turns on one growing history, so that a busy machine slows both alike."""
    functions, messages = subjects(size, folder), history(size + 4 * STEPS)
    grown = [messages[: size + 2 * step] for step in range(2 * STEPS)]
    pair = functions["trim_messages (LangChain)"], functions[name]
    theirs, ours = zip(*([milliseconds(each, given) for each in pair] for given in grown), strict=True)
    return statistics.median(theirs) / statistics.median(ours)


def on_a_long_line(name, folder):
    """The worst of several kinds of line, at 0.5 MB and at 5 MB."""

    def timed(unit, length):
        line = unit * (length // len(unit))
        if name in ("compact_diffs", "estimate_tokens"):
            return milliseconds(getattr(ce, name), f"{line}\n```diff\n{line}\n```\n{DIFF * 3}")
        return milliseconds(subjects(20, folder)[name], history(20, line))

    return [
        max(min(timed(unit, length), timed(unit, length)) for unit in ("a", " ", "`", "a_1/", "<", "发"))
        for length in (5 * 10**5, 5 * 10**6)
    ]


def row(*cells):
    print(
        "|",
        " | ".join(
            f"{cell:,.{2 if cell < 10 else 0}f}" if isinstance(cell, float) else cell for cell in cells
        ),
        "|",
    )


def main():
    row(
        "ms", *(f"{kind} {size:,}" for kind in ("cold", "step") for size in SIZES), "0.5 MB line", "5 MB line"
    )
    row("---", *["---:"] * 8)
    with tempfile.TemporaryDirectory() as folder:
        for name in subjects(20, folder):
            colds, steps = zip(*(cold_and_step(name, size, folder) for size in SIZES), strict=True)
            row(name, *colds, *steps, *on_a_long_line(name, folder))
        for name in ("compact_diffs", "estimate_tokens"):
            texts = ["".join(map(DIFF.format, range(size))) for size in SIZES]
            colds = [min(milliseconds(getattr(ce, name), text) for _ in range(3)) for text in texts]
            row(f"{name} (that many diffs)", *colds, *"---", *on_a_long_line(name, folder))
        print()
        row("Times as fast as trim_messages, per step", *(f"{size:,}" for size in SIZES))
        row("---", *["---:"] * 3)
        for name in ("compact_history", "compact_history, oldest_first"):
            row(name, *(speed_up(name, size, folder) for size in SIZES))


if __name__ == "__main__":
    main()
