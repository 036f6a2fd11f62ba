"""`context-eng explain`."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import click

from ...printing import printable
from . import inputs
from .terminal import echo_json

if TYPE_CHECKING:
    from ...tokens.counter import TokenCounter


@click.command()
@click.argument("file")
@click.argument("text")
@click.option(
    "--model-limit",
    type=inputs.tokens,
    metavar="TOKENS",
    help="Simulate ContextMiddleware with this window. A file that records no requests gets 200k.",
)
@inputs.tools_option
@click.option("--format", "form", type=click.Choice(["text", "json"]), default="text", help="Of the output.")
@inputs.counter_option
def explain(
    file: str, text: str, model_limit: int | None, tools: inputs.Schemas, form: str, counter: TokenCounter
) -> int:
    """Say which requests showed a text, and why it left them.

    A trace or a thread's state history records what was sent. Other files are simulated. FILE can be -, for
    standard input. The exit status is 1 if nothing holds TEXT.
    """
    from ..explain import explain_context

    # The notes of a file are printed as it is read.
    explained = {
        each.name: explain_context(replace(each, notes=[]), text, model_limit=model_limit, counter=counter)
        for each in inputs.load_all([file], tools)
    }
    found = {name: each for name, each in explained.items() if each.holders}
    if form == "json":
        echo_json([{"file": name, **each.to_dict()} for name, each in found.items()])
    elif found and len(explained) > 1:
        click.echo(
            "\n\n".join(f"{click.style(printable(name), bold=True)}\n{each}" for name, each in found.items())
        )
    else:
        click.echo(str(next(iter(explained.values()))))
    return 0 if found else 1
