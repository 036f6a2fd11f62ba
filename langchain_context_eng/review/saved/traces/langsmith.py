"""LangSmith's runs, as its SDK, API and command line write them, and the examples of its data sets."""

from __future__ import annotations

from collections.abc import Iterator

from ..layouts import tools_in
from ..source import Item
from ..times import seconds_of
from .spans import Span, text_in


def langsmith_spans(run: Item) -> Iterator[Span]:
    if not (run.has("run_type") or run.has("inputs", "outputs")):
        return
    extra = run.get("extra")
    metadata = extra.get("metadata") if extra.value else run.get("custom_metadata", "metadata")
    yield Span(
        run.place,
        run.get("inputs"),
        run.get("outputs"),
        # A run copied from the web page has no type.
        is_model_call=run.get("run_type").value == "llm" or run.get("outputs").has("generations"),
        id=text_in(run.get("id", "run_id")),
        parent=text_in(run.get("parent_run_id")),
        trace=text_in(run.get("trace_id")),
        thread=text_in(metadata.get("thread_id", "session_id", "conversation_id")),
        start=seconds_of(run.get("start_time").value),
        end=seconds_of(run.get("end_time").value),
        tools=tools_in(extra.get("invocation_params")),
        usage=run.get("outputs").get("usage").value,
    )
    for child in run.get("child_runs").each("the child runs"):
        yield from langsmith_spans(child)
