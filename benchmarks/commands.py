"""Each command's time, as a multiple of importing LangChain's agents: python -m benchmarks.commands"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.command import INSTALLED, saved

from .subjects import unseen_history
from .timing import figure, print_table

SIZES = (200, 2_000)
COMMANDS = (
    "--help",
    "lint {file} --fail-on never",
    "lint {file} --fail-on never --html {file}.html",
    "explain {file} the --model-limit 128k",
    "compact {file} --model-limit 128k",
    "replay {file} --model-limit 128k --policy context-eng",
    # Only its planning: the question about the cost is answered with no, so nothing is sent.
    "trial {file} --model openai:gpt-4.1-mini --model-option api_key=none --journal {file}.jsonl",
)


def seconds(*command):
    """From start to exit, the best of two."""
    times = []
    for _ in range(2):
        started = time.perf_counter()
        ran = subprocess.run(command, input="n\n", text=True, capture_output=True)
        if ran.returncode and "Nothing was sent." not in ran.stderr:
            sys.exit(ran.stderr)
        times.append(time.perf_counter() - started)
    return min(times)


def main():
    peer = seconds(sys.executable, "-c", "import langchain.agents")
    rows = [["import langchain.agents, in s", *[figure(peer)] * len(SIZES)]]
    with tempfile.TemporaryDirectory() as folder:
        files = [saved(Path(folder, f"{size}.json"), unseen_history(size)) for size in SIZES]
        for command in COMMANDS:
            times = [
                seconds(INSTALLED, *(word.format(file=file) for word in command.split())) for file in files
            ]
            rows.append(
                [
                    command.format(file="FILE").partition(" --model-option")[0],
                    *(figure(each / peer) for each in times),
                ]
            )
    print_table(["Messages", *(f"{size:,}" for size in SIZES)], rows)


if __name__ == "__main__":
    main()
