"""`context-eng compact`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from . import inputs
from .terminal import counted, echo_json

if TYPE_CHECKING:
    from ...tokens.counter import TokenCounter


@click.command()
@click.argument("file", required=False)
@inputs.model_limit_option
@inputs.tools_option
@click.option(
    "--budget", type=inputs.tokens, metavar="TOKENS", help="Keep requests within this, if it can be done."
)
@click.option(
    "--recall/--no-recall",
    default=True,
    help="Whether an agent gets recall_context. Without it, nothing is hidden only to save money.",
)
@click.option(
    "--format",
    "form",
    type=click.Choice(["openai", "langchain"]),
    default="openai",
    help="OpenAI chat messages, or LangChain's, which also keep reasoning.",
)
@inputs.counter_option
def compact(
    file: str | None,
    model_limit: int,
    tools: inputs.Schemas,
    budget: int | None,
    recall: bool,
    form: str,
    counter: TokenCounter,
) -> None:
    """Write what the model would be sent next.

    Prints the repaired and compacted request as JSON, with "messages" and any "tools". No model is called.
    Reads standard input if there is no FILE.
    """
    from ..bodies import request_body
    from ..sending import Sender

    (source,) = inputs.or_standard_input([file] if file else [])
    saved = inputs.load(source, tools)
    sender = Sender(saved, model_limit, counter, budget, recall=recall)
    messages = sender.request().messages
    echo_json(request_body(messages, sender.tools, form))
    before, after = (
        f"{counted(len(each), 'message')} of {sum(map(counter.message, each)):,} tokens"
        for each in (saved.messages, messages)
    )
    click.echo(f"From {before} to {after}, for a window of {model_limit:,}.", err=True)
