"""Running `context-eng`, in this process or as installed."""

import json
import sys
from pathlib import Path
from typing import NamedTuple

from click.testing import CliRunner
from langchain_core.messages import convert_to_openai_messages

from langchain_context_eng.review.cli import run

INSTALLED = str(Path(sys.executable).with_name("context-eng"))
ESCAPES = "\x1b]0;title\x07\x1b[2J\x9b\r\u202e\ud800"


class Ran(NamedTuple):
    status: int
    out: str
    err: str


def context_eng(*arguments, stdin=None):
    # With colour on, as in a terminal, or click would strip what the tests look for.
    with CliRunner().isolation(stdin, color=True) as (out, err, _):
        status = run(list(map(str, arguments)))
        sys.stdout.flush()
        sys.stderr.flush()
        return Ran(status, out.getvalue().decode(), err.getvalue().decode())


def saved(path, messages, **more):
    path.write_text(json.dumps({"messages": convert_to_openai_messages(messages), **more}))
    return path


def provider_as_openai(provider, monkeypatch):
    """Makes a name such as `openai:gpt-4.1-mini` lead to the loopback provider."""
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    for name in ("OPENAI_API_BASE", "OPENAI_BASE_URL"):
        monkeypatch.setenv(name, f"{provider.url}/v1")
