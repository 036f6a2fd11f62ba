"""Time on one very long line, of whichever kind is slowest: python -m benchmarks.long_lines"""

import logging

import langchain_context_eng as ce

from .subjects import COMPACTORS, STATIC_CHECKS, SUBJECTS, unseen_history
from .timing import figure, milliseconds, print_table

LENGTHS = (500_000, 5_000_000)
# Near misses and dense hits for the patterns that the package looks for.
PIECES = ("a", " ", "`", "<", "-", "0", "发", "a_1/", "must ", "i never ", "0000-00-", "session_", " 1.2")
DIFF = "```diff\n--- a/agent.py\n+++ b/agent.py\n@@ -1 +1 @@\n-old\n+new\n```\n"


def on_a_line(name, line):
    """The line is a result and a user turn and, for a check, the system prompt too."""
    if name == "compact_diffs":
        return milliseconds(ce.compact_diffs, f"{line}\n```diff\n{line}\n```\n{DIFF * 3}")
    messages, function = unseen_history(20), SUBJECTS[name](128_000)
    for place in (0, 1, 3) if name in STATIC_CHECKS else (1, 3):
        messages[place].content += line
    return milliseconds(function, messages)


def main():
    logging.disable(logging.WARNING)
    rows = []
    for name in ("Middleware", *STATIC_CHECKS, *COMPACTORS, "compact_diffs"):
        worst = [
            max(on_a_line(name, piece * (length // len(piece))) for piece in PIECES) for length in LENGTHS
        ]
        rows.append([name, *map(figure, worst)])
    print_table(["Milliseconds", *(f"{length:,} characters" for length in LENGTHS)], rows)


if __name__ == "__main__":
    main()
