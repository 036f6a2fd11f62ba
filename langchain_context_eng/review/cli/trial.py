"""`context-eng trial`."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ...printing import printable
from . import inputs
from .terminal import counted, echo_json, progress_bar

if TYPE_CHECKING:
    from ...tokens.counter import TokenCounter
    from ..trial.asking import Asker
    from ..trial.sampling import Sample
    from ..trial.subject import Settings, Subject

_DECLINED = 1


def _model_options(context: click.Context, option: click.Parameter, pairs: Sequence[str]) -> dict[str, Any]:
    options = {}
    for name, has_value, value in (pair.partition("=") for pair in pairs):
        if not has_value or not name.isidentifier():
            raise click.BadParameter("give NAME=VALUE, such as temperature=0")
        try:
            options[name] = json.loads(value)
        except ValueError:
            options[name] = value
    return options


@click.command()
@click.argument("files", nargs=-1)
@click.option(
    "--model", required=True, metavar="NAME", help="For init_chat_model, as in openai:gpt-4.1-mini."
)
@click.option(
    "--model-option",
    "model_options",
    multiple=True,
    metavar="NAME=VALUE",
    callback=_model_options,
    help="An argument of the model, such as temperature=0 or base_url=URL. Repeat it for more.",
)
@click.option(
    "--model-limit", type=inputs.tokens, metavar="TOKENS", help="The window. The default is the model's own."
)
@click.option("--budget", type=inputs.tokens, metavar="TOKENS", help="Keep the view within this.")
@inputs.tools_option
@click.option("--samples", type=click.IntRange(1), default=30, help="How many steps to try.")
@click.option(
    "--journal",
    type=inputs.OutputFile(".jsonl"),
    default="context-eng-trial.jsonl",
    help="Where replies are kept, so that none is paid for twice.",
)
@click.option("--yes", "-y", is_flag=True, help="Spend without asking.")
@inputs.format_option
@inputs.counter_option
def trial(
    files: Sequence[str],
    model: str,
    model_options: dict[str, Any],
    model_limit: int | None,
    budget: int | None,
    tools: inputs.Schemas,
    samples: int,
    journal: Path,
    yes: bool,
    form: str,
    counter: TokenCounter,
) -> int:
    """See whether your model acts the same after compaction.

    At sampled steps, sends the model the whole history twice and the compacted view once, and compares what
    it does next. It serves recall_context, and runs no other tool. This costs money, so it asks first.
    Run it again to resume.
    """
    from ..trial.asking import Asker
    from ..trial.journal import Journal
    from ..trial.outcome import try_steps
    from ..trial.subject import Subject
    from .trial_report import as_data, as_text

    files = inputs.or_standard_input(files)
    if "-" in files and not yes:
        raise click.UsageError("standard input holds the conversation, so agree to the cost with --yes")
    settings, kept = _settings(model, model_options, model_limit, budget, counter), Journal(journal)
    subjects = [Subject(each, settings) for each in inputs.load_all(files, tools)]
    chosen, asker = _sample(subjects, samples), Asker(settings, kept, [model, sorted(model_options.items())])
    if _states_a_cost(chosen, asker, model, journal):
        if not (yes or click.confirm("Go ahead?", err=True)):
            _tell("Nothing was sent.")
            return _DECLINED
        kept.begin()
    try:
        with progress_bar("steps", len(chosen.steps)) as bar:
            outcome = try_steps(chosen, asker, bar.update)
    except BaseException:
        _tell(f"Stopped. The replies so far are in {journal}, and the same command goes on from there.")
        raise
    if form == "json":
        echo_json(as_data(outcome))
    else:
        click.echo(as_text(outcome, markdown=form == "markdown"))
    return 0


def _settings(
    name: str, options: dict[str, Any], model_limit: int | None, budget: int | None, counter: TokenCounter
) -> Settings:
    from langchain.chat_models import init_chat_model

    from ...providers.window import window_of
    from ..trial.subject import Settings

    if not name.strip():
        raise click.UsageError("--model is empty")
    model = init_chat_model(name, **options)
    if not (window := model_limit or window_of(model)):
        raise click.UsageError(f"--model-limit is required, since the profile of {name!r} gives no window")
    return Settings(model, window, budget, counter)


def _sample(subjects: Sequence[Subject], size: int) -> Sample:
    from ..trial.sampling import sample
    from .trial_report import of_the_steps

    chosen = sample(subjects, size)
    if not chosen.steps:
        why = (
            "every history is too long to send whole by then" if chosen.compacted else "nothing is compacted"
        )
        raise ValueError(f"no step can be tried, since {why}; have it compact sooner with --budget")
    _tell(f"Trying {of_the_steps(len(chosen.steps), chosen)}")
    if inferred := {tool["function"]["name"] for each in subjects for tool in each.inferred_tools}:
        _tell(f"Inferred the schemas of {counted(len(inferred), 'tool')} from calls; give them with --tools.")
    return chosen


def _states_a_cost(chosen: Sample, asker: Asker, model: str, journal: Path) -> bool:
    from ..trial.asking import MOST_LOOK_UPS
    from ..trial.outcome import still_to_spend
    from .trial_report import cost_of

    due = still_to_spend(chosen, asker)
    if not due.calls:
        _tell(f"Every reply is in {journal}, so nothing is sent.")
        return False
    price = "its price is not listed" if due.unpriced_calls else f"{cost_of(due)} at list prices, uncached"
    _tell(
        f"This sends the conversations to {model} in {counted(due.calls, 'call')}, with about "
        f"{due.input_tokens:,} input and {due.output_tokens:,} output tokens: {price}."
    )
    _tell(
        f"Reasoning is extra, and look-ups add up to {MOST_LOOK_UPS} calls a step. Replies go in {journal}."
    )
    return True


def _tell(line: str) -> None:
    click.echo(printable(line), err=True)
