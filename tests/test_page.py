"""The HTML page, as a browser builds it, and what Jupyter shows."""

import os
import re
import shutil
import subprocess
from html import unescape

import pytest
from IPython.core.formatters import DisplayFormatter
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.utils.function_calling import convert_to_openai_tool

from langchain_context_eng import ContextEventCollector, ContextTelemetry, review_context, review_page

from .command import ESCAPES, context_eng, saved
from .support import (
    Scripted,
    ask,
    build_agent,
    call,
    history,
    job,
    prose,
    read_file,
    thread,
    tokens,
    write_file,
)

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
MARKUP = "</title></pre></svg><script>document.title='ran'</script><img src=x onerror=alert(1)>{{ 6 * 7 }}"


def charts(page):
    """The tokens of each request, as saved and as managed."""
    drawn = re.findall(r"<svg.*?</svg>", page, re.DOTALL)
    return [[int(n.replace(",", "")) for n in re.findall(r"Request \d+: ([\d,]+)", each)] for each in drawn]


def test_the_charts_match_a_real_agent():
    model, events = Scripted(script=job(30)), ContextEventCollector()
    agent, _ = build_agent("middleware", model, model_limit=6_000)
    messages = ask(agent, "Go.", thread(callbacks=[events]))
    tools = [read_file, write_file]
    page = review_page(messages, tools, 6_000)
    whole, managed = charts(page)
    assert managed == [tokens(request, model.bound[0]) for request in model.requests]
    assert len(whole) == 31 and whole[-1] == tokens(messages[:-1], map(convert_to_openai_tool, tools)) > 6_000
    assert (
        page.count('class="compaction"') == page.count('class="cache-break"') == len(events.compactions) > 0
    )
    assert "CE101" in page and "folded" in page


def test_a_fall_in_reported_cache_reads_is_marked():
    messages = []
    for read in (0, 2_000, 2_100, 0, 2_300):
        usage = {"input_tokens": 2_400, "output_tokens": 1, "total_tokens": 2_401}
        details = {"input_token_details": {"cache_read": read}}
        messages += [HumanMessage("More."), AIMessage("Here.", usage_metadata=usage | details)]
    page = review_page(messages)
    assert page.count('class="cache-break"') == 1 and "fell from 2,100 to 0" in page


@pytest.mark.parametrize(
    "messages",
    [
        [HumanMessage("")],
        [AIMessage("Hi")],
        [SystemMessage("Be brief.")],
        [ToolMessage("x", tool_call_id="a")],
    ],
)
def test_the_smallest_conversations_have_a_page(messages):
    assert list(map(len, charts(review_page(messages)))) == [1, 1]


def test_a_request_that_cannot_fit_is_shown_as_refused():
    page = review_page([SystemMessage(prose(2_000)), *history(2)], model_limit=1_000)
    assert page.count("step refused") == 3 and "cannot shrink" in page


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="messages is empty"):
        review_page([])
    with pytest.raises(ValueError, match="model_limit"):
        review_page(["Hi"], model_limit=0)


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on PATH")
def test_in_a_browser_conversation_text_stays_text(tmp_path):
    text, page = MARKUP + ESCAPES, tmp_path / "page.html"
    messages = [*history(12), call(text, "a", text, path=text), ToolMessage(text * 50, tool_call_id="a")]
    files = [
        saved(tmp_path / "<i>.json", messages, tools=[{"name": text}]),
        saved(tmp_path / "b.json", ["Hi"]),
    ]
    assert context_eng("lint", *files, "--model-limit", "5k", "--html", page).status == 1
    flags = (
        "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
        "--disable-component-update --disable-sync --dump-dom"
    )
    as_root = ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [CHROMIUM, *flags.split(), *as_root, f"--user-data-dir={tmp_path / 'profile'}", page.as_uri()]
    built = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=90, check=True).stdout
    assert list(map(len, charts(built))) == [14, 14, 1, 1]
    assert MARKUP in unescape(built) and "\\x1b" in built and "\x1b" not in built
    assert "&lt;i&gt;.json</h1>" in built
    assert not re.search(r"<(script|img|link|iframe)|url\(|href=\"[^#]", built)


def test_jupyter_shows_tables():
    def shown(value):
        return DisplayFormatter().format(value)[0]["text/markdown"]

    assert "| Tool output |" in shown(review_context(history(3), [read_file]))
    telemetry = shown(ContextTelemetry(requests=1_200, input_tokens=100, cache_read_tokens=80))
    assert "| Requests | 1,200 |" in telemetry and "| Read from the cache | 80% |" in telemetry
    assert "| Compactions | 0 |" in telemetry and "cache" not in shown(ContextTelemetry())
