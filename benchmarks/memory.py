"""Search quality, speed and the editor's tokens: python -m benchmarks.memory [--runs FOLDER] [PART ...]"""

from __future__ import annotations

import argparse
import random
import re
import statistics
import time
from collections import Counter
from functools import partial
from pathlib import Path
from pydoc_data.topics import topics

from langchain_core.messages import HumanMessage
from langchain_core.utils.function_calling import convert_to_openai_tool

import langchain_context_eng as ce
from langchain_context_eng.history.pages import original_text
from langchain_context_eng.history.reader import read_log
from langchain_context_eng.messages.content import as_json
from tests.memory_support import Bench, exchange
from tests.shared import SHARED, load_run
from tests.support import HANDLE, shown

from .subjects import using
from .timing import milliseconds

# Independent of the package's own idea of a name: a run with a digit, "_", "/", an inner "." or a hump.
RUN = re.compile(r"[A-Za-z0-9_](?:[A-Za-z0-9_./-]*[A-Za-z0-9_])?")
MARKED = re.compile(r"[0-9_/.]|[a-z][A-Z]")
WINDOW, SAMPLE = 8_000, 200


def identifiers(text: str) -> set[str]:
    return {run for run in RUN.findall(text) if 6 <= len(run) <= 120 and MARKED.search(run)}


def quality(runs: list[Path]) -> None:
    """Each run is compacted to a small window. Identifiers that its last request lacks are then looked up."""
    totals: dict[str, Counter[str]] = {"all": Counter(), "in 4 or more messages": Counter()}
    used = 0
    for path in runs:
        messages = [message for message in load_run(path)[0] if message.type != "system"]
        visible = shown(ce.ContextPipeline(WINDOW, scanners=[]).invoke(messages))
        holders: dict[str, list[str]] = {}
        for entry in read_log(messages).entries:
            for name in identifiers(entry.full_text):
                holders.setdefault(name, []).append(entry.handle)
        hidden = sorted(name for name in holders if name not in visible)
        used += bool(hidden)
        search = ce.SearchScanner()
        for name in random.Random(0).sample(hidden, min(SAMPLE, len(hidden))):
            top, sources = search.search(messages, name)[:3], holders[name]
            for group in list(totals.values())[: 1 + (len(sources) >= 4)]:
                group["searches"] += 1
                group["any holder"] += any(hit.handle in sources for hit in top)
                group["first holder"] += any(hit.handle == sources[0] for hit in top)
                group["in a snippet"] += any(name in hit.snippet for hit in top)
    print(f"Hidden identifiers of {used} of {len(runs)} runs, found in the top three")
    for label, group in totals.items():
        searches = group.pop("searches", 0)
        print(f"  {label} ({searches}): " + ", ".join(f"{k} {n / searches:.1%}" for k, n in group.items()))


def search_speed(runs: list[Path]) -> None:
    texts = [
        original_text(e) for path in runs for e in read_log(load_run(path)[0]).entries if e.kind != "system"
    ]
    rng, (tool,) = random.Random(0), ce.SearchScanner().tools
    for size in (100_000, 1_000_000):
        messages, tokens = [HumanMessage(f"{size}")], 0
        while tokens < size:
            number = len(messages) // 2
            messages += exchange("read", f"{number} {texts[number % len(texts)]}", number=number)
            tokens += ce.TiktokenCounter().text(messages[-1].text)
        sources = [message.text for message in messages[2::2] if len(message.text) > 300]
        names = sorted(identifiers(" ".join(sources)))
        queries = {
            "identifier": rng.sample(names, 100),
            "eight words": [
                " ".join(text.split()[5:13][::-1])[:200] or "a" for text in rng.choices(sources, k=100)
            ],
            "common word": ["the", "file", "error", "test", "0"],
            "Chinese": ["天气", "我喜欢的电影是什么", "书"],
        }
        hook = ce.create_pre_model_hook(32_000, tools=[ce.recall_context], scanners=[])
        search = partial(using(tool, hook.invoke({"messages": messages})), messages)
        first = milliseconds(partial(search, query="x"))
        print(f"search_context on {tokens:,} tokens, {len(messages):,} messages; first call {first:.0f} ms")
        for label, each in queries.items():
            times = sorted(milliseconds(partial(search, query=query), repeat=3) for query in each)
            print(f"  {label:12} median {statistics.median(times):5.1f} ms, slowest {times[-1]:5.1f} ms")


def chapter(words: int) -> str:
    source = re.findall(r"[A-Za-z]+[,.]?", " ".join(topics.values()))
    return " ".join((source * (1 + words // len(source)))[:words])


def editor_speed(runs: list[Path]) -> None:
    editor = ce.TokenEditor(text := chapter(100_000))
    ids = iter(random.Random(0).sample(editor.ids, 5_000))
    each = milliseconds(lambda: [editor.replace("new words", next(ids)) for _ in range(1_000)], repeat=5)
    print(f"100,000 words: TokenEditor.replace {each:.1f} µs")
    tools, handle, times = Bench([ce.edit_text], [ce.annotate(HumanMessage(text), id="text")]), "text", []
    for number in range(1, 9):
        edits = [{"op": "replace", "id": 100 * number, "text": "new"}]
        started = time.process_time()
        handle = HANDLE.search(tools.use("edit_text", handle=handle, edits=edits).text)[0]
        times.append(1000 * (time.process_time() - started))
    find = milliseconds(lambda: tools.use("edit_text", handle=handle, find=["the loop"]), repeat=5)
    print(f"  edit_text in a ToolNode: first {times[0]:.0f} ms, then {min(times):.1f} ms; find {find:.0f} ms")


def editor_tokens(runs: list[Path]) -> None:
    count, text = ce.TiktokenCounter().text, chapter(10_000)
    editor, words = ce.TokenEditor(text), text.split()
    whole, schema = count(text), count(as_json(convert_to_openai_tool(ce.edit_text)["function"]))
    print(f"A chapter of {whole:,} tokens; as JSON {count(editor.to_json()):,}; the schema {schema}")
    print("  words changed, output, new input, cost against retyping (output 5, cached input 0.1)")
    for changes in (1, 10, 100, 300, 1_000):
        places = random.Random(0).sample(range(len(words) - 4), changes)
        find = [" ".join(words[place : place + 4]) for place in places]
        edits = [{"op": "replace", "id": 2 * place + 1, "text": "other"} for place in places]
        calls = ({"handle": "h123456789", "find": find}, {"handle": "h123456789", "edits": edits})
        output = sum(count(f"edit_text {as_json(args)}") for args in calls)
        new = 3 * schema + output + count("\n".join(map(editor.show, find))) + 25
        # Two more requests read the chapter from the cache. A retyped one is read again, as new input.
        cost = (5 * output + new + 0.2 * whole) / (5 * whole + whole)
        print(f"  {changes:6,}{output:8,}{new:8,}{cost:8.0%}")


def main() -> None:
    parts = {part.__name__: part for part in (quality, search_speed, editor_speed, editor_tokens)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=Path, default=SHARED / "transcripts" / "runs", help="recorded runs")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(parts)}")
    arguments = parser.parse_args()
    runs, chosen = sorted(arguments.runs.glob("*.json")), arguments.parts or list(parts)
    if unknown := set(chosen) - set(parts):
        parser.error(f"no such part: {', '.join(unknown)}")
    if not runs and {"quality", "search_speed"} & set(chosen):
        parser.error(f"--runs: no .json files in {arguments.runs}")
    for name in chosen:
        parts[name](runs)


if __name__ == "__main__":
    main()
