"""Times the static validators and `review_context`, and prints Markdown tables.

python benchmarks/validators.py [--tools mcp-tools.json]
"""

import argparse
import itertools
import logging
import random
import statistics
import time
from copy import deepcopy

from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage

from langchain_context_eng import (
    ContextConfig,
    ContextPipeline,
    ContextStrategy,
    ProviderRejectionDetector,
    load_tools,
    review_context,
    static_validators,
)
from langchain_context_eng.history.reader import read_log
from langchain_context_eng.history.view import View
from langchain_context_eng.scanning.request import Request
from langchain_context_eng.tokens.counter import DEFAULT_COUNTER
from langchain_context_eng.tokens.tools import read_tools

WORDS = "the queue worker reads each invoice and then writes one row to our ledger table".split()  # noqa: SIM905
SIZES = (20, 2_000, 20_000)
# Near misses and dense hits for each pattern that the validators look for.
LINES = ("a", "must ", "mustard ", "i never ", "0", "0000-00-", "session_", "request ", " 1.2", "`", " ", "-")
_fresh = itertools.count()


def prose(words):
    """Never the same text twice, so that nothing has been read before."""
    number = next(_fresh)
    return f"{number} " + " ".join(random.Random(number).choices(WORDS, k=words))


def conversation(length, words):
    rules = f"You are a billing assistant. {prose(500)}. Never refund twice. {prose(500)}."
    messages = [SystemMessage(rules)]
    while (number := len(messages)) < length:
        if number % 11 == 1:
            messages.append(HumanMessage(f"{prose(30)}. Always check the totals."))
        call = {"name": "read_file", "args": {"path": f"src/{number}.py"}, "id": f"call_{next(_fresh)}"}
        messages += [
            AIMessage(prose(15), tool_calls=[call]),
            ToolMessage(prose(words), tool_call_id=call["id"]),
        ]
    return messages


def generated_tools(count=117):
    def schema(number):
        fields = {f"field_{n}": {"type": "string", "description": prose(12)} for n in range(number % 11)}
        return {"name": f"update_{number}", "description": prose(30), "inputSchema": {"properties": fields}}

    return [schema(number) for number in range(count)]


def milliseconds(function, *args):
    started = time.thread_time()
    function(*args)
    return 1000 * (time.thread_time() - started)


def growing(messages, steps):
    """The history as it stood at each of its last model calls."""
    ends = [index + 1 for index, message in enumerate(messages) if message.type == "tool"]
    return [messages[:end] for end in ends[-steps:]]


def requests(histories, tools):
    """Each already read and counted, as an engine hands it to a scanner."""
    previous, toolset = None, read_tools(tools, DEFAULT_COUNTER)
    for history in histories:
        view = View(read_log(history), earlier=previous and previous.view)
        yield Request(view, toolset, 1_000_000, previous=previous)
        previous = Request(view, toolset)


def scan_all(scanners, request):
    for scanner in scanners:
        scanner.scan(request)


def headline(tools):
    messages = conversation(150, 2_900)
    histories, defaults = growing(messages, 60), static_validators()
    tokens = read_log(messages).tokens
    print(f"| {len(messages)} messages, {tokens:,} tokens, {len(tools)} tools | ms | Target |\n|---|--:|--:|")
    own = statistics.median(milliseconds(scan_all, defaults, each) for each in requests(histories, tools))
    print(f"| Default validators, their own work per step | {own:.3f} | |")
    config = ContextConfig(strategy=ContextStrategy.NONE)
    pipelines = [ContextPipeline(1_000_000, tools=tools, scanners=s, config=config) for s in (None, [])]
    threads = [{"configurable": {"thread_id": name}} for name in "ab"]
    steps = [
        [milliseconds(each.invoke, history, thread) for each, thread in zip(pipelines, threads, strict=True)]
        for history in histories
    ]
    checked, bare = map(statistics.median, zip(*steps, strict=True))
    print(f"| `ContextPipeline` step with them | {checked:.3f} | 5 |")
    print(f"| `ContextPipeline` step with `scanners=[]` | {bare:.3f} | |")
    alone = statistics.median(
        sum(milliseconds(scanner.scan_messages, history, tools) for scanner in defaults[:6])
        for history in histories
    )
    print(f"| The six, each through its own `scan_messages`, per step | {alone:.3f} | 5 |")
    cold = min(milliseconds(review_context, conversation(150, 2_900), deepcopy(tools)) for _ in range(3))
    print(f"| `review_context`, cold | {cold:.1f} | 150 |")


def scaling(tools):
    print("\n| ms: first scan / next step | " + " | ".join(f"{n:,} messages" for n in SIZES), end=" |")
    print(" 5 MB line | 0.5 MB line |\n|---|" + "--:|" * (len(SIZES) + 2))
    scanners = [*static_validators(), ProviderRejectionDetector()]
    cells = {scanner.name: [] for scanner in scanners}
    for size in SIZES:
        steps = [
            [milliseconds(scanner.scan, request) for scanner in scanners]
            for request in requests(growing(conversation(size, 40), 6), deepcopy(tools))
        ]
        for row, (first, *later) in zip(cells.values(), zip(*steps, strict=True), strict=True):
            row.append(f"{first:.2f} / {statistics.median(later):.3f}")
    for characters in (5_000_000, 500_000):
        times = [long_line(scanners, piece * (characters // len(piece))) for piece in LINES]
        for row, column in zip(cells.values(), zip(*times, strict=True), strict=True):
            row.append(f"{max(column):.1f}")
    for name, row in cells.items():
        print(f"| `{name}` | {' | '.join(row)} |")
    print(f"\nA line is the worst of {len(LINES)} kinds, as system prompt, user turn and tool description.")


def long_line(scanners, line):
    histories = [[SystemMessage(line + end), HumanMessage(line + end), AIMessage("OK")] for end in "ab"]
    _, request = requests(histories, [{"name": "read_file", "description": line}])
    return [milliseconds(scanner.scan, request) for scanner in scanners]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Times the static validators and review_context.")
    parser.add_argument("--tools", help="a file of tool schemas (default: 117 generated ones)")
    path = parser.parse_args().tools
    logging.disable()
    tools = load_tools(path) if path else generated_tools()
    headline(tools)
    scaling(tools)
