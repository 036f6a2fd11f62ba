"""Timing a call, and printing the figures."""

import gc
import time

from tabulate import tabulate


def milliseconds(function, *args, repeat=1):
    """CPU time, which other work on the machine changes least. The best of `repeat` calls."""
    times = []
    gc.disable()  # a collection's cost depends on the heap, not on the call that it lands in
    for _ in range(repeat):
        started = time.process_time()
        function(*args)
        times.append(time.process_time() - started)
    gc.enable()
    return 1000 * min(times)


def figure(value):
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"


def print_table(headers, rows):
    alignment = ["left", *["right"] * (len(headers) - 1)]
    print(tabulate(rows, headers, "pipe", colalign=alignment, disable_numparse=True), end="\n\n")
