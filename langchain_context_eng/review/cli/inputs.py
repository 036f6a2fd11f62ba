"""The options that commands share, and reading the files that they name."""

from __future__ import annotations

import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ...tokens.breakdown import DEFAULT_MODEL_LIMIT
from .terminal import counted, inform

if TYPE_CHECKING:
    from ...tokens.counter import TokenCounter
    from ..saved.loader import Conversation

Schemas = list[dict[str, Any]]
_SCALES = {"": 1, "k": 1_000, "m": 1_000_000}


def tokens(text: str) -> int:
    """A count such as 128000, 128,000 or 128k."""
    number = re.fullmatch(r"(\d[\d,_]{0,14})([km]?)", str(text).lower(), re.ASCII)
    if count := number and int(re.sub("[,_]", "", number[1])) * _SCALES[number[2]]:
        return count
    raise click.BadParameter(f"{text!r} is not a number of tokens above 0, such as 128000 or 128k")


class OutputFile(click.Path):
    """The ending is required, so that a forgotten value never has an input file overwritten."""

    def __init__(self, *endings: str) -> None:
        super().__init__(dir_okay=False, writable=True, path_type=Path)
        self._endings = endings

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        path = Path(value)
        if path.suffix.lower() not in self._endings:
            self.fail(f"{value!r} must end in {self._endings[0]}", param, ctx)
        if not path.parent.is_dir():
            self.fail(f"there is no folder {str(path.parent)!r}", param, ctx)
        return super().convert(value, param, ctx)


def _counter(context: click.Context, option: click.Parameter, name: str | None) -> TokenCounter:
    from ...tokens.counter import DEFAULT_COUNTER
    from ...tokens.tiktoken_counter import TiktokenCounter

    try:
        return DEFAULT_COUNTER if name is None else TiktokenCounter(name)
    except ValueError as error:
        raise click.BadParameter(str(error).removeprefix("model_or_encoding ")) from None


def _tools(context: click.Context, option: click.Parameter, path: str | None) -> Schemas:
    from ..saved.loader import load_tools

    return [] if path is None else load_tools(_source(path))


model_limit_option = click.option(
    "--model-limit", type=tokens, default=DEFAULT_MODEL_LIMIT, metavar="TOKENS", help="The model's window."
)
tools_option = click.option(
    "--tools", metavar="FILE", callback=_tools, help="Tool definitions to add to each conversation's own."
)
counter_option = click.option(
    "--tiktoken",
    "counter",
    metavar="MODEL",
    callback=_counter,
    help="Count with this OpenAI model's tokenizer, in place of the offline estimate.",
)
format_option = click.option(
    "--format", "form", type=click.Choice(["text", "markdown", "json"]), default="text", help="Of the output."
)
html_option = click.option(
    "--html", type=OutputFile(".html", ".htm"), help="Also write a page with the tokens of each request."
)


def or_standard_input(files: Sequence[str]) -> Sequence[str]:
    if not files and sys.stdin.isatty():
        raise click.UsageError("name a file, or pipe a conversation to standard input")
    return files or ["-"]


def load_all(files: Sequence[str], tools: Schemas) -> list[Conversation]:
    """Every conversation in the files. `tools` take the place of any of the same name in them."""
    from ..saved.loader import load_conversations

    given = {tool["function"]["name"] for tool in tools}
    conversations = []
    for file in files:
        found = load_conversations(_source(file))
        _announce(file, found)
        for each in found:
            own = [tool for tool in each.tools if tool["function"]["name"] not in given]
            conversations.append(replace(each, tools=[*own, *tools]))
    return conversations


def load(file: str, tools: Schemas) -> Conversation:
    first, *others = load_all([file], tools)
    if others:
        raise click.UsageError("this command takes one conversation; save it in a file of its own")
    return first


def _announce(file: str, conversations: Sequence[Conversation]) -> None:
    """So that a file which was taken for something else does not pass unnoticed."""
    from ...messages.calls import calls_of

    messages = [message for each in conversations for message in each.messages]
    tools = {tool["function"]["name"] for each in conversations for tool in each.tools}
    calls = sum(len(calls_of(message)) for message in messages)
    several = f"{len(conversations):,} conversations, " if len(conversations) > 1 else ""
    sizes = f"{counted(len(messages), 'message')}, {counted(calls, 'call')}, {counted(len(tools), 'tool')}"
    name = "standard input" if file == "-" else file
    inform(f"Read {name} as {conversations[0].format}: {several}{sizes}.")
    for note in dict.fromkeys(note for each in conversations for note in each.notes):
        inform(f"  note: {note}")


def _source(file: str) -> Any:
    return sys.stdin.buffer if file == "-" else file
