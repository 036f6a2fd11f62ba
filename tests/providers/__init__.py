"""Strict model providers and LangSmith on loopback, for the real clients. Independent of the package.

    def script(body):  # the request's JSON; a list of replies works too, and its last one repeats
        return Reply(calls=[("search", {"query": "x"})]) if len(p.requests) < 3 else Reply("Done.")

    with Provider("anthropic", window=8000, script=script, thinking=True) as p:
        create_agent(p.model(), tools).invoke(...)
    assert not p.rejections

The kinds are "openai" (chat completions), "responses", "anthropic" and "llama.cpp". Each answers 400 to
whatever any strict provider rejects, and its message is added to `p.rejections`.

For LangSmith, import the `langsmith_server` fixture, or use `with LangSmith() as server`:

    chain.invoke(value, {"callbacks": [langsmith_server.tracer()]})
    [(run.name, run.parent, run.inputs, run.outputs) for run in langsmith_server.runs()]
"""

from .provider import KINDS, Provider
from .tracing import LangSmith, langsmith_server
from .wire import Reply

__all__ = ["KINDS", "LangSmith", "Provider", "Reply", "langsmith_server"]
