"""`context-eng replay`."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import click

from ...printing import printable
from ...providers.description import PROVIDERS
from . import inputs
from .terminal import complain, counted, echo_json, progress_bar, table

if TYPE_CHECKING:
    from ...tokens.counter import TokenCounter
    from ..replay.scores import ReplayResult, ReplayScore

_BUILT_IN = {
    "context-eng": "ours",
    "unmanaged": "unmanaged",
    "trim": "trim",
    "editing": "editing",
    "summarization": "summarization",
}
"""Each name's function in `replay.peers`."""
_COLUMNS = {
    "bill_per_request": "Bill",
    "tokens_per_request": "Tokens",
    "look_ups_pct": "Look-ups %",
    "user_turns_lost_pct": "Turns lost %",
    "summaries": "Summaries",
    "p50_ms": "Step ms",
}
_KEY = (
    "Bill and tokens are per request. The bill is in ordinary input tokens, for --provider {provider}, with\n"
    "summaries and look-ups of what was hidden. Compare bills only between policies with few faults."
)


@click.command()
@click.argument("files", nargs=-1)
@inputs.model_limit_option
@inputs.tools_option
@click.option(
    "--policy",
    "names",
    multiple=True,
    metavar="POLICY",
    help=f"One of {', '.join(_BUILT_IN)}; NAME@TOKENS to set its budget; or your own, as MODULE:NAME. "
    "Repeat it to compare. The default is all five.",
)
@click.option(
    "--provider",
    type=click.Choice(list(PROVIDERS)),
    default="automatic",
    help="Whose cache rules and prices make the bill. The default caches every prefix unasked, for an hour.",
)
@click.option("--cache-read", type=float, help="In place of the provider's price, in ordinary input tokens.")
@click.option("--cache-write", type=float, help="Likewise.")
@click.option("--per-file", is_flag=True, help="Give each conversation's figures too.")
@inputs.format_option
@inputs.counter_option
def replay(
    files: Sequence[str],
    model_limit: int,
    tools: inputs.Schemas,
    names: Sequence[str],
    provider: str,
    cache_read: float | None,
    cache_write: float | None,
    per_file: bool,
    form: str,
    counter: TokenCounter,
) -> None:
    """Compare context policies on saved conversations.

    The recording plays the model and the tools, so no model is called. Reads standard input if there are
    no FILES.
    """
    from ..replay import runner

    given = {"cache_read": cache_read, "cache_write": cache_write}
    if provider == "uncached" and any(price is not None for price in given.values()):
        raise click.UsageError("--provider uncached has no cache to set a price for")
    prices = replace(
        PROVIDERS[provider].prices, **{k: price for k, price in given.items() if price is not None}
    )
    policies = {name: _policy(name, model_limit) for name in names or _BUILT_IN}
    conversations = inputs.load_all(inputs.or_standard_input(files), tools)
    with progress_bar("steps") as bar:

        def advance(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        results = runner.replay(
            conversations,
            policies,
            model_limit=model_limit,
            counter=counter,
            provider=provider,
            prices=prices,
            on_progress=advance,
        )
    if form == "json":
        echo_json([result.to_dict() for result in results])
    else:
        click.echo(_report(results, provider, per_file, markdown=form == "markdown"))
    for result in results:
        for error in result.total.errors:
            complain(f"{result.policy} stopped in {error}", "warning")


def _policy(name: str, window: int) -> Any:
    from ..replay import peers

    refuse = partial(click.BadParameter, param_hint="'--policy'")
    if ":" in name:
        sys.path.insert(0, os.getcwd())
        try:
            return resolve_name(name)
        except (ImportError, AttributeError, ValueError) as error:
            raise refuse(f"cannot import {name!r}: {error}") from error
    peer, has_budget, budget = name.partition("@")
    if peer not in _BUILT_IN:
        raise refuse(f"{name!r} is neither MODULE:NAME nor one of {', '.join(_BUILT_IN)}")
    build = getattr(peers, _BUILT_IN[peer])
    if not has_budget:
        return build
    if peer == "unmanaged":
        raise refuse("unmanaged takes no budget")
    if inputs.tokens(budget) > window:
        raise refuse(f"the budget of {name!r} is over the window of {window:,}")
    return partial(build, share=inputs.tokens(budget) / window)


def _report(results: Sequence[ReplayResult], provider: str, per_file: bool, *, markdown: bool) -> str:
    from ..report_markdown import code_span

    quote: Callable[[str], str] = (
        (lambda text: code_span(text).replace("|", r"\|")) if markdown else printable
    )
    rows, faults = [], []
    for result in results:
        policy, total = quote(result.policy), result.total
        rows.append(_row(policy, total))
        rows += [_row(f"{policy} on {quote(run.name)}", run) for run in result.runs if per_file]
        faults += [f"- {policy}: {count:,} × {quote(kind)}" for kind, count in total.faults.most_common()]
    first = results[0]
    sizes = counted(len(first.runs), "conversation"), counted(first.total.requests, "request")
    blocks = [
        f"{', '.join(sizes)}, a window of {first.model_limit:,} tokens",
        table(rows, ["Policy", *_COLUMNS.values(), "Faults"], markdown=markdown),
        "\n".join(faults),
        _KEY.format(provider=provider),
    ]
    return "\n\n".join(filter(None, blocks))


def _row(label: str, score: ReplayScore) -> list[str]:
    figures = score.to_dict()
    return [label, *(f"{figures[key]:,}" for key in _COLUMNS), f"{score.faults.total():,}"]
