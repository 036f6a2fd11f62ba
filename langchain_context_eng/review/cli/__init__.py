"""The `context-eng` command. Its commands import LangChain when they run, so that help comes at once."""

from __future__ import annotations

import gc
import io
import logging
import sys
from collections.abc import Sequence

import click

from .compact import compact
from .demo import demo
from .explain import explain
from .lint import lint
from .replay import replay
from .terminal import FAILED, LogHandler, complain
from .trial import trial

_INTERRUPTED = 130
_TRACEBACK = "--traceback"


@click.group(
    commands=[demo, lint, explain, replay, trial, compact],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100, "show_default": True},
)
@click.version_option(package_name="langchain-context-eng")
@click.option(_TRACEBACK, is_flag=True, expose_value=False, help="Show where an error came from.")
def commands() -> None:
    """Shows what a conversation's requests cost, what is wrong with them, and how they can be managed."""


def run(arguments: Sequence[str]) -> int:
    """Returns the exit status."""
    handler = LogHandler()
    logging.root.addHandler(handler)
    try:
        return commands.main(arguments or ["--help"], "context-eng", standalone_mode=False) or 0
    except click.Abort:
        return _INTERRUPTED
    except click.ClickException as error:
        complain(error.format_message())
    except Exception as error:  # files, a user's own policy and providers' clients can raise anything
        if _TRACEBACK in arguments:
            raise
        complain(error)
    finally:
        logging.root.removeHandler(handler)
    return FAILED


def main() -> None:
    # Most of a short run goes on imports, whose objects the collector would search again and again.
    gc.set_threshold(200_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)
