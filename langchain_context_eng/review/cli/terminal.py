"""Writing to a terminal, which nothing from a conversation may steer."""

from __future__ import annotations

import json
import logging
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import click

from ...printing import printable

FAILED = 2
_LONGEST_ERROR = 600


def complain(problem: Exception | str, label: str = "error") -> None:
    # Ours are ValueErrors that explain themselves. Others may make no sense without their type.
    plain = isinstance(problem, str | ValueError)
    text = " ".join((str(problem) if plain else f"{type(problem).__name__}: {problem}").splitlines())
    text = text if len(text) <= _LONGEST_ERROR else f"{text[:_LONGEST_ERROR]}…"
    click.echo(f"{click.style(label, fg='red', bold=True)}: {printable(text)}", err=True)


def inform(text: str) -> None:
    """On standard error, above any progress bar."""
    from tqdm import tqdm

    tqdm.write(printable(text), file=sys.stderr)


class LogHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # The engine's checks and repairs are what these commands report, in their own words.
        if record.levelno >= logging.WARNING and record.name != "langchain_context_eng":
            complain(record.getMessage(), "warning")


def echo_json(value: Any) -> None:
    click.echo(as_ascii_json(value))


def as_ascii_json(value: Any) -> str:
    return json.dumps(value, indent=2, default=str)


def table(rows: Iterable[Sequence[str]], headers: Sequence[str], *, markdown: bool = False) -> str:
    """Names on the left, then figures."""
    from tabulate import tabulate

    alignment = ["left", *["right"] * (len(headers) - 1)]
    style = "pipe" if markdown else "simple"
    return tabulate(rows, headers, style, colalign=alignment, disable_numparse=True)


def progress_bar(unit: str, total: int | None = None) -> Any:
    """Drawn on standard error, and only if that is a terminal."""
    from tqdm import tqdm

    return tqdm(total=total, unit=f" {unit}", leave=False, disable=None)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
