"""`context-eng lint`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ...printing import printable
from . import inputs
from .terminal import FAILED, complain, counted, echo_json, progress_bar

if TYPE_CHECKING:
    from ...scanning.result import Finding
    from ...tokens.counter import TokenCounter
    from ..report import ContextReport
    from ..saved.loader import Conversation

_COLOURS = {"critical": "red", "warning": "yellow", "info": "cyan"}  # the gravest first
_CHECK_FAILED = "CE901"


def _prefixes(context: click.Context, option: click.Parameter, values: Sequence[str]) -> list[str]:
    from ...validators.catalogue import FINDING_CODES

    prefixes = [prefix.strip().upper() for value in values for prefix in value.split(",")]
    for prefix in prefixes:
        if not prefix or not any(code.startswith(prefix) for code in FINDING_CODES):
            raise click.BadParameter(f"no code starts with {prefix!r}; give one such as CE101, or CE1")
    return prefixes


@click.command()
@click.argument("files", nargs=-1)
@inputs.model_limit_option
@inputs.tools_option
@click.option(
    "--select", multiple=True, metavar="CODES", callback=_prefixes, help="Only these, as in CE0,CE101."
)
@click.option("--ignore", multiple=True, metavar="CODES", callback=_prefixes, help="Not these.")
@click.option(
    "--fail-on",
    type=click.Choice([*_COLOURS, "never"]),
    default="warning",
    help="The least severity that gives exit status 1.",
)
@inputs.format_option
@inputs.html_option
@inputs.counter_option
@click.option(
    "--judge", metavar="MODEL", help="Also run the semantic checks, by sending the text to this model."
)
def lint(
    files: Sequence[str],
    model_limit: int,
    tools: inputs.Schemas,
    select: list[str],
    ignore: list[str],
    fail_on: str,
    form: str,
    html: Path | None,
    counter: TokenCounter,
    judge: str | None,
) -> int:
    """Check saved conversations.

    Reads standard input if there are no FILES. The exit status is 0 if all is well, 1 for findings, and 2 if
    a file could not be read or a check could not be made.
    """
    from ..report import review_context

    files = inputs.or_standard_input(files)
    reports, articles = [], []
    errors: list[str] = []
    for saved in _readable(files, tools, errors):
        report = review_context(
            saved.messages, saved.tools, model_limit, bool(judge), judge or "", counter=counter
        )
        # No selection of codes may make a check that was never made look like one that passed.
        errors += [f"{saved.name}: {f.message}" for f in report.findings if f.code == _CHECK_FAILED]
        report.findings = [each for each in report.findings if _is_chosen(each.code, select, ignore)]
        reports.append((saved.name, report))
        if html:
            from ..page.document import Article

            articles.append(Article(saved, report.findings, model_limit, counter))
    if html and articles:
        from ..page.document import render_page

        html.write_text(render_page(articles), encoding="utf-8")
    _show(reports, errors, form)
    failing = [] if fail_on == "never" else list(_COLOURS)[: list(_COLOURS).index(fail_on) + 1]
    found = any(each.severity in failing for _, report in reports for each in report.findings)
    return FAILED if errors else int(found)


def _readable(files: Sequence[str], tools: inputs.Schemas, errors: list[str]) -> Iterator[Conversation]:
    from ..saved.errors import LoadError

    with progress_bar("files", len(files)) as bar:
        for file in files:
            try:
                yield from inputs.load_all([file], tools)
            except LoadError as error:
                errors.append(str(error))
            bar.update()


def _is_chosen(code: str, select: Sequence[str], ignore: Sequence[str]) -> bool:
    """The longer prefix wins, as in ruff."""

    def longest(prefixes: Sequence[str]) -> int:
        return max((len(prefix) for prefix in prefixes if code.startswith(prefix)), default=-1)

    return longest(select or [""]) > longest(ignore)


def _show(reports: Sequence[tuple[str, ContextReport]], errors: Sequence[str], form: str) -> None:
    if form == "json":
        echo_json({"files": [{"file": name, **each.to_dict()} for name, each in reports], "errors": errors})
    elif form == "markdown":
        click.echo("\n".join(_markdown(*each) for each in reports), nl=False)
    elif reports:
        click.echo("\n".join(_lines(reports)))
    for error in errors:
        complain(error)


def _markdown(name: str, report: ContextReport) -> str:
    from ..report_markdown import code_span

    heading, _, body = report.render_markdown().partition("\n")
    return f"{heading} of {code_span(name)}\n{body}"


def _lines(reports: Sequence[tuple[str, ContextReport]]) -> Iterator[str]:
    severities: Counter[str] = Counter()
    for name, report in reports:
        for finding in report.findings:
            severities[finding.severity] += 1
            yield _described(finding, name)
    counts = ", ".join(f"{severities[each]} {each}" for each in _COLOURS if severities[each])
    files = counted(len(reports), "conversation")
    yield (
        f"{counted(severities.total(), 'finding')} in {files}: {counts}."
        if counts
        else f"No findings in {files}."
    )


def _described(finding: Finding, file: str) -> str:
    label = click.style(f"{finding.code} {finding.severity}", fg=_COLOURS[finding.severity], bold=True)
    return (
        f"{label}: {printable(finding.message)}\n"
        f"  at {printable(file)}: {printable(finding.place)}\n"
        f"  fix: {printable(finding.suggestion)}\n"
    )
