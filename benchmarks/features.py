"""Every feature's time, as a multiple of `trim_messages`'s: python -m benchmarks.features [--only TEXT]"""

import argparse
import logging
import statistics

from .subjects import SUBJECTS, trim, unseen_history
from .timing import figure, milliseconds, print_table

WINDOW, STEPS = 128_000, 12


def measure(subject, size):
    """Its first call and its median later step, then the peer's step. They take turns on one history."""
    ours, theirs, messages = subject(WINDOW), trim(WINDOW), unseen_history(size + 2 * STEPS)
    grown = [messages[: size + 2 * step] for step in range(STEPS)]
    (first, *later), peer = zip(
        *([milliseconds(f, given) for f in (ours, theirs)] for given in grown), strict=True
    )
    return first, statistics.median(later), statistics.median(peer)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", metavar="TEXT", help="the features whose names hold this")
    parser.add_argument("--sizes", type=int, nargs="+", default=[20, 200, 2_000], metavar="MESSAGES")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    rows, peers = [], []
    for name, subject in SUBJECTS.items():
        if options.only in name:
            measure(subject, 20)  # imports, and the interpreter's warm-up
            figures = [measure(subject, size) for size in options.sizes]
            peers.append([peer for *_, peer in figures])
            rows.append([name, *(figure(each[call] / each[2]) for call in (1, 0) for each in figures)])
    if not rows:
        parser.error(f"no feature's name holds {options.only!r}")
    peer = [figure(statistics.median(column)) for column in zip(*peers, strict=True)]
    headers = [f"{call} at {size:,}" for call in ("Step", "First") for size in options.sizes]
    print_table(["Messages", *headers], [["trim_messages, in ms", *peer, *peer], *rows])


if __name__ == "__main__":
    main()
