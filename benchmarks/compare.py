"""Compares context policies on a folder of saved runs: `python -m benchmarks.compare RUNS`."""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from langchain_context_eng import Conversation, TiktokenCounter, load_conversation, load_tools, replay
from langchain_context_eng.providers.description import PROVIDERS
from langchain_context_eng.review.replay.billing import Meter
from langchain_context_eng.tokens.counter import as_counter

from .peers import PEERS

Row = dict[str, Any]
COLUMNS = {
    "requests": "Requests",
    "bill_per_request": "Bill",
    "tokens_per_request": "Tokens",
    "look_ups_pct": "Look-ups %",
    "user_turns_lost_pct": "User turns lost %",
    "summaries": "Summaries",
    "p50_ms": "p50 ms",
    "p99_ms": "p99 ms",
}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("runs", type=Path, help="a folder of saved conversations")
    add("--only", default="*", metavar="GLOB", help="file names to take, such as 'pi-*'")
    add("--windows", type=int, nargs="+", default=[8_192, 16_384, 32_768, 128_000])
    add("--provider", choices=PROVIDERS, default="claude", help="whose cache rules and prices make the bill")
    add("--policies", nargs="+", choices=PEERS, default=list(PEERS))
    add("--tools", type=Path, metavar="FILE", help="tool schemas to add to every run")
    add("--every-run", action="store_true", help="also take runs too short or too long for the window")
    add("--longer-than", type=int, metavar="TOKENS", help="take the runs of this length, whatever the window")
    add("--held-out", action="store_true", help="take only every second file, from the second on")
    add("--estimate", action="store_true", help="count with the offline estimate, not with tiktoken")
    add("--per-run", action="store_true", help="give each run's figures too")
    add("--json", action="store_true", help="print a JSON line for each policy and window, not tables")
    add("--sweep", type=Path, metavar="PLOT", help="vary each threshold, and plot to this .svg or .png")
    options = parser.parse_args()
    if options.sweep and (options.sweep.suffix not in (".svg", ".png") or not options.sweep.parent.is_dir()):
        parser.error("--sweep takes a .svg or .png file in a folder that exists")
    return options


def load_runs(folder: Path, pattern: str) -> list[Conversation]:
    paths = sorted(path for path in folder.glob(pattern) if path.suffix in (".json", ".jsonl", ".traj"))
    if not paths:
        raise ValueError(f"{folder} has no .json, .jsonl or .traj file that matches {pattern!r}")
    return [replace(load_conversation(path), name=path.stem) for path in paths]


def is_suited(run: Conversation, added: list[Row], window: int, meter: Meter, least: int | None) -> bool:
    """By default, whether it fills most of the window, up to 8 times, with half of that left for turns."""
    tools, *messages = meter.request([*run.tools, *added], run.messages)
    prompt = sum(part.tokens for part in messages if part.kind == "system")
    length = sum(part.tokens for part in messages)
    is_long_enough = 0.75 < length / window <= 8 if least is None else length >= least
    return is_long_enough and 2 * (tools.tokens + prompt) <= window


def measure(options: argparse.Namespace) -> Iterator[Row]:
    counter = as_counter(None if options.estimate else TiktokenCounter())
    meter = Meter(counter)
    runs = load_runs(options.runs, options.only)
    runs = runs[1::2] if options.held_out else runs
    added = load_tools(options.tools) if options.tools else []
    # A policy's name, and its share of the window or None for its usual set-up.
    settings = {name: (name, None) for name in options.policies}
    if options.sweep:
        settings |= {f"{name} at {s}": (name, s) for name in options.policies for s in PEERS[name].shares}
    policies = {
        label: partial(PEERS[name].build, share=share) if share else PEERS[name].build
        for label, (name, share) in settings.items()
    }
    for window in options.windows:
        chosen = [
            replace(run, tools=[*run.tools, *added])
            for run in runs
            if options.every_run or is_suited(run, added, window, meter, options.longer_than)
        ]
        if not chosen:
            continue
        for result in replay(
            chosen, policies, model_limit=window, counter=counter, provider=options.provider
        ):
            peer, share = settings[result.policy]
            yield {**result.to_dict(), "provider": options.provider, "peer": peer, "share": share}


def print_table_rows(row: Row, per_run: bool, first: bool) -> None:
    if first:
        print(f"\nProvider {row['provider']}, window {row['model_limit']:,}, {len(row['runs'])} runs\n")
        print("| " + " | ".join(["Policy", *COLUMNS.values(), "Faults"]) + " |")
        print("|---" + "|---:" * (len(COLUMNS) + 1) + "|")
    named = [(f"{row['policy']}: {run['name']}", run) for run in row["runs"] if per_run]
    for label, score in [(row["policy"], row["total"]), *named]:
        figures = [*(score[key] for key in COLUMNS), sum(score["faults"].values())]
        print("| " + " | ".join([label, *(f"{figure:,}" for figure in figures)]) + " |", flush=True)


def plot(rows: list[Row], path: Path) -> None:
    from matplotlib.figure import Figure

    windows = list(dict.fromkeys(row["model_limit"] for row in rows))
    across = min(len(windows), 2)
    down = -(-len(windows) // across)
    figure = Figure(figsize=(max(6 * across, 8), 4.2 * down + 1), layout="constrained")
    for index, window in enumerate(windows, 1):
        axes = figure.add_subplot(down, across, index)
        for colour, peer in enumerate(PEERS):
            own = [row for row in rows if (row["model_limit"], row["peer"]) == (window, peer)]
            if own:
                draw_peer(axes, own, f"C{colour}")
        axes.set(title=f"Window {window:,}", xlabel="Look-ups, % of steps", ylabel="Bill per request, tokens")
        axes.set_ylim(bottom=0)
        axes.grid(alpha=0.25)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=len(PEERS))
    figure.suptitle("Lower left is better. Stars: usual settings. Lines: thresholds swept. Hollow: faults.")
    figure.savefig(path, dpi=130)


def draw_peer(axes: Any, rows: list[Row], colour: str) -> None:
    def point(row: Row) -> tuple[float, float]:
        return row["total"]["look_ups_pct"], row["total"]["bill_per_request"]

    swept = [point(row) for row in rows if row["share"]]
    axes.plot([x for x, _ in swept], [y for _, y in swept], color=colour, label=rows[0]["peer"])
    for row in rows:
        marker, size = ("o", 5) if row["share"] else ("*", 14)
        fill = "white" if row["total"]["faults"] else colour
        axes.plot(*point(row), marker=marker, markersize=size, color=colour, markerfacecolor=fill)


def main() -> None:
    options = parse_options()
    rows: list[Row] = []
    for row in measure(options):
        if options.json:
            shown = row if options.per_run else {**row, "runs": [run["name"] for run in row["runs"]]}
            print(json.dumps(shown), flush=True)
        else:
            print_table_rows(row, options.per_run, not rows or rows[-1]["model_limit"] != row["model_limit"])
        rows.append(row)
    if not rows:
        raise ValueError("no run suits these windows; choose others, or pass --every-run")
    if options.sweep:
        plot(rows, options.sweep)


if __name__ == "__main__":
    try:
        main()
    except ValueError as error:
        raise SystemExit(f"error: {error}") from None
