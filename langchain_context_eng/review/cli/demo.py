"""`context-eng demo`."""

from __future__ import annotations

import json
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ...printing import printable
from . import inputs
from .terminal import as_ascii_json, counted, progress_bar, table

if TYPE_CHECKING:
    from ..demo.run import Outcome

_WINDOW = 16_000
_ROWS, _BAR, _LINE = 10, 34, 79


@click.command()
@click.option(
    "--model",
    metavar="MODEL",
    help="A real model for the job, such as openai:gpt-4.1-mini. You pay for about 40 requests.",
)
@click.option(
    "--save", type=inputs.OutputFile(".json"), help="Write the conversation, for the other commands."
)
@inputs.html_option
def demo(model: str | None, save: Path | None, html: Path | None) -> None:
    """Run an agent through a job several times its window.

    The agent, its tools and ContextMiddleware are real. The data is made up, and the model is scripted
    unless you name one, so no key or network is needed.
    """
    from ..bodies import request_body
    from ..demo.job import SERVICES
    from ..demo.run import run_job
    from ..demo.script import scripted_model
    from ..page.document import review_page

    click.echo(f"An agent reads {len(SERVICES)} made-up logs to find the cause of an outage.")
    click.echo(
        f"The model is {printable(model) if model else 'scripted'}. The one line added to the agent:\n"
    )
    click.secho(f"    middleware=[ContextMiddleware(model_limit={_WINDOW:_})]\n", bold=True)
    with progress_bar("requests") as bar:
        outcome = run_job(model or scripted_model(), _WINDOW, bar.update)
    click.echo("\n".join([*_chart(outcome), "", _savings(outcome), "", *_facts(outcome)]))
    saved = outcome.conversation
    if save:
        save.write_text(as_ascii_json(request_body(saved.messages, saved.tools, "openai")), encoding="utf-8")
    if html:
        page = review_page(saved.messages, saved.tools, _WINDOW, title="Demo")
        html.write_text(page, encoding="utf-8")


def _chart(outcome: Outcome) -> Iterator[str]:
    pairs = list(zip(outcome.managed.frames, outcome.history, strict=False))
    scale = _BAR / max(max(frame.tokens, whole) for frame, whole in pairs)
    yield f"Request  History     Sent  {click.style('█', fg='green')} sent  ░ kept out of the request"
    for number in sorted({1 + (len(pairs) - 1) * row // (_ROWS - 1) for row in range(_ROWS)}):
        frame, whole = pairs[number - 1]
        sent = max(1, round(frame.tokens * scale))
        bar = click.style("█" * sent, fg="green") + "░" * (round(whole * scale) - sent)
        yield f"{number:7}  {whole:7,}  {frame.tokens:7,}  {bar}"


def _savings(outcome: Outcome) -> str:
    before, after = outcome.unmanaged.figures(), outcome.managed.figures()
    rows = [
        [name, f"{was:,}", f"{after[name]:,}", f"{after[name] / was - 1:+.0%}" if was else ""]
        for name, was in before.items()
    ]
    unit = "Cost is in ordinary input tokens. Unmanaged is as if the window had no limit."
    return f"{table(rows, ['', 'Unmanaged', 'Managed', 'Change'])}\n{unit}"


def _facts(outcome: Outcome) -> Iterator[str]:
    from ..demo.job import CAUSE

    frames, messages = outcome.managed.frames, outcome.conversation.messages
    compactions = sum(bool(frame.compaction) for frame in frames)
    answer = messages[-1].text
    windows = outcome.unmanaged.peak / _WINDOW
    yield f"The job was {windows:.1f} times the window, and took {counted(compactions, 'compaction')}."
    yield f"The task was in {outcome.task_shown} of {counted(len(frames), 'request')}, word for word."
    yield f"The model made {counted(len(outcome.recalls), 'call')} to recall_context, for hidden text."
    for recall in outcome.recalls:
        yield f"    {printable(json.dumps(recall.args, ensure_ascii=False))}"
    yield f"Its answer {'quotes' if CAUSE in answer else 'does not quote'} the right line:\n"
    for line in answer.splitlines():
        yield textwrap.fill(printable(line), _LINE, initial_indent="    ", subsequent_indent="    ")
